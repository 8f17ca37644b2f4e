package informers

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"

	"sluice.dev/sluice/internal/testkit/policytest"
)

func TestInformers(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Informers")
}

var _ = DescribeTable("A watch of policies", func(ctx context.Context, lasted time.Duration, listsBetween, resumes bool) {
	clock := policytest.NewClock()
	source := relisting(&toolscache.ListWatch{
		ListWithContextFunc:  func(context.Context, metav1.ListOptions) (runtime.Object, error) { return &metav1.List{}, nil },
		WatchFuncWithContext: func(context.Context, metav1.ListOptions) (watch.Interface, error) { return watch.NewFake(), nil },
	}, clock)
	options := metav1.ListOptions{TimeoutSeconds: new(int64(300))}
	Expect(source.WatchWithContext(ctx, options)).NotTo(BeNil())
	if clock.Step(lasted); listsBetween {
		Expect(source.ListWithContext(ctx, options)).NotTo(BeNil())
	}
	_, err := source.WatchWithContext(ctx, options)
	Expect(apierrors.IsResourceExpired(err)).To(Equal(!resumes))
},
	Entry("resumes if it has run its time", 300*time.Second, false, true),
	Entry("does not resume if it was cut short", 299*time.Second, false, false),
	Entry("starts again after a list", time.Second, true, true),
)
