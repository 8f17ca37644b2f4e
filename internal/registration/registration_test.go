package registration_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"

	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/registration"
	"sluice.dev/sluice/internal/testkit/policytest"
)

var _ = Describe("The registration", func() {
	covering := func(policies ...*policy.Policy) registration.Selection {
		return registration.Select(policy.NewSnapshot(policies), policytest.Exemptions(), false)
	}
	spelled := func(c registration.Selection) (rules []string) {
		for _, r := range c.Rules {
			rules = append(rules, fmt.Sprintf("%v %q %v %s", r.Operations, r.APIGroups, r.Resources, *r.Scope))
		}
		return rules
	}
	many := func(n int, each func(i int) *policy.Policy) registration.Selection {
		policies := make([]*policy.Policy, n)
		for i := range policies {
			policies[i] = each(i)
		}
		return covering(policies...)
	}

	It("is empty with no policy", func() {
		Expect(covering().Rules).To(BeEmpty())
	})

	It("merges what policies name, and keeps entries that overlap apart", func() {
		Expect(spelled(covering(
			policytest.Compile("a", "p", ""),
			policytest.Compile("a", "q", "resourceRules: [{resources: [pods], operations: [UPDATE]}]"),
			policytest.Compile("b", "p", `resourceRules: [{resources: [pods], operations: ["*"]}, {apiGroups: [""], resources: [events]}]`),
		))).To(Equal([]string{
			`[CREATE] [""] [events] Namespaced`,
			`[CREATE] ["*"] [*] Namespaced`,
			`[*] ["*"] [pods] Namespaced`,
			`[CREATE] ["events.k8s.io"] [events] Namespaced`,
		}))
	})

	It("widens past 300 rules", func() {
		resource := func(i int) *policy.Policy {
			return policytest.Compile("", fmt.Sprint(i), fmt.Sprintf("resourceRules: [{resources: [r%d]}]", i))
		}
		Expect(many(300, resource).Rules).To(HaveLen(300))
		Expect(spelled(many(301, resource))).To(Equal([]string{`[CREATE] ["*"] [*/*] *`}))
	})

	It("lists up to 500 namespaces", func() {
		namespace := func(i int) *policy.Policy { return policytest.Compile(fmt.Sprint("n", i), "p", "") }
		listsNamespaces := ContainElement(HaveField("Expression", ContainSubstring(`"n499"`)))
		Expect(many(500, namespace).Conditions).To(listsNamespaces)
		Expect(many(501, namespace).Conditions).NotTo(listsNamespaces)
	})

	It("leaves out a policy that is invalid", func() {
		Expect(covering(policytest.Compile("a", "p", "colour: red"))).To(BeZero())
	})

	Describe("in a configuration", func() {
		var config *admissionv1.ValidatingWebhookConfiguration
		theirs := admissionv1.MatchCondition{Name: "theirs", Expression: "true"}
		wanting := func(spec string) *registration.Registration {
			return &registration.Registration{Selection: covering(policytest.Compile("a", "p", spec)), Token: "token", Namespace: "sluice-system"}
		}
		BeforeEach(func() {
			config = &admissionv1.ValidatingWebhookConfiguration{}
			for _, name := range []string{registration.LimitWebhook, registration.ProbeWebhook, registration.QuestionWebhook} {
				config.Webhooks = append(config.Webhooks, admissionv1.ValidatingWebhook{
					Name: name, ClientConfig: admissionv1.WebhookClientConfig{Service: &admissionv1.ServiceReference{}, CABundle: []byte("issued")},
				})
			}
		})

		It("keeps another manager's condition where it is, and a caBundle that it does not own", func() {
			wanting("").ApplyTo(config)
			Expect(registration.Filters(config).HasConditions).To(BeFalse())
			config.Webhooks[0].MatchConditions = append(config.Webhooks[0].MatchConditions, theirs)
			before := config.DeepCopy()

			wanting("").ApplyTo(config)
			Expect(config).To(Equal(before))
			wanting("resourceRules: [{resources: [events]}]").ApplyTo(config)
			Expect(config.Webhooks[0].MatchConditions).To(And(HaveLen(2), ContainElement(theirs)))
			Expect(config.Webhooks).To(HaveEach(HaveField("ClientConfig.CABundle", BeEquivalentTo("issued"))))
			Expect(registration.Filters(config).HasConditions).To(BeTrue())
		})

		DescribeTable("moves the probe's path when other writes are sent, and only then", func(edit string, moves bool) {
			wanting("").ApplyTo(config)
			before := *config.Webhooks[1].ClientConfig.Service.Path
			wanting(edit).ApplyTo(config)
			moved := *config.Webhooks[1].ClientConfig.Service.Path != before
			Expect(moved).To(Equal(moves))
		},
			Entry("another limit", "limit: 5", false),
			Entry("another resource", "resourceRules: [{resources: [pods]}]", true),
			Entry("another operation", `resourceRules: [{resources: ["*"], operations: [DELETE]}]`, true),
		)
	})
})
