package controllers

import (
	"errors"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/exemption"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/policy/diagnosis"
	"sluice.dev/sluice/internal/server/readiness"
	"sluice.dev/sluice/internal/testkit/policytest"
)

type fakeDiscovery struct {
	lists []*metav1.APIResourceList
	err   error
}

func (d *fakeDiscovery) ServerGroupsAndResources() ([]*metav1.APIGroup, []*metav1.APIResourceList, error) {
	return nil, d.lists, d.err
}

var _ = Describe("The checker", func() {
	const widgets = "resourceRules: [{resources: [widgets]}]"
	var (
		served     *fakeDiscovery
		clock      *clocktesting.FakeClock
		c          *checker
		changed    []string
		exemptions *exemption.Table
	)
	// check returns the reason for the last of the policies.
	check := func(problem *problem, policies ...*policy.Policy) string {
		last := policies[len(policies)-1]
		c.state.outcome.Store(&outcome{policies: snapshotOf(policies...), exemptions: exemptions, problem: problem, filters: &diagnosis.Filters{}})
		run(c, client.ObjectKey{})
		entry, _ := c.board.Get(last.UID)
		return entry.Reason
	}
	installWidgets := func() {
		served.lists = append(served.lists, &metav1.APIResourceList{
			GroupVersion: "example.com/v1", APIResources: []metav1.APIResource{{Name: "widgets", Namespaced: true, Verbs: []string{"create"}}},
		})
	}
	BeforeEach(func() {
		served, clock, changed = &fakeDiscovery{lists: policytest.Resources()}, policytest.NewClock(), nil
		exemptions = policytest.Exemptions()
		c = &checker{
			state: &State{}, discovery: served, namespaceLabels: policy.BareNamespace,
			board: &readiness.Board{}, clock: clock, changed: func(p *policy.Policy) { changed = append(changed, p.Name) },
		}
	})

	DescribeTable("finds", func(spec string, registered *problem, reason string) {
		Expect(check(registered, policytest.Compile("a", "p", spec))).To(Equal(reason))
		Expect(changed).To(HaveExactElements("p"))
	},
		Entry("a policy that works", "", nil, v1alpha1.ReasonActive),
		Entry("an unknown resource", widgets, nil, v1alpha1.ReasonUnknownResource),
		Entry("an unknown field", "colour: red", nil, v1alpha1.ReasonInvalid),
		Entry("the registrar's problem first", widgets, unreachable("down"), v1alpha1.ReasonWebhookUnreachable),
	)

	It("sees a new CRD within 10s, and nudges only the policy that it changes", func() {
		sound, waiting := policytest.Compile("a", "sound", ""), policytest.Compile("a", "waiting", widgets)
		check(nil, sound, waiting)
		installWidgets()
		changed = nil
		clock.Step(catalogMaxAge)
		Expect(check(nil, sound, waiting)).To(Equal(v1alpha1.ReasonUnknownResource))
		clock.Step(1)
		Expect(check(nil, sound, waiting)).To(Equal(v1alpha1.ReasonActive))
		Expect(changed).To(HaveExactElements("waiting"))
	})

	It("looks again at a policy whose namespace becomes protected", func() {
		p := policytest.Compile("calico-system", "p", "")
		Expect(check(nil, p)).To(Equal(v1alpha1.ReasonActive))
		exemptions = exemption.NewTable(exemption.Protection{}, []string{"crd.projectcalico.org"})
		Expect(check(nil, p)).To(Equal(v1alpha1.ReasonNeverMatches))
	})

	It("takes a fresher catalog for a new policy", func() {
		check(nil, policytest.Compile("a", "p", ""))
		installWidgets()
		clock.Step(catalogMaxAgeForNewPolicy + 1)
		Expect(check(nil, policytest.Compile("a", "new", widgets))).To(Equal(v1alpha1.ReasonActive))
	})

	It("claims nothing while discovery fails, and tries again", func() {
		served.err = errors.New("refused")
		Expect(check(nil, policytest.Compile("a", "p", ""))).To(BeEmpty())
		Expect(run(c, client.ObjectKey{})).To(BeNumerically(">", 0))
	})

	It("takes new words of the API server's for the same outage", func() {
		p := policytest.Compile("a", "p", "")
		check(unreachable("down"+quoteMark+"port 1"), p)
		check(unreachable("down"+quoteMark+"port 2"), p)
		Expect(changed).To(HaveLen(1))
	})
})
