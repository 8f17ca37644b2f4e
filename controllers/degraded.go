package controllers

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/server/faults"
)

const (
	// A replica with a fault that the others cannot see reports it again this often.
	// With very many policies the interval grows.
	minRenewal       = 15 * time.Second
	renewalPerPolicy = 100 * time.Millisecond
	// Another replica may clear such a fault once it has gone this long past its renewal.
	renewalGrace = 2 * statusInterval
)

// pacingOf returns the least time between two wordings of one fault, and between its renewals.
func pacingOf(policies int) (pace, renewal time.Duration) {
	pace = time.Duration(policies) * renewalPerPolicy
	return pace, max(minRenewal, pace)
}

// setDegraded lists the faults that touch a policy. It takes a fault off the list
// only once no replica has reported it for a while, so that a healthy replica does
// not hide another's fault.
func (w *statusWriter) setDegraded(object stored, p *policy.Policy, policies int) {
	status, now := object.status, metav1.NewTime(w.clock.Now())
	pace, renewal := pacingOf(policies)
	reportedWithin := func(d time.Duration) bool {
		return status.LastDegradedTime != nil && now.Sub(status.LastDegradedTime.Time) < d
	}

	found, shared := w.faultsOf(p, object.GetCreationTimestamp().Time)
	next := describe(found, w.journal.Lacks)
	next.ObservedGeneration, next.LastTransitionTime = p.Generation, now
	old := ptr.Deref(meta.FindStatusCondition(status.Conditions, next.Type), metav1.Condition{})
	_, audited := w.journal.Works(faults.FeatureUncounted)
	saysAll := !slices.ContainsFunc(found, func(f faults.Fault) bool { return !strings.Contains(old.Message, f.String()) })

	switch {
	case len(found) == 0 && !audited:
		return // it is too early to say that there is no fault
	case saysAll && reportedWithin(renewal+renewalGrace) && (old.Message != next.Message || reportedWithin(renewal)):
		next.Status, next.Reason, next.Message = old.Status, old.Reason, old.Message
	case len(found) == 0:
		status.LastDegradedTime = nil
	case old.Reason == next.Reason && reportedWithin(pace):
		next.Message = old.Message // a number that keeps growing must not cause a flood of writes
	case old.Message != next.Message || !shared:
		status.LastDegradedTime = &now
	}
	meta.SetStatusCondition(&status.Conditions, next)
}

// faultsOf also reports whether every replica knows of them all.
func (w *statusWriter) faultsOf(p *policy.Policy, created time.Time) (found []faults.Fault, shared bool) {
	found = slices.DeleteFunc(w.journal.Current(), func(f faults.Fault) bool { return !f.Touches(p.UID, created) })
	own := w.tally.Faults(p.UID)
	if trouble := w.storageTrouble(); trouble != "" && p.StorageAbove > 0 && p.Err == nil {
		own = append(own, faults.Fault{Reason: v1alpha1.ReasonStorageSizeUnknown, Lasting: true, Message: fmt.Sprintf(
			"The size of etcd's database is not known, because %s. The storage brake stays %s.", trouble, p.BrakeState())})
	}
	found = append(found, own...)
	faults.Sort(found)
	return found, w.journal.Shared() && len(own) == 0
}

// describe words the Degraded condition.
func describe(found []faults.Fault, lacks *faults.Lacks) metav1.Condition {
	degraded := metav1.Condition{Type: v1alpha1.ConditionDegraded, Status: metav1.ConditionFalse}
	var sentences []string
	for _, f := range found {
		sentences = append(sentences, f.String())
	}
	switch verified, _ := lacks.Works(faults.FeatureUncounted); {
	case len(found) > 0:
		degraded.Status, degraded.Reason = metav1.ConditionTrue, found[0].Reason
	case verified:
		degraded.Reason, sentences = v1alpha1.ReasonExact, []string{"Sluice has found no lost count and no uncounted write in the last five minutes."}
	default:
		degraded.Reason, sentences = v1alpha1.ReasonUnverified, []string{"Sluice knows of no fault in the last five minutes."}
	}
	degraded.Message = strings.Join(append(sentences, lacks.Notes()...), " ")
	return degraded
}
