package informers

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"
)

// relisting makes an informer list again after a watch that was cut short, where
// it would otherwise resume.
//
// When a CRD is upgraded, the API server ends its watches a second later. Until
// then they go by the old schema, and drop any new field from the events that
// they send. Only a list brings those fields back.
func relisting(source toolscache.ListerWatcherWithContext, clock clock.PassiveClock) *toolscache.ListWatch {
	var due time.Time // when the current watch should end; the informer makes one call at a time
	return &toolscache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			due = time.Time{}
			return source.ListWithContext(ctx, options)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			if resumes := options.SendInitialEvents == nil; resumes && clock.Now().Before(due) {
				return nil, apierrors.NewResourceExpired("the last watch was cut short")
			}
			due = clock.Now().Add(time.Duration(ptr.Deref(options.TimeoutSeconds, 0)) * time.Second)
			return source.WatchWithContext(ctx, options)
		},
	}
}
