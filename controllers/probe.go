package controllers

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/apiservers"
	"sluice.dev/sluice/internal/registration"
	"sluice.dev/sluice/internal/registration/webhookpath"
)

// quoteMark comes before the API server's own words in a message.
const quoteMark = " The API server said: "

// ownWords returns a message without the API server's words. Those vary from
// call to call during one outage, which is no reason to write the status again.
func ownWords(message string) string {
	own, _, _ := strings.Cut(message, quoteMark)
	return own
}

func unreachable(message string) *problem {
	return &problem{Reason: v1alpha1.ReasonWebhookUnreachable, Message: message}
}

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

// probe succeeds if every API server that gives an answer calls the webhook as
// wanted. The caveat says which those were, if they were not all.
//
// An API server loads a configuration whole, and the digest covers the limiting
// entry's rules and address. So an echo of the digest proves that entry too.
func (r *registrar) probe(ctx context.Context, digest string) (caveat string, err error) {
	roster := r.roster(ctx)
	replies := make([]reply, len(roster.Servers))
	var wg sync.WaitGroup
	for i, server := range roster.Servers {
		wg.Go(func() { replies[i] = r.send(ctx, server, r.namespace, webhookpath.ProbeName(r.paths.Replica())) })
	}
	wg.Wait()

	var proved []apiservers.Server
	for i, server := range roster.Servers {
		name := "The API server"
		if server.Address != "" && roster.Listed > 1 {
			name += " at " + server.Address
		}
		switch told, failure := r.judge(replies[i], name, digest); {
		case failure != nil:
			err = cmp.Or(err, failure)
		case told:
			proved = append(proved, server)
		}
	}
	if err == nil && len(proved) == 0 {
		err = unreachable(
			"Sluice cannot tell whether it is being called, as its probe failed on the way. The probe is a dry run of an Event with the label " +
				registration.ProbeLabels().String() + ": if RBAC or another admission policy refuses it, let it pass." + quoteMark + webhookpath.Redact(replies[0].text))
	}
	return roster.Caveat(proved), err
}

// judge reports false for a reply that says nothing of the webhook, as from an API server that is shutting down.
func (r *registrar) judge(answer reply, server, digest string) (told bool, err error) {
	echo, echoed := webhookpath.ParseEcho(answer.text)
	switch {
	case !echoed && !answer.failed:
		return true, unreachable(fmt.Sprintf(
			"%s did not call %s. Check that ValidatingAdmissionWebhook is enabled, and that no selector in "+
				"ValidatingWebhookConfiguration %s leaves out namespace %s.", server, registration.ProbeWebhook, r.configuration, r.namespace))
	case !echoed && strings.Contains(answer.text, `failed calling webhook "`+registration.ProbeWebhook):
		return true, unreachable(server +
			" cannot call the webhook. The usual cause is a firewall or NetworkPolicy between the control plane " +
			"and the webhook's port: open it, or set webhook.port to one that is open, such as 10250 on private GKE." +
			quoteMark + webhookpath.Redact(answer.text))
	case !echoed:
		return false, nil
	}

	r.answered(echo)
	switch {
	case echo.Registration != digest && r.clock.Since(r.changedAt) > loadTimeout && !r.changedAt.IsZero():
		return true, unreachable(fmt.Sprintf(
			"%s has not loaded the latest change of ValidatingWebhookConfiguration %s. Check its log, and restart it if this lasts.", server, r.configuration))
	case echo.Registration != digest:
		return true, errUnsettled
	case echo.Replica != r.paths.Replica() && echo.Policies != r.inPlace.policies.Digest() && echo.Policies != r.state.Policies().Digest():
		// Another replica answered, and has neither these policies nor the ones that followed.
		return true, errUnsettled
	}
	return true, nil
}
