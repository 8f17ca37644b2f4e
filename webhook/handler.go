// Package webhook answers the API server's admission reviews.
//
// A refusal is an HTTP 200 around a status of 429. Whatever goes wrong inside
// Sluice is an HTTP error instead, so that failurePolicy decides.
//
// The handler is safe for concurrent use. Only large reviews take a lock, as they
// queue for memory.
package webhook

import (
	"context"
	"net/http"
	"time"

	"sluice.dev/sluice/internal/admission"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/registration/webhookpath"
)

// Options wires a handler into the sluice command. Every field is required.
type Options struct {
	Routes  *webhookpath.Router
	Decider *admission.Decider

	// Policies returns nil until the policies are loaded.
	Policies func() *policy.Snapshot

	// Observe is told of each decision, and how long reading and deciding took. It
	// must not keep the write.
	Observe func(*policy.Write, *admission.Decision, time.Duration)
	// Answer returns the warning that answers a question from the command line.
	Answer func(ctx context.Context, policies *policy.Snapshot, request *policy.Write) string
	// ObserveFault is told the status of each HTTP error.
	ObserveFault func(status int)
}

type handler struct {
	Options
	reader *reader
}

// NewHandler returns the handler for every path of the webhook server.
func NewHandler(options Options) http.Handler {
	return &handler{Options: options, reader: newReader()}
}

func (h *handler) ServeHTTP(rw http.ResponseWriter, r *http.Request) {
	limitReading(rw)
	if f := h.serve(rw, r); f != nil {
		h.ObserveFault(f.status)
		// Closing spares the server from first reading a body that nobody wants.
		rw.Header().Set("Connection", "close")
		http.Error(rw, f.message, f.status)
	}
}

func (h *handler) serve(rw http.ResponseWriter, r *http.Request) *fault {
	start := h.Decider.Clock.Now()
	registration, ok := h.Routes.Resolve(r.URL.Path)
	isQuestion, isLockout := !ok && h.Routes.IsQuestion(r.URL.Path), !ok && h.Routes.IsLockout(r.URL.Path)
	if !ok && !isQuestion && !isLockout {
		return &fault{http.StatusNotFound, "not found"}
	}
	var (
		reply response
		hold  time.Duration
	)
	if f := h.reader.read(rw, r, func(uid string, write *policy.Write) *fault {
		policies := h.Policies()
		if policies == nil {
			return &fault{http.StatusServiceUnavailable, "the policies are not loaded yet"}
		}
		if isQuestion {
			reply = response{UID: uid, Allowed: true, Warnings: []string{h.Answer(r.Context(), policies, write)}}
			return nil
		}
		if isLockout {
			reply = responseTo(uid, new(h.Decider.Uphold(policies, write)))
			return nil
		}
		if registration != "" {
			// A denial would show in the API server's log, and in a metric that operators alert on.
			reply = response{UID: uid, Allowed: true, Warnings: []string{webhookpath.ProbeAnswer(registration)}}
			return nil
		}
		// The server cancels every request as it shuts down, but each still gets its answer.
		decision, err := h.Decider.Decide(context.WithoutCancel(r.Context()), policies, write)
		if err != nil {
			return &fault{http.StatusInternalServerError, "cannot decide: " + err.Error()}
		}
		h.Observe(write, &decision, h.Decider.Clock.Since(start))
		reply, hold = responseTo(uid, &decision), decision.Hold
		return nil
	}); f != nil {
		return f
	}

	if hold > 0 {
		select {
		case <-time.After(hold):
		case <-r.Context().Done():
		}
	}
	reply.send(rw)
	return nil
}
