package integration_test

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sluice.dev/sluice/internal/testkit/testproc"
	"sluice.dev/sluice/test/internal/cluster"
	. "sluice.dev/sluice/test/internal/harness"
)

var _ = Describe("A client", func() {
	var (
		ns      string
		replica *cluster.Replica
	)
	BeforeEach(func() { replica, ns = Running(), NewNamespace() })

	It("among 30 kubectl commands at once gets its turn at 2 a second", Label("slow"), func() {
		policy, began := Apply(ns, "limit: 2, period: 1s"), time.Now()
		failures := make([]error, 30)
		Together(len(failures), func(i int) int {
			failures[i] = ErrorOf(Kube.Run("", "kubectl", "create", "configmap", fmt.Sprint("written-", i), "-n", ns))
			return 0
		})
		refusals := Must(replica.Metric("sluice_decisions_total", KeyOf(policy), "refused"))
		AddReportEntry(fmt.Sprintf("%d made after %v and %v refusals", Stored(ns), time.Since(began).Round(100*time.Millisecond), refusals))
		Expect(failures).To(HaveEach(Succeed()))
		Expect(refusals).To(BeNumerically(">", 0))
	})

	It("learns a long wait from the header once the policy's maxRetryAfter allows it", func(ctx context.Context) {
		policy := Apply(ns, "limit: 1, period: 5m")
		var waits waitRecorder
		config := rest.CopyConfig(Kube.Config)
		config.Wrap(waits.wrap)
		w := Must(cluster.NewWriter(config, ns))
		Expect(Admitted(w, 2)).To(Equal(1))
		for _, most := range []string{"1m", "5m"} {
			Edit(policy, `{"spec":{"maxRetryAfter":"`+most+`"}}`)
			Expect(w.Create(ctx)).To(BeThrottled())
		}
		Expect(waits.retryAfter).To(HaveExactElements("", "", WithTransform(strconv.Atoi, BeNumerically("~", 285, 15))))
	})

	It("scales down a Deployment that has spent the sample's budget, but cannot delete past it", func(ctx context.Context) {
		testproc.Require("kube-controller-manager")
		Kubectl("label", "namespace", ns, "tier=tenant")
		policy := ApplySample("per-namespace.yaml")
		Edit(policy, `{"spec":{"limit":20,"period":"1h"}}`)
		Deployments.Launch(ns, "web", 50)
		Eventually(replica.Metric).WithArguments("sluice_decisions_total", KeyOf(policy), "refused").Should(BeNumerically(">", 0))
		Expect(len(PodsIn(ns, ""))).To(BeNumerically(">", 10))
		scale := func(replicas int) {
			GinkgoHelper()
			Kubectl("scale", "deployment/web", "-n", ns, fmt.Sprint("--replicas=", replicas))
			Eventually(func() int { return len(PodsIn(ns, "")) }).WithTimeout(15 * time.Second).Should(Equal(replicas))
		}
		scale(5)

		By("limiting deletes too")
		Edit(policy, `{"spec":{"resourceRules":[{"resources":["*"],"operations":["CREATE","UPDATE","DELETE"]}]}}`)
		scale(1)
		Expect(Kube.Client.Delete(ctx, &PodsIn(ns, "")[0])).To(BeThrottled())
		Remove(policy) // or it would refuse the clean-up too
	})

	It("stores no more than its limit by repeating a finalizer and dropping the copies", func(ctx context.Context) {
		finalizers := []string{"example.com/a"}
		held := ConfigMap(ns, "held")
		held.Finalizers = finalizers
		Expect(Kube.Client.Delete(ctx, Create(held))).To(Succeed())
		Apply(ns, "limit: 3, period: 1h, resourceRules: [{resources: [configmaps], operations: [UPDATE]}]")

		revisions := 0
		for range 5 {
			for copies := 8; copies > 0; copies-- {
				Expect(Kube.Client.Get(ctx, client.ObjectKeyFromObject(held), held)).To(Succeed())
				version := held.ResourceVersion
				held.Finalizers = slices.Repeat(finalizers, copies)
				if Passes(Kube.Client.Update(ctx, held)) && held.ResourceVersion != version {
					revisions++
				}
			}
		}
		Expect(revisions).To(Equal(3))

		By("letting the object go, which is free")
		Patch(held, `{"metadata":{"finalizers":null}}`)
		Expect(Kube.Client.Get(ctx, client.ObjectKeyFromObject(held), held)).To(MatchError(apierrors.IsNotFound, "a 404"))
	})
})
