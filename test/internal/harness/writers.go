package harness

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	authorizationv1 "k8s.io/api/authorization/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"sluice.dev/sluice/test/internal/cluster"
)

// Account returns a new service account, which writes with its own token.
func Account(namespace, name string) *cluster.Writer {
	GinkgoHelper()
	return Must(cluster.NewWriter(Must(Kube.AddWriter(context.Background(), namespace, name)), namespace))
}

// User returns an administrator with the given name and further groups.
func User(namespace, name string, groups ...string) *cluster.Writer {
	GinkgoHelper()
	config := rest.CopyConfig(Kube.Config)
	config.Impersonate = rest.ImpersonationConfig{UserName: name, Groups: append(groups, "system:masters")}
	config.WarningHandler = rest.NoWarnings{}
	return Must(cluster.NewWriter(config, namespace))
}

// BeThrottled matches the error of a refused write.
func BeThrottled() OmegaMatcher { return MatchError(apierrors.IsTooManyRequests, "a 429") }

// BeUnanswered matches the error of a write that was sent to a Sluice that did not answer.
func BeUnanswered() OmegaMatcher {
	return And(MatchError(apierrors.IsInternalError, "a 500"), MatchError(ContainSubstring(`failed calling webhook "limit.sluice.dev"`)))
}

// Passes reports whether a write was admitted. Any failure but a refusal fails the spec.
func Passes(err error) bool {
	GinkgoHelper()
	if err != nil {
		Expect(err).To(And(BeThrottled(), MatchError(ContainSubstring("limit.sluice.dev"))))
	}
	return err == nil
}

// Admitted tries so many creates in turn, and returns how many passed.
func Admitted(w *cluster.Writer, tries int) (n int) {
	GinkgoHelper()
	for range tries {
		if Passes(w.Create(context.Background())) {
			n++
		}
	}
	return n
}

// Together makes calls at once, and returns the sum of their results.
func Together(calls int, call func(i int) int) int {
	var sum atomic.Int64
	var wg sync.WaitGroup
	for i := range calls {
		wg.Go(func() {
			defer GinkgoRecover()
			sum.Add(int64(call(i)))
		})
	}
	wg.Wait()
	return int(sum.Load())
}

// InParallel makes a call for each number below count, eight at a time.
func InParallel(count int, call func(i int)) {
	const workers = 8
	Together(workers, func(first int) int {
		for i := first; i < count; i += workers {
			call(i)
		}
		return 0
	})
}

// Stored returns how many objects writers have created in a namespace.
func Stored(namespace string) (n int) {
	GinkgoHelper()
	for _, item := range Must(Kube.Core.CoreV1().ConfigMaps(namespace).List(context.Background(), metav1.ListOptions{})).Items {
		if strings.HasPrefix(item.Name, "written-") {
			n++
		}
	}
	return n
}

// BeShut matches the error of a write that a lockout refused.
func BeShut() OmegaMatcher {
	return And(BeThrottled(), MatchError(ContainSubstring("the budget is shut")))
}

// ProtectedWrites sets up, and returns a function that makes each write that is never limited.
func ProtectedWrites(ctx context.Context, ns string) func() {
	lease := Create(&coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: ns, Name: "leader"}})
	return func() {
		GinkgoHelper()
		Patch(lease, `{"spec":{"holderIdentity":"a"}}`)
		node := Must(User("", "system:node:a", "system:nodes").CoreV1().Nodes().Create(ctx,
			&corev1.Node{ObjectMeta: metav1.ObjectMeta{GenerateName: "node-"}}, metav1.CreateOptions{}))
		Expect(User("", "system:kube-controller-manager").CoreV1().Nodes().Delete(ctx, node.Name, metav1.DeleteOptions{})).To(Succeed())
		for _, w := range []*cluster.Writer{
			User("kube-system", "dev"), User(cluster.Namespace, "dev"), User(ns, "eks:addon-manager"), User(ns, "dev", "eks:managed"),
			User(ns, "system:serviceaccount:kube-system:coredns"), User(ns, "s@container-engine-robot.iam.gserviceaccount.com"),
		} {
			Expect(w.Create(ctx)).To(Succeed())
		}
		Create(&authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{
			ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "get"},
		}})
		Expect(Kube.Client.Delete(ctx, Submit(ns, "limit: 1, period: 1h"))).To(Succeed())
	}
}
