package cluster

import (
	"io"
	"net"
	"sync"
	"sync/atomic"

	"sluice.dev/sluice/internal/testkit/testproc"
)

// A Relay is a TCP proxy on loopback. It can drop its connections, or silence them.
type Relay struct {
	Port int

	listener net.Listener
	dial     func(from net.Conn) (to net.Conn, err error)

	mu     sync.Mutex
	closed bool
	open   map[net.Conn]*atomic.Bool // whether each is silent
}

// NewRelay listens on a port, or on any free port if that is zero.
func NewRelay(port int, target string) (*Relay, error) {
	return newRelay(port, func(net.Conn) (net.Conn, error) { return net.Dial("tcp", target) })
}

func newRelay(port int, dial func(net.Conn) (net.Conn, error)) (*Relay, error) {
	listener, err := net.Listen("tcp", testproc.Address(port))
	if err != nil {
		return nil, err
	}
	r := &Relay{Port: listener.Addr().(*net.TCPAddr).Port, listener: listener, dial: dial, open: map[net.Conn]*atomic.Bool{}}
	go func() {
		for {
			connection, err := listener.Accept()
			if err != nil {
				return
			}
			go r.forward(connection)
		}
	}()
	return r, nil
}

// Disconnect closes the connections that are open.
func (r *Relay) Disconnect() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for connection := range r.open {
		_ = connection.Close()
	}
}

// Silence makes the open connections drop all that they are sent, as a load
// balancer does that has forgotten them. New connections work.
func (r *Relay) Silence() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, silent := range r.open {
		silent.Store(true)
	}
}

// Close stops listening, and closes the connections that are open.
func (r *Relay) Close() {
	_ = r.listener.Close()
	r.mu.Lock()
	r.closed = true
	r.mu.Unlock()
	r.Disconnect()
}

func (r *Relay) forward(from net.Conn) {
	var silent atomic.Bool
	r.mu.Lock()
	r.open[from] = &silent
	closed := r.closed
	r.mu.Unlock()
	defer func() {
		_ = from.Close()
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.open, from)
	}()

	if closed { // The connection was accepted just before Close.
		return
	}
	to, err := r.dial(from)
	if err != nil {
		return
	}
	clientLeft := make(chan struct{})
	go func() {
		_, _ = io.Copy(silenceable{to, &silent}, from)
		_ = to.Close()
		close(clientLeft)
	}()
	_, _ = io.Copy(silenceable{from, &silent}, to)
	if silent.Load() {
		<-clientLeft // The news that the target hung up is lost too.
	}
}

// A silenceable writer drops what it is given while it is silent.
type silenceable struct {
	next   io.Writer
	silent *atomic.Bool
}

func (w silenceable) Write(data []byte) (int, error) {
	if w.silent.Load() {
		return len(data), nil
	}
	return w.next.Write(data)
}
