package webhookpath

import (
	"fmt"
	"strings"
)

// An Echo is a replica's answer to a probe. It travels back to the prober as a
// warning on the admitted dry run.
type Echo struct {
	Registration string
	Policies     string
	Replica      string
	// Counting is empty in the answer of Sluice 0.1.0.
	Counting Counting
}

// Counting says where a replica keeps its counts.
type Counting string

// The ways of counting.
const (
	Alone  Counting = "alone"
	Shared Counting = "shared"
	// Leaving is for a replica that is shutting down.
	Leaving Counting = "leaving"
)

const (
	echoMark   = "probe answered:"
	echoFormat = " registration %s policies %s replica %s counting %s"
)

func (e Echo) String() string {
	return echoMark + fmt.Sprintf(echoFormat, e.Registration, e.Policies, e.Replica, e.Counting)
}

// ParseEcho finds an echo in a message from the API server.
func ParseEcho(message string) (e Echo, ok bool) {
	_, rest, _ := strings.Cut(message, echoMark)
	_, _ = fmt.Sscanf(rest, echoFormat, &e.Registration, &e.Policies, &e.Replica, &e.Counting)
	return e, e.Replica != ""
}

const probeName = "sluice-probe-"

// ProbeName returns the name of the object by which a replica probes.
func ProbeName(replica string) string { return probeName + replica }

// Prober undoes ProbeName. It reports false for a probe of Sluice 0.1.0, which
// looks for the echo in a denial.
func Prober(name string) (replica string, ok bool) { return strings.CutPrefix(name, probeName) }
