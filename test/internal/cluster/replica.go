package cluster

import (
	"fmt"
	"io"
	"net/http"
	"syscall"
	"time"

	"sluice.dev/sluice/internal/testkit/testproc"
)

// A Container is a running server. It is a process, or a part of the test's own.
type Container interface {
	// Terminate asks the server to shut down, and returns at once.
	Terminate()
	// Kill ends the server with no chance to write anything, and waits for that.
	Kill()
	// Exited is closed when the server has ended.
	Exited() <-chan struct{}
	// ExitCode waits for the server to end.
	ExitCode() int
	// Log returns all that the server has logged.
	Log() string
}

// A Replica is a running Sluice, and what its pod was given.
type Replica struct {
	Container

	Name                     string
	Args, Env                []string
	Webhook, Metrics, Health string

	// Files is the directory that stands for the container's root. Kubeconfig is in it.
	Files, Kubeconfig string

	// MemoryLimit is the chart's limit in bytes, which nothing enforces here.
	MemoryLimit uint64
}

// Ended reports whether the replica has exited.
func (r *Replica) Ended() bool {
	select {
	case <-r.Exited():
		return true
	default:
		return false
	}
}

// process panics unless the replica is a process of its own.
func (r *Replica) process() *testproc.Process { return r.Container.(*testproc.Process) }

// PID returns the id of a replica that is a process.
func (r *Replica) PID() int { return r.process().PID() }

// Signal signals a replica that is a process.
func (r *Replica) Signal(signal syscall.Signal) { r.process().Signal(signal) }

// PeakMemory returns the most bytes that a replica which is a process has had resident. It needs Linux.
func (r *Replica) PeakMemory() (uint64, error) { return r.process().PeakMemory() }

// Ready makes the readiness probe.
func (r *Replica) Ready() error {
	_, err := Get("http://" + r.Health + "/readyz")
	return err
}

// Scrape returns the replica's metrics.
func (r *Replica) Scrape() (string, error) { return Get("http://" + r.Metrics + "/metrics") }

// Get returns the body at a URL, which must answer 200.
func Get(url string) (string, error) {
	response, err := (&http.Client{Timeout: 10 * time.Second}).Get(url)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s: %s", url, response.Status, body)
	}
	return string(body), err
}
