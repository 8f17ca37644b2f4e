// Package notices tells a namespace, in an Event of its own, that a cluster policy
// is refusing its writes. Its tenants may not be able to read that policy.
package notices

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sluice.dev/sluice/internal/admission"
	"sluice.dev/sluice/internal/policy"
)

const (
	// A namespace gets at most one Event in its interval, and the cluster one in sendInterval.
	namespaceInterval = time.Minute
	sendInterval      = time.Second
	// maxNamespaces is as many as can be told within their interval, several times over.
	maxNamespaces = 1024
)

// A Board is safe for concurrent use.
type Board struct {
	client client.Client
	clock  clock.PassiveClock
	log    logr.Logger

	mu    sync.Mutex
	told  map[string]time.Time // zero while a namespace's notice is in the queue
	queue []notice
}

type notice struct{ namespace, message string }

// NewBoard returns a board that has yet to Start.
func NewBoard(c client.Client, clock clock.PassiveClock, log logr.Logger) *Board {
	return &Board{client: c, clock: clock, log: log, told: map[string]time.Time{}}
}

// Observe takes note of a refusal. A namespaced policy has Events in its namespace already.
func (b *Board) Observe(w *policy.Write, d *admission.Decision) {
	namespace := w.TargetNamespace()
	if d.Refusal == nil || d.Refusal.Policy.Namespace != "" || namespace == "" {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if _, told := b.told[namespace]; !told && len(b.told) < maxNamespaces {
		b.told[namespace], b.queue = time.Time{}, append(b.queue, notice{namespace, d.Refusal.Message()})
	}
}

// Start sends the notices until ctx ends.
func (b *Board) Start(ctx context.Context) error {
	wait.UntilWithContext(ctx, b.sendNext, sendInterval)
	return nil
}

func (b *Board) sendNext(ctx context.Context) {
	n, ok := b.next()
	if !ok {
		return
	}
	now := metav1.NewTime(b.clock.Now())
	err := b.client.Create(ctx, &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: n.namespace, GenerateName: "sluice-"},
		InvolvedObject: corev1.ObjectReference{APIVersion: "v1", Kind: "Namespace", Namespace: n.namespace, Name: n.namespace},
		Type:           corev1.EventTypeWarning,
		Reason:         "Throttled",
		Message:        n.message,
		Source:         corev1.EventSource{Component: "sluice"},
		FirstTimestamp: now,
		LastTimestamp:  now,
		Count:          1,
	})
	// A namespace that is being deleted takes no Event, and has the refusal in its conditions.
	if client.IgnoreNotFound(err) != nil && !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) && ctx.Err() == nil {
		b.log.Error(err, "Cannot tell a namespace that it is throttled", "namespace", n.namespace)
	}
}

func (b *Board) next() (n notice, ok bool) {
	now := b.clock.Now()
	b.mu.Lock()
	defer b.mu.Unlock()
	maps.DeleteFunc(b.told, func(_ string, told time.Time) bool { return !told.IsZero() && now.Sub(told) >= namespaceInterval })
	if len(b.queue) == 0 {
		return n, false
	}
	n, b.queue = b.queue[0], b.queue[1:]
	b.told[n.namespace] = now
	return n, true
}
