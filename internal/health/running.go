package health

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// isRunning is the one rule for whether a peer is running. It is until it says that it
// has stopped, a later process starts in its pod, or it falls silent and its pod is not
// ready. A replica that cannot reach the API server is silent too, but its pod still
// gets calls.
func (r *Replicas) isRunning(ctx context.Context, peer *Record, all []Record) bool {
	replaced := peer.Pod != "" && slices.ContainsFunc(all, func(other Record) bool {
		return other.Pod == peer.Pod && other.Started.After(peer.Started)
	})
	return !peer.Stopped && !replaced && (!r.isSilent(peer) || peer.Pod != "" && r.podMayBeReady(ctx, peer.Pod))
}

func (r *Replicas) isSilent(peer *Record) bool {
	return r.Clock.Since(peer.Heartbeat) >= r.Intervals.Silence
}

func (r *Replicas) podMayBeReady(ctx context.Context, name string) bool {
	pod, err := r.Core.Pods(r.Namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return !apierrors.IsNotFound(err)
	}
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// takeOver adds to a record what a replica that has ended leaves behind.
func (r *Record) takeOver(ended *Record, now time.Time) {
	r.inherit(ended)
	r.Faults = slices.Clone(r.Faults)
	saved := ended.Stopped
	for _, f := range ended.Faults {
		if f.Ongoing && !f.Cause.retained() {
			continue
		} else if f.Ongoing {
			f.At, f.Ongoing, saved = ended.Heartbeat, false, saved && f.Cause != CheckpointUnsaved
		}
		if !f.expired(now) {
			r.Faults = withFault(r.Faults, f)
		}
	}
	if ended.Store.Checkpoint && !ended.Ready.IsZero() && !saved {
		crash := Fault{Cause: Crashed, At: ended.Heartbeat}
		if ended.Heartbeat.Before(r.Started) { // so this replica has loaded what that one saved
			crash.At, crash.After = r.Started, r.Store.Restored
		}
		r.Faults = withFault(r.Faults, crash)
	}
}

// countsApart reports whether two replicas have both been serving, with counts of their
// own, for longer than in a rollout. It goes by the peer's heartbeat and not by the
// time, because the peer may have been killed.
func countsApart(own, peer *Record, rollout time.Duration) bool {
	serves := func(r *Record) bool { return !r.Ready.IsZero() && !r.Draining }
	return serves(own) && serves(peer) && (!own.Store.Shared || !peer.Store.Shared) &&
		peer.Heartbeat.Sub(latest(own.Ready, peer.Ready)) >= rollout
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
