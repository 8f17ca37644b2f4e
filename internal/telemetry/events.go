package telemetry

import (
	"context"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/stats"
)

// Events makes Warning Events. No method waits for the API server.
type Events struct {
	recorder record.EventRecorder
}

// NewEvents sends Events until ctx ends.
func NewEvents(ctx context.Context, core corev1client.EventsGetter) *Events {
	broadcaster := record.NewBroadcaster(record.WithContext(ctx), record.WithCorrelatorOptions(record.CorrelatorOptions{
		// By default, one object gets an Event in five minutes, and messages that name different writers are folded into one.
		QPS: 1.0 / 20,
		KeyFunc: func(e *corev1.Event) (group, message string) {
			return strings.Join([]string{e.InvolvedObject.Namespace, e.InvolvedObject.Name, e.Message}, "/"), e.Message
		},
	}))
	broadcaster.StartRecordingToSink(&corev1client.EventSinkImpl{Interface: core.Events("")})
	return &Events{broadcaster.NewRecorder(runtime.NewScheme(), corev1.EventSource{Component: "sluice"})}
}

// OnPolicy makes an Event on a policy.
func (e *Events) OnPolicy(p *policy.Policy, reason, message string) {
	object := &corev1.ObjectReference{APIVersion: v1alpha1.GroupName + "/v1alpha1", Kind: p.Kind(), Namespace: p.Namespace, Name: p.Name, UID: p.UID}
	e.recorder.Event(object, corev1.EventTypeWarning, reason, message)
}

// OnLockout makes an Event on a RateLimitLockout.
func (e *Events) OnLockout(name string, uid types.UID, reason, message string) {
	object := &corev1.ObjectReference{APIVersion: v1alpha1.GroupName + "/v1alpha1", Kind: "RateLimitLockout", Name: name, UID: uid}
	e.recorder.Event(object, corev1.EventTypeWarning, reason, message)
}

// On makes an Event on an object of the core group.
func (e *Events) On(kind, namespace, name, reason, message string) {
	e.recorder.Event(&corev1.ObjectReference{APIVersion: "v1", Kind: kind, Namespace: namespace, Name: name}, corev1.EventTypeWarning, reason, message)
}

// TellNamespaces tells one namespace in each interval that a cluster policy is refusing
// its writes, until ctx ends.
func (e *Events) TellNamespaces(ctx context.Context, table *stats.Table, interval time.Duration) {
	wait.Until(func() {
		if namespace, message := table.TakeNotice(); namespace != "" {
			e.On("Namespace", namespace, namespace, "Throttled", message)
		}
	}, interval, ctx.Done())
}
