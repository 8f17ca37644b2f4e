package integration_test

import (
	"context"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/testkit/testproc"
	. "sluice.dev/sluice/test/internal/harness"
)

var _ = Describe("A grant", func() {
	BeforeEach(func() { Running() })

	It("ends at its time, and is then deleted", func(ctx context.Context) {
		dev := User(NewNamespace(), "dev")
		policy := Apply(dev.Namespace, "limit: 0, period: 1h, subjects: [{kind: User, name: dev}]")
		end := time.Now().Add(4 * time.Second).Truncate(time.Second)
		g := Grant(policy, "subjects: [{kind: User, name: dev}], limit: 1000, "+ExpiringAt(end))
		Expect(dev.Create(ctx)).To(Succeed())

		Eventually(ctx, dev.Create).WithTimeout(10 * time.Second).Should(BeThrottled())
		Expect(time.Now()).To(BeTemporally("~", end.Add(time.Second), time.Second))
		Eventually(func() error { return Kube.Client.Get(ctx, client.ObjectKeyFromObject(g), g) }).Should(MatchError(apierrors.IsNotFound, "a 404"))
	})

	It("says that its policy is missing, and is in force once that exists", func() {
		policy := PolicyOf(NewNamespace(), "limit: 1, period: 1h")
		policy.SetName("latecomer")
		g := SubmitGrant(policy, "subjects: [{kind: User, name: dev}], limit: 5, "+ForAnHour())
		AwaitGrant(g, v1alpha1.ReasonPolicyNotFound)
		DeferCleanup(Remove, Create(policy))
		AwaitGrant(g, v1alpha1.ReasonActive)
		Expect(Kubectl("get", "slg")).To(MatchRegexp(g.Name + ` +latecomer +5 .* True`))
	})

	It("cannot be edited if it is a reset", func(ctx context.Context) {
		g := SubmitGrant(ConfigMap("", "missing"), "reset: true")
		Expect(Kube.Client.Patch(ctx, g, client.RawPatch(types.MergePatchType, []byte(`{"spec":{"namespaces":["a"]}}`)))).
			To(MatchError(ContainSubstring("a reset is applied once and cannot be edited")))
	})

	It("can be made with the chart's role for grants, which gives no more, and not with admin", func() {
		testproc.Require("kube-controller-manager")
		for name, role := range map[string]string{"on-call": "sluice-grant-editor", "tenant-admin": "admin"} {
			Kubectl("create", "clusterrolebinding", name, "--clusterrole", role, "--user", name)
			DeferCleanup(func() { Kubectl("delete", "clusterrolebinding", name) })
		}
		may := func(name, verb, kind string) string {
			answer, _ := Kube.Run("", "kubectl", "auth", "can-i", verb, kind+".sluice.dev", "--all-namespaces", "--as", name) // "no" is an exit code too
			return strings.TrimSpace(answer)
		}
		Eventually(may).WithArguments("on-call", "create", "ratelimitgrants").Should(Equal("yes"))
		Expect(may("on-call", "patch", "clusterratelimitpolicies")).To(Equal("no"))
		Eventually(may).WithArguments("tenant-admin", "list", "ratelimitpolicies").Should(Equal("yes"), "the chart's roles have been aggregated")
		Expect(may("tenant-admin", "create", "ratelimitgrants")).To(Equal("no"))
	})
})

var _ = Describe("A grant", Ordered, ContinueOnFailure, func() {
	BeforeAll(func() { Install() })

	const until = `, expiresAt: "2040-01-01T00:00:00Z"`
	DescribeTable("is refused, with what to write, if it has", func(spec, advice string) {
		Expect(Kube.Run("---\n"+`{apiVersion: sluice.dev/v1alpha1, kind: RateLimitGrant, metadata: {name: wrong}, spec: {policy: {name: p}, `+spec+`}}`,
			"kubectl", "create", "--dry-run=server", "-f", "-")).Error().To(MatchError(ContainSubstring(advice)))
	},
		Entry("no limit and no end", "namespaces: [a]", "say when the grant ends"),
		Entry("no limit, for everybody", "reason: All"+until, "give namespaces or subjects"),
		Entry("a limit and a reset", "namespaces: [a], limit: 5, reset: true"+until, "write either a limit, or reset: true"),
		Entry("a limit with no end", "namespaces: [a], limit: 5", "say when the grant ends"),
		Entry("a limit for nobody", "limit: 5"+until, "give namespaces or subjects"),
		Entry("a limit of zero", "namespaces: [a], limit: 0"+until, "greater than or equal to 1"),
		Entry("a reset with a burst", "reset: true, burst: 5", "only a grant with a limit has a burst"),
		Entry("a service account with no namespace", "reset: true, subjects: [{kind: ServiceAccount, name: a}]", "give each ServiceAccount a namespace"),
		Entry("an empty list of namespaces", "reset: true, namespaces: []", "leave it out for every namespace"),
		Entry("an empty list of subjects", "reset: true, subjects: []", "leave it out for every writer"),
		Entry("a pattern for a namespace", `reset: true, namespaces: ["team-*"]`, "write each namespace's name in full"),
		Entry("a length of time for its end", "namespaces: [a], limit: 5, expiresAt: 4h", "date-time"),
	)
})
