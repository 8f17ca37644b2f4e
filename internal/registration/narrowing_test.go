package registration_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	"pgregory.net/rapid"

	"sluice.dev/sluice/internal/admission"
	"sluice.dev/sluice/internal/exemption"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/registration"
	"sluice.dev/sluice/internal/testkit/admissiontest"
	"sluice.dev/sluice/internal/testkit/policytest"
	"sluice.dev/sluice/internal/testkit/storetest"
	"sluice.dev/sluice/internal/testkit/writes"
)

func selectFor(policies ...*policy.Policy) registration.Selection {
	return registration.Select(policy.NewSnapshot(policies), policytest.Exemptions(), false)
}

// repeated returns a text n times with commas between, each with its own number for %d.
func repeated(n int, format string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(items, ", ")
}

func each(n int, compile func(i int) *policy.Policy) []*policy.Policy {
	policies := make([]*policy.Policy, n)
	for i := range policies {
		policies[i] = compile(i)
	}
	return policies
}

// longest returns policies that take the condition past every bound at once.
func longest() []*policy.Policy {
	return slices.Concat(
		each(500, func(i int) *policy.Policy {
			return policytest.Compile(fmt.Sprintf("n%062d", i), "p", fmt.Sprintf("resourceRules: [{resources: [r%d], operations: [UPDATE]}]", i))
		}),
		each(21, func(i int) *policy.Policy {
			return policytest.Compile("", fmt.Sprint("p", i), fmt.Sprintf("subjects: [{kind: User, name: u%d}], resourceRules: [{resources: [r%[1]d]}]", i))
		}))
}

