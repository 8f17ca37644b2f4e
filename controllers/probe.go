package controllers

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/apiservers"
	"sluice.dev/sluice/internal/health"
	"sluice.dev/sluice/internal/registration"
	"sluice.dev/sluice/internal/registration/webhookpath"
)

// loadTimeout is far longer than a sound API server takes to load a change.
const loadTimeout = 10 * time.Second

// A reply is an API server's to a probe. Its text has the warnings and the error.
type reply struct {
	text   string
	failed bool
}

// sendProbe makes a dry run that only the probe's entry matches.
func sendProbe(ctx context.Context, server apiservers.Server, namespace, name string) reply {
	result := server.Core.Post().Namespace(namespace).Resource("events").Param("dryRun", metav1.DryRunAll).MaxRetries(0).Body(&corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: registration.ProbeLabels()},
		InvolvedObject: corev1.ObjectReference{Namespace: namespace},
		Type:           corev1.EventTypeNormal,
		Reason:         "Probe",
		Message:        "Sluice checks that the API server calls its webhook.",
	}).Do(ctx)

	var texts []string
	for _, warning := range result.Warnings() {
		texts = append(texts, warning.Text)
	}
	err := result.Error()
	if err != nil {
		texts = append(texts, err.Error())
	}
	return reply{strings.Join(texts, "\n"), err != nil}
}

// probe succeeds if every API server that gives an answer calls the webhook as wanted.
//
// An API server loads a configuration whole, and the digest covers the limiting entry's
// rules and address. So an answer with that digest proves that entry too.
func (r *registrar) probe(ctx context.Context, digest string) (*health.Probe, error) {
	roster := r.APIServers.Roster(ctx)
	replies := make([]reply, len(roster.Servers))
	var wg sync.WaitGroup
	for i, server := range roster.Servers {
		wg.Go(func() { replies[i] = r.send(ctx, server, r.Namespace, "sluice-probe-"+r.Replicas.ID()) })
	}
	wg.Wait()

	var proved []apiservers.Server
	var unsettled error
	staleSince := r.staleSince
	r.staleSince = map[string]time.Time{}
	for i, server := range roster.Servers {
		failure := &health.Probe{Detail: fmt.Sprintf("%.1000s", webhookpath.Redact(replies[i].text))}
		if len(roster.Servers) > 1 {
			failure.Server = server.Address
		}
		switch answer := webhookpath.AnswerIn(replies[i].text); {
		case answer == digest:
			proved = append(proved, server)
		case answer != "":
			r.staleSince[server.Address], unsettled = cmp.Or(staleSince[server.Address], r.Clock.Now()), errUnsettled
			if r.Clock.Since(r.staleSince[server.Address]) > loadTimeout {
				failure.Failure = health.RegistrationStale
			}
		case !replies[i].failed:
			failure.Failure = health.NotCalled
		case strings.Contains(replies[i].text, `failed calling webhook "`+registration.ProbeWebhook):
			failure.Failure = health.CallFailed
		case i == len(replies)-1 && len(proved) == 0 && unsettled == nil:
			// One such reply may come from an API server that is shutting down, but there was no other kind.
			failure.Failure = health.ProbeRefused
		}
		if failure.Failure != "" {
			return failure, nil
		}
	}
	return &health.Probe{Coverage: roster.Coverage(proved)}, unsettled
}
