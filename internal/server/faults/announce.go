package faults

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// announce leaves a count, a line in the log and one Event for a new episode. The
// Event is on the journal, as a fault can touch any number of policies.
func (j *Journal) announce(ctx context.Context, f *Fault) {
	j.episodes[f.Reason].Add(1)
	j.log.Info("The count is not exact", "reason", f.Reason, "fault", f.String())

	now := metav1.NewTime(f.Last)
	err := j.client.Create(ctx, &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: j.object.Namespace, GenerateName: "sluice-"},
		InvolvedObject: corev1.ObjectReference{APIVersion: "v1", Kind: "ConfigMap", Namespace: j.object.Namespace, Name: j.object.Name},
		Type:           corev1.EventTypeWarning,
		Reason:         f.Reason,
		Message:        f.String(),
		Source:         corev1.EventSource{Component: "sluice"},
		FirstTimestamp: now,
		LastTimestamp:  now,
		Count:          1,
	})
	if err != nil && ctx.Err() == nil {
		j.log.Error(err, "Cannot make an Event for the fault")
	}
}
