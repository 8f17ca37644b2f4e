package controllers

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/yaml"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/policy/rawpolicy"
	"sluice.dev/sluice/internal/testkit/policytest"
	"sluice.dev/sluice/internal/testkit/writes"
)

var _ = Describe("The grant writer", func() {
	const inAnHour = `, namespaces: [a], expiresAt: "2030-01-01T01:00:00Z"`
	var (
		api   client.Client
		clock *clocktesting.FakeClock
		c     *compiler
		k     *grantWriter
	)
	given := func(policySpec, grantSpec string) {
		spec, err := yaml.YAMLToJSON([]byte("{" + grantSpec + "}"))
		Expect(err).NotTo(HaveOccurred())
		api = newFakeClient(interceptor.Funcs{}, newPolicy("", "p", policySpec),
			&rawpolicy.RateLimitGrant{ObjectMeta: metav1.ObjectMeta{Name: "g", UID: "g"}, Spec: spec})
		r := newRig(api)
		clock, c, k = r.clock, newCompiler(r.Options, func() {}), &grantWriter{r.Options}
		r.diagnosed(policytest.Compile("", "p", policySpec), active())
	}
	// after returns the status of the grant after some time, or nil if it is gone.
	after := func(span time.Duration) *v1alpha1.GrantStatus {
		clock.Step(span)
		run(c, client.ObjectKey{})
		run(k, client.ObjectKey{Name: "g"})
		var grant rawpolicy.RateLimitGrant
		if apierrors.IsNotFound(api.Get(context.Background(), client.ObjectKey{Name: "g"}, &grant)) {
			return nil
		}
		return &grant.Status
	}

	DescribeTable("says whether a limit is in force, and deletes it when it expires", func(policySpec, grantSpec, reason, message string) {
		given(policySpec, grantSpec+inAnHour)
		Expect(after(time.Hour - 1).Conditions).To(HaveExactElements(And(HaveField("Reason", reason), HaveField("Message", ContainSubstring(message)))))
		Expect(after(1)).To(BeNil())
	},
		Entry(nil, "unit: MiB", "policy: {name: p}, limit: 500", v1alpha1.ReasonActive, "500 MiB per 1h until 2030-01-01T01:00:00Z"),
		Entry(nil, "unit: MiB", "policy: {name: p}, limit: 977", v1alpha1.ReasonInvalid, "976 MiB at most"),
		Entry(nil, "algorithm: FixedWindow", "policy: {name: p}, limit: 5, burst: 9", v1alpha1.ReasonInvalid, "has no burst"),
		Entry(nil, "", "policy: {name: p}, limit: 5, colour: red", v1alpha1.ReasonInvalid, `unknown field "colour"`),
		Entry(nil, "", "policy: {name: p}", v1alpha1.ReasonActive, "not limited until 2030-01-01T01:00:00Z"),
		Entry(nil, "", "reason: Planned", v1alpha1.ReasonActive, "in force under p."),
		Entry(nil, "limit: 0", "reason: Planned", v1alpha1.ReasonNeverMatches, "no cluster policy with a limit above 0"),
		Entry(nil, "resourceRules: [{resources: [nodes]}]", "policy: {name: p}", v1alpha1.ReasonNeverMatches, "only cluster-scoped writes"),
		Entry(nil, "resourceRules: [{resources: [nodes, pods]}]", "policy: {name: p}", v1alpha1.ReasonActive, ""),
		Entry(nil, "namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: b}}", "reason: Planned", v1alpha1.ReasonNeverMatches, "only the namespace b"),
		Entry(nil, "", "subjects: [{kind: Group, name: 'system:nodes'}]", v1alpha1.ReasonNeverMatches, "protected"),
		Entry(nil, "subjects: [{kind: User, name: bob}]", "subjects: [{kind: User, name: alice}]", v1alpha1.ReasonNeverMatches, "leaves the grant's subjects out"),
		Entry(nil, "subjects: [{kind: Group, name: ops}]", "subjects: [{kind: User, name: alice}]", v1alpha1.ReasonActive, ""),
		Entry(nil, "", "policy: {name: p, namespace: a}, limit: 5", v1alpha1.ReasonPolicyNotFound, "no RateLimitPolicy a/p"),
	)

	It("keeps the reset of a group until a member's write has ended the lockout", func() {
		given("per: [Namespace], lockout: UntilReset", "policy: {name: p}, reset: true, subjects: [{kind: Group, name: dev}]")
		run(c, client.ObjectKey{})
		as := func(user string, groups ...string) (*policy.Match, *policy.Write) {
			w := writes.New(writes.By(user, groups...), func(w *policy.Write) { w.At = clock.Now() })
			assessor := policytest.NewAssessor(policytest.Exemptions())
			return &assessor.Assess(c.State.Policies(), w).Charges[0].Match, w
		}
		c.Lockouts.Begin(as("carol"))
		after(0)
		Expect(after(48 * time.Hour)).NotTo(BeNil())
		Expect(c.Lockouts.Check(as("bob", "dev"))).To(BeNil())
		Expect(after(0)).To(BeNil())
	})

	It("chooses the time of a reset once, and keeps the grant until every older bucket is full", func() {
		given("limit: 10, burst: 30", "policy: {name: p}, reset: true")
		chosen := after(0)
		Expect(chosen.ResetTime.Sub(clock.Now())).To(Equal(2 * time.Second))
		Expect(after(time.Second)).To(Equal(chosen))
		Expect(after(time.Second)).To(And(HaveField("ResetTime", chosen.ResetTime), HaveField("Conditions", HaveExactElements(HaveField("Status", metav1.ConditionTrue)))))
		Expect(after(3*time.Hour - 1)).NotTo(BeNil())
		Expect(after(time.Second)).To(BeNil())
	})
})
