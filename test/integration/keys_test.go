package integration_test

import (
	"context"
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"sluice.dev/sluice/test/internal/cluster"
	. "sluice.dev/sluice/test/internal/harness"
)

var _ = Describe("A budget for each value", func() {
	var replica *cluster.Replica
	BeforeEach(func() { replica = Running() })

	It("of a namespace label gives ten writes to each of 40 tenants, and to a namespace without the label", Label("slow"), func() {
		var tenants [40][3]string
		InParallel(len(tenants), func(i int) {
			for j := range tenants[i] {
				tenants[i][j] = LabelledNamespace(map[string]string{"tenant": fmt.Sprint("tenant-", i)})
			}
		})
		unlabelled, another := NewNamespace(), NewNamespace()
		policy := Apply("", `limit: 10, period: 1h, per: ["NamespaceLabel:tenant"], subjects: [{kind: User, name: tenant-dev}]`)

		var counts [len(tenants)]int
		InParallel(len(tenants), func(i int) {
			for _, ns := range tenants[i] {
				counts[i] += Admitted(User(ns, "tenant-dev"), 4)
			}
		})
		Expect(counts[:]).To(HaveEach(10))
		Expect(Admitted(User(unlabelled, "tenant-dev"), 12)).To(Equal(10))
		Expect(Admitted(User(another, "tenant-dev"), 1)).To(Equal(1))

		Expect(User(tenants[7][0], "tenant-dev").Create(context.Background())).To(MatchError(ContainSubstring("tenant=tenant-7 is over 10 per 1h")))
		Eventually(StatusOf).WithArguments(policy).Should(HaveField("TopThrottled", ContainElement(
			And(HaveField("Values", "tenant=tenant-7"), HaveField("Count", int64(3))))))
		Expect(Sluice("top", "-A")).To(ContainSubstring("tenant=tenant-7"))
	})

	It("of a user's extra is shared by the users that have it", func() {
		ns := NewNamespace()
		Apply(ns, `limit: 3, period: 1h, per: ["UserExtra:example.com/repository"]`)
		job := func(name, repository string) *cluster.Writer {
			config := rest.CopyConfig(Kube.Config)
			config.Impersonate = rest.ImpersonationConfig{
				UserName: name, Groups: []string{"system:masters"}, Extra: map[string][]string{"example.com/repository": {repository}},
			}
			return Must(cluster.NewWriter(config, ns))
		}
		Expect([]int{Admitted(job("a", "web"), 2), Admitted(job("b", "web"), 2), Admitted(job("a", "db"), 4), Admitted(User(ns, "a"), 4)}).
			To(Equal([]int{2, 1, 3, 3}))
	})

	It("of an object label adds no series, and only so much status, however many values there are", func(ctx context.Context) {
		const values = 300
		ns := NewNamespace()
		policy := Apply("", `limit: 1, period: 1h, per: ["ObjectLabel:run"], lockout: UntilReset, `+InNamespace(ns))
		overspend := func(value int) {
			for _, want := range []bool{true, false} {
				Expect(Passes(Kube.Core.CoreV1().RESTClient().Post().Namespace(ns).Resource("configmaps").MaxRetries(0).Body(&corev1.ConfigMap{
					ObjectMeta: metav1.ObjectMeta{GenerateName: "run-", Labels: map[string]string{"run": fmt.Sprintf("endless-%055d", value)}},
				}).Do(ctx).Error())).To(Equal(want))
			}
		}
		series := func() int { return strings.Count(Must(replica.Scrape()), policy.GetName()) }
		overspend(values)
		before := series()

		InParallel(values, overspend)
		Eventually(StatusOf).WithArguments(policy).Should(And(
			HaveField("Throttled", int64(values+1)), HaveField("TopThrottled", HaveLen(10)), HaveField("Lockouts", HaveLen(128)))) // the other 128 are kept for other tenants
		Eventually(DegradedOf(policy)).Should(Say("The policy, or one namespace, had as many lockouts as it can have"))
		Expect(series()).To(Equal(before))
		Expect(replica.Scrape()).NotTo(ContainSubstring("endless-"))
	})
})
