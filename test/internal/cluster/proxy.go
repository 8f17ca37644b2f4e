package cluster

import (
	"bufio"
	"io"
	"net"
	"net/http"
)

// NewProxy returns a relay that is an HTTP proxy for TLS. A client that has it as its
// proxy-url makes every connection through it, to whichever API server.
func NewProxy(port int) (*Relay, error) {
	return newRelay(port, func(from net.Conn) (net.Conn, error) {
		// The client sends nothing more until it has the answer, so the buffer swallows nothing.
		request, err := http.ReadRequest(bufio.NewReader(from))
		if err != nil {
			return nil, err
		}
		to, err := net.Dial("tcp", request.Host)
		if err != nil {
			return nil, err
		}
		_, _ = io.WriteString(from, "HTTP/1.1 200 OK\r\n\r\n") // If the client has left, the relay finds out next.
		return to, nil
	})
}
