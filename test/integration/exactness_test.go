package integration_test

import (
	"context"
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sluice.dev/sluice/test/internal/cluster"
	. "sluice.dev/sluice/test/internal/harness"
)

var _ = Describe("One request costs one", func() {
	var (
		ns      string
		replica *cluster.Replica
	)
	BeforeEach(func() { replica, ns = Running(), NewNamespace() })

	// meter applies a policy that admits all, and returns a reading of what it has charged.
	meter := func() func() float64 {
		policy := Apply(ns, "limit: 1000, period: 24h, "+EveryWrite)
		return func() float64 { return Must(replica.Metric("sluice_decisions_total", KeyOf(policy), "admitted")) }
	}
	set := func(ctx context.Context, key, value string) int {
		body := fmt.Appendf(nil, `{"data":{%q:%q}}`, key, value)
		if Passes(Kube.Client.Patch(ctx, ConfigMap(ns, "shared"), client.RawPatch(types.MergePatchType, body))) {
			return 1
		}
		return 0
	}

	It("when forty patches race for one object", func(ctx context.Context) {
		Create(ConfigMap(ns, "shared"))
		charged := meter()
		Expect(Together(40, func(i int) int { return set(ctx, fmt.Sprint("k", i), "v") })).To(Equal(40))
		Expect(charged()).To(BeNumerically("~", 41, 1))
	})

	It("when forty users of one budget race for it", func(ctx context.Context) {
		Create(ConfigMap(ns, "shared"))
		policy := Apply(ns, "limit: 1000, period: 24h, per: [Namespace], "+EveryWrite)
		Together(40, func(i int) int {
			Must(User(ns, fmt.Sprint("u", i)).CoreV1().ConfigMaps(ns).Patch(ctx, "shared", types.MergePatchType,
				fmt.Appendf(nil, `{"data":{"k%d":"v"}}`, i), metav1.PatchOptions{}))
			return 0
		})
		Expect(replica.Metric("sluice_decisions_total", KeyOf(policy), "admitted")).To(BeNumerically("~", 41, 1))
	})

	It("and racing patches store no more than the limit", func(ctx context.Context) {
		shared := Create(ConfigMap(ns, "shared"))
		Apply(ns, "limit: 10, period: 24h, "+EveryWrite)
		Expect(Together(40, func(i int) int { return set(ctx, fmt.Sprint("k", i), "v") })).To(Equal(10))
		Expect(Kube.Client.Get(ctx, client.ObjectKeyFromObject(shared), shared)).To(Succeed())
		Expect(shared.Data).To(HaveLen(10))
	})

	It("when it changes nothing", func(ctx context.Context) {
		Create(ConfigMap(ns, "shared"))
		charged := meter()
		for range 20 {
			set(ctx, "k", "v")
		}
		Expect(charged()).To(BeEquivalentTo(20))
	})

	DescribeTable("when it deletes a pod", func(ctx context.Context, node string) {
		spec := PodSpec()
		spec.NodeName = node
		pod := Create(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: ns, Name: "web"}, Spec: spec})
		charged := meter()
		Expect(Kube.Client.Delete(ctx, pod)).To(Succeed())
		Expect(client.IgnoreNotFound(Kube.Client.Delete(ctx, pod, client.GracePeriodSeconds(0)))).To(Succeed())
		Expect(charged()).To(BeEquivalentTo(1))
	}, Entry("that has no node", ""), Entry("and then ends its grace period", "node"))

	It("for each item of a collection", func(ctx context.Context) {
		Expect(Admitted(User(ns, "dev"), 5)).To(Equal(5))
		charged := meter()
		Expect(Kube.Core.CoreV1().ConfigMaps(ns).DeleteCollection(ctx, metav1.DeleteOptions{},
			metav1.ListOptions{FieldSelector: "metadata.name!=kube-root-ca.crt"})).To(Succeed())
		Expect(charged()).To(BeEquivalentTo(5))
	})

	It("when it only poses as clean-up", func(ctx context.Context) {
		held := ConfigMap(ns, "held")
		for i := range 100 {
			held.Finalizers = append(held.Finalizers, fmt.Sprint("example.com/f", i))
		}
		Expect(Kube.Client.Delete(ctx, Create(held))).To(Succeed())
		Apply(ns, "limit: 0, period: 1h, "+EveryWrite)

		Expect(Kube.Client.Patch(ctx, held, client.RawPatch(types.JSONPatchType,
			[]byte(`[{"op":"remove","path":"/metadata/finalizers/0"}]`)))).To(BeThrottled())
		Expect(Kube.Client.Delete(ctx, held, client.PropagationPolicy(metav1.DeletePropagationOrphan))).To(BeThrottled())
	})

	It("when its object is nested as deep as the API server allows", func(ctx context.Context) {
		Apply(ns, "limit: 1, period: 1h")
		body := `{"metadata":{"generateName":"deep-"},"revision":1,"data":{"a":` + strings.Repeat("[", 9998) + strings.Repeat("]", 9998) + "}}"
		post := func() error {
			return Kube.Core.AppsV1().RESTClient().Post().Namespace(ns).Resource("controllerrevisions").
				SetHeader("Content-Type", "application/json").Body([]byte(body)).Do(ctx).Error()
		}
		Expect(post()).To(Succeed())
		Expect(post()).To(BeThrottled())
	})

	It("when its review is 12 MB", func(ctx context.Context) {
		large := ConfigMap(ns, "large")
		large.Data = map[string]string{"k": strings.Repeat("<", 1_000_000)}
		Create(large)
		Apply(ns, "limit: 1, period: 1h, "+EveryWrite)
		Expect(Kube.Client.Update(ctx, large)).To(Succeed())
		Expect(Kube.Client.Update(ctx, large)).To(BeThrottled())
	})
})
