package faults

import "context"

// A Lasting follows a fault that goes on for a while. One goroutine calls Set,
// every few seconds at least.
type Lasting struct {
	Journal       *Journal
	Reason, Cause string

	reported bool
}

// Set reports the fault with a message, or ends it if the message is empty.
func (l *Lasting) Set(ctx context.Context, message string) {
	if message != "" {
		l.Journal.Report(ctx, Fault{Reason: l.Reason, Cause: l.Cause, Message: message, Lasting: true})
	} else if l.reported {
		l.Journal.end(ctx, l.Reason, l.Cause)
	}
	l.reported = message != ""
}
