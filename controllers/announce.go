package controllers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/server/tally"
)

// announceOffence names the worst of the budgets that have gone over a policy's limit.
func (w *statusWriter) announceOffence(ctx context.Context, p *policy.Policy, offence *tally.Offence) error {
	if offence == nil {
		return nil
	}
	return w.announce(ctx, p, "Throttled", fmt.Sprintf("%s%s is over the limit (mode %s, requests over: %d)",
		offence.Budget.Describe(p), policy.DescribeOverride(offence.Override), p.Mode, offence.Count))
}

// announceChanges tells of the lockouts and the brake that a write of the status has
// added. Only one replica's write can add them, so each makes one Event.
func (w *statusWriter) announceChanges(ctx context.Context, p *policy.Policy, before, after *v1alpha1.PolicyStatus) (err error) {
	added := slices.DeleteFunc(slices.Clone(after.Lockouts), func(l v1alpha1.Lockout) bool {
		return slices.ContainsFunc(before.Lockouts, func(old v1alpha1.Lockout) bool { return old.ID == l.ID && old.Since.Equal(&l.Since) })
	})
	if len(added) > 0 {
		message := added[0].Budget + policy.DescribeOverride(added[0].Override) + " went over the limit, and is shut"
		if added[0].Predicted {
			message = added[0].Budget + policy.DescribeOverride(added[0].Override) + " went over the limit, and would be shut in Enforce mode"
		}
		err = w.announce(ctx, p, "LockedOut", fmt.Sprintf("%s (lockout %s, new lockouts: %d, in all: %d)", message, p.Spec.Lockout, len(added), len(after.Lockouts)))
	}
	if before.StorageBrake != v1alpha1.BrakeEngaged && after.StorageBrake == v1alpha1.BrakeEngaged {
		err = errors.Join(err, w.announce(ctx, p, "StorageBrakeEngaged",
			fmt.Sprintf("etcd's database has passed %s, so the policy now acts in mode %s", p.Spec.EnforceWhen.StorageAbove, p.Mode)))
	}
	return err
}

// announce makes a Warning Event on a policy. It does without client-go's
// recorder, which would fold one offender's Event into another's.
func (w *statusWriter) announce(ctx context.Context, p *policy.Policy, reason, message string) error {
	now := metav1.NewTime(w.clock.Now())
	return w.client.Create(ctx, &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Namespace: cmp.Or(p.Namespace, metav1.NamespaceDefault), GenerateName: "sluice-"},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: v1alpha1.GroupName + "/v1alpha1", Kind: p.Kind(), Namespace: p.Namespace, Name: p.Name, UID: p.UID,
		},
		Type:           corev1.EventTypeWarning,
		Reason:         reason,
		Message:        message,
		Source:         corev1.EventSource{Component: "sluice"},
		FirstTimestamp: now,
		LastTimestamp:  now,
		Count:          1,
	})
}
