package controllers

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/exemption"
	"sluice.dev/sluice/internal/health"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/policy/diagnosis"
	"sluice.dev/sluice/internal/testkit/policytest"
)

var _ = Describe("The checker", func() {
	const widgets = "resourceRules: [{resources: [widgets]}]"
	var (
		r       *rig
		c       *checker
		changed []string
	)
	recheck := func(p *policy.Policy) string {
		run(c, client.ObjectKey{})
		return r.State.Ready(p).Reason
	}
	// check returns the reason for the last of the policies.
	check := func(failure health.ProbeFailure, policies ...*policy.Policy) string {
		last := policies[len(policies)-1]
		r.load(policies...)
		r.State.registered.Store(&registered{policies: r.State.Policies(), filters: &diagnosis.Filters{}})
		r.Replicas.Update(func(own *health.Record) { own.Probe = &health.Probe{Failure: failure} })
		return recheck(last)
	}
	BeforeEach(func() {
		r, changed = newRig(nil), nil
		c = &checker{Options: r.Options, changed: func(p *policy.Policy, _ bool) { changed = append(changed, p.Name) }}
	})

	DescribeTable("finds", func(spec string, failure health.ProbeFailure, reason string) {
		Expect(check(failure, policytest.Compile("a", "p", spec))).To(Equal(reason))
		Expect(changed).To(HaveExactElements("p"))
	},
		Entry("a policy that works", "", health.ProbeFailure(""), v1alpha1.ReasonActive),
		Entry("an unknown resource", widgets, health.ProbeFailure(""), v1alpha1.ReasonUnknownResource),
		Entry("an unknown field", "colour: red", health.ProbeFailure(""), v1alpha1.ReasonInvalid),
		Entry("the registrar's problem first", widgets, health.CallFailed, v1alpha1.ReasonWebhookUnreachable),
	)

	It("sees a new CRD, and tells of only the policy that it changes", func() {
		sound, waiting := policytest.Compile("a", "sound", ""), policytest.Compile("a", "waiting", widgets)
		check("", sound, waiting)
		changed = nil
		Expect(recheck(waiting)).To(Equal(v1alpha1.ReasonUnknownResource))
		r.servers.serve(&metav1.APIResourceList{
			GroupVersion: "example.com/v1", APIResources: []metav1.APIResource{{Name: "widgets", Namespaced: true, Verbs: []string{"create"}}},
		})
		Expect(recheck(waiting)).To(Equal(v1alpha1.ReasonActive))
		Expect(changed).To(HaveExactElements("waiting"))
	})

	It("tells of only the policy that a fault touches", func() {
		failing := policytest.Compile("a", "failing", "")
		check("", failing, policytest.Compile("a", "sound", ""))
		changed = nil
		r.Replicas.Report(health.Fault{Cause: health.CheckpointFull, Policies: []types.UID{failing.UID}})
		recheck(failing)
		Expect(changed).To(HaveExactElements("failing"))
	})

	It("looks again at a policy whose namespace becomes protected", func() {
		p := policytest.Compile("calico-system", "p", "")
		Expect(check("", p)).To(Equal(v1alpha1.ReasonActive))
		r.State.compiled.Store(&compiled{policies: r.State.Policies(), exemptions: exemption.NewTable(exemption.Protection{}, []string{"crd.projectcalico.org"})})
		Expect(recheck(p)).To(Equal(v1alpha1.ReasonNeverMatches))
	})

	It("takes a fresher catalog for a new policy", func() {
		p := policytest.Compile("a", "p", "")
		check("", p)
		Expect(r.servers.maxAge).To(Equal(r.Intervals.Tick))
		recheck(p)
		Expect(r.servers.maxAge).To(Equal(r.Intervals.Resources))
	})

	It("claims nothing of a policy that is not registered yet", func() {
		old, added := policytest.Compile("a", "old", ""), policytest.Compile("a", "new", "")
		check("", old)
		r.load(old, added)
		Expect([]string{recheck(old), recheck(added)}).To(Equal([]string{v1alpha1.ReasonActive, ""}))
	})

	It("claims nothing while discovery fails, and tries again", func() {
		r.servers.catalog = nil
		Expect(check("", policytest.Compile("a", "p", ""))).To(BeEmpty())
		Expect(run(c, client.ObjectKey{})).To(Equal(r.Intervals.Tick))
	})
})
