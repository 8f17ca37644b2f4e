package integration_test

import (
	"context"
	"fmt"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/testkit/etcdmodel"
	"sluice.dev/sluice/test/internal/cluster"
	. "sluice.dev/sluice/test/internal/harness"
)

var _ = Describe("The storage guard", func() {
	It("shows etcd in kubectl get, and leaves nothing registered once it is deleted", func(ctx context.Context) {
		Running()
		guard := ApplyGuard("")
		Eventually(Kubectl).WithArguments("get", "ssg").Should(MatchRegexp(
			`STATE +SIZE +QUOTA +GROWTH/H +FULL-AT +MODE +READY +AGE\ncluster +Open +\d+[KM]i +2Gi +-?\d+[KM]i +Enforce +True`))
		Eventually(GuardStatus).Should(HaveField("LargestResources", Not(BeEmpty())))
		Expect(Sluice("explain", "create", "secrets")).To(MatchRegexp(`The storage guard is Open, in mode Enforce: about \d+[KM]i of etcd's 2Gi .* sees this write`))

		Expect(Kube.Client.Delete(ctx, guard)).To(Succeed())
		Eventually(WebhookEntries).ShouldNot(ContainElement("protected.sluice.dev"))
		Expect(Configuration().Webhooks[0].Rules).To(BeEmpty())
	})

	It("lets a write pass while Sluice is down and fails closed, unless a policy matches it", func(ctx context.Context) {
		Running(FailClosed)
		limited, other := User(NewNamespace(), "dev"), User(NewNamespace(), "dev")
		Apply(limited.Namespace, "limit: 10, period: 1h")
		ApplyGuard("")
		KillReplicas()
		Expect(limited.Create(ctx)).To(BeUnanswered())
		Expect(other.Create(ctx)).To(Succeed())
	})

	It("in mode Audit, says whom it would have refused", func() {
		Running()
		guard, leak := ApplyGuard("mode: Audit, maxObjects: 1"), Account(NewNamespace(), "leak")
		Expect(Admitted(leak, 5)).To(Equal(5))
		Eventually(StatusOf).WithArguments(guard).Should(HaveField("TopThrottled", ContainElement(And(
			HaveField("User", HaveSuffix(":leak")), HaveField("Namespace", leak.Namespace), HaveField("Resource", "configmaps")))))
	})
})

var _ = Describe("On an etcd of its own,", Label("slow"), Ordered, ContinueOnFailure, func() {
	BeforeAll(func() {
		UseOwnCluster(256 << 20)
		Kube.Launch = launch
	})
	store := func(ctx context.Context, w *cluster.Writer, name string, size int) error {
		object := ConfigMap(w.Namespace, name)
		object.Data = map[string]string{"state": strings.Repeat("x", size)}
		return w.CoreV1().RESTClient().Post().Namespace(w.Namespace).Resource("configmaps").MaxRetries(0).Body(object).Do(ctx).Error()
	}

	It("the file grows and is used again as the model says", func(ctx context.Context) {
		w, model := User(NewNamespace(), "dev"), etcdmodel.New(clock.Now(), 0)
		before := Must(Kube.EtcdSize())
		agree := func(step string) {
			GinkgoHelper()
			Eventually(func() float64 { return Must(Kube.EtcdSize()) - before }).Should(BeNumerically("~", model.Size(), model.Size()/6), step)
			AddReportEntry(fmt.Sprintf("%s: etcd grew by %.1f MiB, and the model by %.1f", step, (Must(Kube.EtcdSize())-before)/(1<<20), float64(model.Size())/(1<<20)))
		}
		create := func(prefix string, count, size int) {
			InParallel(count, func(i int) { Expect(store(ctx, w, fmt.Sprint(prefix, i), size)).To(Succeed()) })
			for range count {
				model.Write("configmaps", 0, size+300) // with its metadata
			}
		}
		create("small-", 1000, 2100)
		agree("small creates")
		create("large-", 10, 900_000)
		agree("large creates")
		Create(ConfigMap(w.Namespace, "state"))
		Expect(rewritten(w, "state", 900_000, 30)).To(Equal(30))
		model.Write("configmaps", 0, 900_000)
		for range 29 {
			model.Write("configmaps", 900_000, 900_000)
		}
		agree("rewrites")

		Expect(Kube.CompactEtcd(ctx)).To(Succeed())
		model.Compact()
		size := Must(Kube.EtcdSize())
		create("again-", 200, 100_000)
		agree("creates after a compaction")
		Expect(Must(Kube.EtcdSize())).To(BeNumerically("~", size, 1<<20), "free pages are used first")
	})

	It("the guard holds a controller that loops on the status of large objects, and passes its 20 ConfigMaps", func(ctx context.Context) {
		Running()
		ApplyGuard("quota: 128Mi")
		operator, spec := Account(NewNamespace(), "operator"), PodSpec()
		spec.Containers[0].Args = []string{strings.Repeat("x", 300_000)}
		InParallel(40, func(i int) {
			Create(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: operator.Namespace, Name: fmt.Sprint(i)}, Spec: *spec.DeepCopy()})
		})
		turn := 0
		loop := func() error {
			turn++
			return operator.CoreV1().RESTClient().Patch(types.MergePatchType).Namespace(operator.Namespace).Resource("pods").Name(fmt.Sprint(turn % 40)).
				SubResource("status").MaxRetries(0).Body(fmt.Appendf(nil, `{"status":{"message":"%d"}}`, turn)).Do(ctx).Error()
		}
		Eventually(loop).WithTimeout(2 * time.Minute).WithPolling(time.Millisecond).Should(MatchError(ContainSubstring("old revisions")))
		for range 20 {
			Passes(loop())
			Expect(operator.Create(ctx)).To(Succeed())
		}
		Eventually(GuardStatus).Should(HaveField("State", v1alpha1.StorageRationing))
	})

	It("the guard stops a leak near maxObjects, and lets another account create", func(ctx context.Context) {
		Running()
		ApplyGuard("maxObjects: 2000")
		leak, other := Account(NewNamespace(), "leak"), Account(NewNamespace(), "other")
		count := func() int {
			return len(Must(Kube.Core.CoreV1().Secrets("").List(ctx, metav1.ListOptions{})).Items)
		}
		create := func(w *cluster.Writer) error {
			return ErrorOf(w.CoreV1().Secrets(w.Namespace).Create(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{GenerateName: "leaked-"}}, metav1.CreateOptions{}))
		}
		InParallel(2200, func(int) { Passes(create(leak)) })
		Expect(count()).To(BeNumerically("~", 2000, 100))
		Expect(create(leak)).To(MatchError(ContainSubstring("and maxObjects is 2000")))
		Expect(create(other)).To(Succeed())
	})
})