var _ = Describe("The API server", Ordered, ContinueOnFailure, func() {
	const everything = `resourceRules: [{resources: ["*/*"], operations: ["*"]}]`
	var compiler *admissiontest.Compiler
	BeforeAll(func() { compiler = admissiontest.NewCompiler() })
	sender := func(policies ...*policy.Policy) func(...writes.Change) bool {
		selection := selectFor(policies...)
		Expect(len(selection.Conditions[0].Expression)).To(BeNumerically("<", 95_000))
		hook := compiler.Compile(selection.Rules, selection.Conditions)
		return func(changes ...writes.Change) bool {
			GinkgoHelper()
			sent, err := hook.Gets(writes.New(changes...))
			Expect(err).NotTo(HaveOccurred())
			return sent
		}
	}

	// property draws policies and writes. Padding adds policies that match none of the writes.
	property := func(padding func(t *rapid.T, namespace string) string, check func(g Gomega, a admission.Assessment, sent bool, w *policy.Write)) {
		charged, chargedProtected := 0, 0
		storetest.Property(func(t *rapid.T) {
			var policies []*policy.Policy
			for i := range rapid.IntRange(1, 3).Draw(t, "policies") {
				p := policytest.Draw(t, fmt.Sprint("p", i))
				if padding == nil && p.Namespace != "" && slices.ContainsFunc(policies, func(other *policy.Policy) bool { return other.Namespace == p.Namespace }) {
					continue // several can pass the bound for a namespace
				}
				if policies = append(policies, p); padding != nil {
					policies = append(policies, policytest.Compile(p.Namespace, fmt.Sprint("padding", i), padding(t, p.Namespace)))
				}
			}
			table := policytest.DrawExemptions(t)
			snapshot, assessor := policy.NewSnapshot(policies), policytest.NewAssessor(table)
			selection := registration.Select(snapshot, table, false)
			hook, g := compiler.Compile(selection.Rules, selection.Conditions), NewWithT(t)
			protected := compiler.Compile(nil, nil)
			if s := selection.Protected; s != nil {
				protected = compiler.Compile(s.Rules, s.Conditions)
			}
			for range 100 {
				w := writes.Draw(t)
				assessment := assessor.Assess(snapshot, w)
				sent, err := hook.Gets(w)
				g.Expect(err).NotTo(HaveOccurred())
				sentAsProtected, err := protected.Gets(w)
				g.Expect(err).NotTo(HaveOccurred())
				// So no write goes to both entries, and none that is protected can fail closed.
				isProtected := table.Reason(w) != ""
				g.Expect(sent && isProtected || sentAsProtected && (!isProtected || table.Vital(w) != "" && !table.BanClause(true).Holds(w))).To(BeFalse(), "%+v", w)
				if isProtected {
					chargedProtected += len(assessment.Charges)
				}
				check(g, assessment, sent || sentAsProtected, w)
				charged += len(assessment.Charges)
			}
		})
		Expect(charged).To(BeNumerically(">", 200), "too few of the drawn writes met a policy")
		Expect(chargedProtected).To(BeNumerically(">", 10), "too few met one with includeProtected")
	}

	It("sends exactly the writes that a policy matches, each to one entry", Label("slow"), func() {
		property(nil, func(g Gomega, a admission.Assessment, sent bool, w *policy.Write) {
			g.Expect(sent).To(Equal(a.Skip == "" || a.Skip == admission.SkipFree), "%+v", w)
		})
	})

	It("sends every such write, and no exempt one, when the policies are too long to spell out", Label("slow"), func() {
		property(func(t *rapid.T, namespace string) string {
			n := map[bool]int{true: 1500, false: 400}[namespace == ""]
			return rapid.SampledFrom([]string{
				"resourceRules: [{resources: [r]}], excludeSubjects: [" + repeated(n, "{kind: User, name: user-%d}") + "]",
				"resourceRules: [{resources: [r]}], subjects: [" + repeated(n, "{kind: Group, name: group-%d}") + "]",
				"resourceRules: [{resources: [" + repeated(n, "resource-%d") + "]}]",
			}).Draw(t, "padding")
		}, func(g Gomega, a admission.Assessment, sent bool, w *policy.Write) {
			if a.Skip != admission.SkipUnmatched && (a.Skip != admission.SkipExempt || a.Vital != "") {
				g.Expect(sent).To(Equal(a.Skip != admission.SkipExempt), "%+v", w)
			}
		})
	})

	DescribeTable("with a storage guard, sends each write that it sees to one entry", Label("slow"), func(failsClosed bool) {
		onlyGuarded := 0
		storetest.Property(func(t *rapid.T) {
			table, g := policytest.DrawExemptions(t), NewWithT(t)
			snapshot := policy.NewSnapshot([]*policy.Policy{policytest.Draw(t, "p"), policytest.CompileGuard("")})
			s, assessor := registration.Select(snapshot, table, failsClosed), policytest.NewAssessor(table)
			limit, protected := compiler.Compile(s.Rules, s.Conditions), compiler.Compile(s.Protected.Rules, s.Protected.Conditions)
			for range 50 {
				w := writes.Draw(t)
				toLimit, err := limit.Gets(w)
				g.Expect(err).NotTo(HaveOccurred())
				toProtected, err := protected.Gets(w)
				g.Expect(err).NotTo(HaveOccurred())
				a := assessor.Assess(snapshot, w)
				forPolicy, forGuard := a.Skip == "" || a.Skip == admission.SkipFree, w.Operation != "CONNECT" && table.Guards(w, a.Exemption)
				g.Expect(toLimit && toProtected).To(BeFalse(), "%+v", w)
				if w.Operation != "CONNECT" || forPolicy {
					g.Expect(toLimit || toProtected).To(Equal(forPolicy || forGuard), "%+v", w)
				}
				if forGuard && !forPolicy {
					onlyGuarded++
					g.Expect(toLimit && (failsClosed || a.Exemption != "")).To(BeFalse(), "%+v could fail closed", w)
				}
			}
		})
		Expect(onlyGuarded).To(BeNumerically(">", 200))
	}, Entry("failing open", false), Entry("failing closed", true))

	It("sends only the banned accounts' writes, under 200 bans", func() {
		sends := sender(each(200, func(i int) *policy.Policy {
			return policytest.Compile("", fmt.Sprint("ban-", i), fmt.Sprintf("subjects: [{kind: ServiceAccount, namespace: team-a, name: runner-%d}], %s", i, everything))
		})...)
		Expect([]bool{sends(), sends(writes.By("dev"))}).To(Equal([]bool{true, false}))
	})

	Describe("with a ban", func() {
		sendsOwnKinds := func(table *exemption.Table, policies ...*policy.Policy) func(*policy.Write) bool {
			selection := registration.Select(policy.NewSnapshot(policies), table, false)
			Expect(len(selection.Protected.Conditions[0].Expression)).To(BeNumerically("<", 95_000))
			limit, protected := compiler.Compile(selection.Rules, selection.Conditions), compiler.Compile(selection.Protected.Rules, selection.Protected.Conditions)
			return func(w *policy.Write) bool {
				GinkgoHelper()
				Expect(limit.Gets(w)).To(BeFalse(), "that entry can fail closed")
				sent, err := protected.Gets(w)
				Expect(err).NotTo(HaveOccurred())
				return sent
			}
		}
		ban := func(name, subjects string) *policy.Policy {
			return policytest.Compile("", name, "limit: 0, subjects: ["+subjects+"], "+everything)
		}
		rewrite := writes.To("UPDATE", "sluice.dev", "ratelimitpolicies")

		It("sends the writes to Sluice's kinds that it limits, and no others but deletes, to the entry that fails open", Label("slow"), func() {
			charged := 0
			storetest.Property(func(t *rapid.T) {
				p, table := ban("p", rapid.SampledFrom([]string{`{kind: User, name: "*"}`, "{kind: Group, name: ops}", "{kind: User, name: dev}"}).Draw(t, "subject")), policytest.DrawExemptions(t)
				sends, assessor := sendsOwnKinds(table, p), policytest.NewAssessor(table)
				for range 20 {
					w := writes.Draw(t)
					writes.To(w.Operation, "sluice.dev", rapid.SampledFrom([]string{"ratelimitpolicies", "ratelimitpolicies/status", "clusterratelimitpolicies", "ratelimitgrants"}).Draw(t, "kind"))(w)
					charges := assessor.Assess(policy.NewSnapshot([]*policy.Policy{p}), w).Charges
					if sent := sends(w); w.Operation != "DELETE" {
						NewWithT(t).Expect(sent).To(Equal(len(charges) > 0), "%+v", w)
					}
					charged += len(charges)
				}
			})
			Expect(charged).To(BeNumerically(">", 20), "too few of the drawn writes met the ban")
		})

		It("sends them beside the longest condition, however many bans there are", func() {
			policies := append(each(21, func(i int) *policy.Policy {
				return policytest.Compile("", fmt.Sprint("p", i), fmt.Sprintf("includeProtected: true, subjects: [{kind: User, name: u%d}], resourceRules: [{resources: [r%[1]d]}]", i))
			}), each(500, func(i int) *policy.Policy {
				return policytest.Compile("", fmt.Sprint("n", i), fmt.Sprintf(
					"includeProtected: true, namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: n%062d}}, resourceRules: [{resources: [r%[1]d], operations: [UPDATE]}]", i))
			})...)
			for _, bans := range []int{1, 200, 2000} {
				sends := sendsOwnKinds(policytest.Exemptions(), append(each(bans, func(i int) *policy.Policy {
					return ban(fmt.Sprint("ban-", i), fmt.Sprintf("{kind: User, name: banned-user-%d}", i))
				}), policies...)...)
				Expect(sends(writes.New(rewrite, writes.By("banned-user-0")))).To(BeTrue())
			}
		})

		It("needs no second entry if the ban is on other resources", func() {
			Expect(selectFor(policytest.Compile("", "p", "limit: 0, subjects: [{kind: User, name: dev}], resourceRules: [{resources: [pods]}]")).Protected).To(BeNil())
		})
	})

	It("sends a write that only a label selector can rule out", func() {
		sends := sender(policytest.Compile("", "p", "namespaceSelector: {matchLabels: {tier: tenant}}, objectSelector: {matchLabels: {a: b}}"))
		Expect(sends(writes.In("made-just-now"))).To(BeTrue())
	})

	It("widens for one tenant's thousand policies in that tenant's namespace alone", func() {
		sends := sender(append(each(1000, func(i int) *policy.Policy {
			return policytest.Compile("greedy", fmt.Sprint("p", i), fmt.Sprintf(`resourceRules: [{resources: [r%d], operations: ["*"]}]`, i))
		}),
			policytest.Compile("", "jobs", "resourceRules: [{resources: [jobs]}]"),
			policytest.Compile("team-a", "p", "subjects: [{kind: User, name: dev}]"))...)
		Expect([]bool{sends(writes.In("greedy")), sends(writes.By("dev")), sends(writes.To("CREATE", "batch", "jobs"))}).To(HaveEach(BeTrue()))
		Expect([]bool{sends(), sends(writes.In("team-b")), sends(writes.In(""))}).To(HaveEach(BeFalse()))
	})

	It("keeps a tenant's wildcard out of a neighbour whose rules are too long to spell out", func() {
		sends := sender(policytest.Compile("greedy", "p", everything),
			policytest.Compile("team-a", "p", "resourceRules: ["+repeated(16, "{apiGroups: [g%[1]d], resources: [r%[1]d]}")+"]"))
		Expect([]bool{sends(writes.To("CREATE", "g3", "r3")), sends(writes.To("UPDATE", "", "configmaps"))}).To(Equal([]bool{true, false}))
	})

	It("keeps a tenant's wildcard to that tenant, beside 5,000 namespaces with one policy", func() {
		sends := sender(append(each(5000, func(i int) *policy.Policy {
			return policytest.Compile(fmt.Sprint("team-", i), "p", "resourceRules: [{resources: [pods]}]")
		}), policytest.Compile("greedy", "p", everything))...)
		secret := writes.To("CREATE", "", "secrets")
		Expect([]bool{sends(writes.In("team-4999")), sends(writes.In("greedy"), secret), sends(writes.In("team-1"), secret)}).To(Equal([]bool{true, true, false}))
	})

	It("can compile the longest condition", func() {
		sends := sender(longest()...)
		for _, i := range []int{0, 499} {
			Expect(sends(writes.In(fmt.Sprintf("n%062d", i)), writes.To("UPDATE", "", fmt.Sprint("r", i)))).To(BeTrue())
		}
		Expect(sends(writes.To("UPDATE", "", "r0"))).To(BeFalse())
	})

	It("can evaluate the longest list of groups for a user who is in 500", func() {
		groups := strings.Split(repeated(500, "00000000-0000-0000-0000-%012d"), ", ")
		for _, n := range []int{10, 100, 130, 140, 1000} {
			sends := sender(policytest.Compile("", "p", "subjects: ["+repeated(n, `{kind: Group, name: "a.%d.*"}`)+"]"))
			Expect(sends(writes.By("dev", append(groups, "a.1.b")...))).To(BeTrue())
		}
	})
})

// BenchmarkCondition measures what the API server's evaluator takes for a write
// that the rules let through.
func BenchmarkCondition(b *testing.B) {
	RegisterTestingT(b)
	compiler := admissiontest.NewCompiler()
	one := []*policy.Policy{policytest.Compile("", "p", "")}
	for _, c := range []struct {
		name       string
		conditions []admissionv1.MatchCondition
	}{
		{"true", []admissionv1.MatchCondition{{Name: "true", Expression: "true"}}},
		{"one policy", selectFor(one...).Conditions},
		{"longest", selectFor(longest()...).Conditions},
	} {
		b.Run("compile/"+c.name, func(b *testing.B) {
			for b.Loop() {
				compiler.Compile(nil, c.conditions)
			}
			b.ReportMetric(float64(len(c.conditions[0].Expression)), "characters")
		})
		b.Run("evaluate/"+c.name, func(b *testing.B) {
			for hook, w := compiler.Compile(nil, c.conditions), writes.New(); b.Loop(); {
				if _, err := hook.ConditionsHold(w); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
