package integration_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/testkit/testproc"
	"sluice.dev/sluice/test/internal/cluster"
	. "sluice.dev/sluice/test/internal/harness"
)

// revisions makes each rewrite differ from the one before.
var revisions atomic.Int64

// rewrite stores so many bytes, at least ten, in an existing ConfigMap. It makes one request.
func rewrite(w *cluster.Writer, name string, size int) error {
	object := ConfigMap(w.Namespace, name)
	object.Data = map[string]string{"text": fmt.Sprintf("%010d", revisions.Add(1)) + strings.Repeat("x", size-10)}
	return w.CoreV1().RESTClient().Put().Namespace(w.Namespace).Resource("configmaps").Name(name).MaxRetries(0).
		Body(object).Do(context.Background()).Error()
}

// rewritten tries so many rewrites in turn, and returns how many passed.
func rewritten(w *cluster.Writer, name string, size, tries int) (n int) {
	GinkgoHelper()
	for range tries {
		if Passes(rewrite(w, name, size)) {
			n++
		}
	}
	return n
}

var _ = Describe("A limit in bytes", func() {
	var (
		replica *cluster.Replica
		dev     *cluster.Writer
	)
	BeforeEach(func() {
		replica, dev = Running(), User(NewNamespace(), "dev")
		Create(ConfigMap(dev.Namespace, "large"))
		Create(ConfigMap(dev.Namespace, "small"))
	})

	It("admits four rewrites of 500 kB in 2 MiB, and a small write after them", func() {
		policy := Apply(dev.Namespace, "limit: 2, unit: MiB, period: 1h, "+ConfigMapUpdates)
		Expect(rewritten(dev, "large", 500_000, 20)).To(Equal(4))
		Expect(rewrite(dev, "large", 500_000)).To(MatchError(MatchRegexp(`is over 2 MiB per 1h.*retry in`)))
		Expect(rewrite(dev, "small", 10)).To(Succeed())
		Expect(replica.Metric("sluice_admitted_bytes_total", KeyOf(policy))).To(BeNumerically("~", 2_000_000, 10_000))
	})

	It("says that waiting will not help an object that is larger than the budget", func() {
		Apply(dev.Namespace, "limit: 100, unit: KiB, period: 1m, "+ConfigMapUpdates)
		err := rewrite(dev, "large", 500_000)
		Expect(err).To(And(BeThrottled(), MatchError(ContainSubstring("larger than the whole budget, so waiting will not help"))))
		_, toldToRetry := apierrors.SuggestsClientDelay(err)
		Expect(toldToRetry).To(BeFalse())
	})

	It("charges a repeated delete its object's size if it stores a revision, and nothing if it does not", func(ctx context.Context) {
		testproc.Require("kube-controller-manager")
		held := ConfigMap(dev.Namespace, "held")
		held.Finalizers, held.Data = []string{"example.com/a"}, map[string]string{"text": strings.Repeat("x", 300_000)}
		Expect(Kube.Client.Delete(ctx, Create(held))).To(Succeed())
		policy := Apply(dev.Namespace, "limit: 1, unit: MiB, period: 24h, resourceRules: [{resources: [configmaps], operations: [DELETE]}]")
		deletes := func(propagation metav1.DeletionPropagation) bool {
			passed := Passes(dev.CoreV1().ConfigMaps(dev.Namespace).Delete(ctx, held.Name, metav1.DeleteOptions{PropagationPolicy: &propagation}))
			// The garbage collector removes the delete's finalizer. If the next delete lost a race with that, it would pay twice.
			Eventually(ctx, dev.CoreV1().ConfigMaps(dev.Namespace).Get).WithArguments(held.Name, metav1.GetOptions{}).WithTimeout(30 * time.Second).
				Should(HaveField("Finalizers", HaveLen(1)))
			return passed
		}
		const background, orphan, foreground = metav1.DeletePropagationBackground, metav1.DeletePropagationOrphan, metav1.DeletePropagationForeground

		Expect([]bool{deletes(background), deletes(background)}).To(HaveEach(BeTrue()))
		Expect(replica.Metric("sluice_admitted_bytes_total", KeyOf(policy))).To(BeZero())
		Expect([]bool{deletes(orphan), deletes(foreground), deletes(orphan), deletes(foreground)}).To(Equal([]bool{true, true, true, false}))
		Patch(held, `{"metadata":{"finalizers":null}}`)
	})

	It("refuses a write at no cost to a limit in requests", func() {
		Apply(dev.Namespace, "limit: 10, period: 24h, "+ConfigMapUpdates)
		Apply(dev.Namespace, "limit: 1, unit: MiB, period: 24h, "+ConfigMapUpdates)
		Expect(rewritten(dev, "large", 500_000, 12)).To(Equal(2))
		Expect(rewritten(dev, "small", 10, 12)).To(Equal(8))
	})
})
