package controllers

import (
	"context"
	"errors"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	clocktesting "k8s.io/utils/clock/testing"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/apiservers"
	"sluice.dev/sluice/internal/health"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/policy/diagnosis"
	"sluice.dev/sluice/internal/registration"
	"sluice.dev/sluice/internal/registration/webhookpath"
	"sluice.dev/sluice/internal/testkit/policytest"
	"sluice.dev/sluice/internal/timing"
)

var _ = Describe("The registrar", func() {
	var (
		api   client.Client
		rig   *rig
		clock *clocktesting.FakeClock
		r     *registrar

		// answer is an API server's to the probe, given the registration that it has loaded.
		answer func(address, digest string) reply
		full   bool // whether etcd is
	)
	intervals := timing.Default()
	warnWith := func(_, digest string) reply { return reply{text: webhookpath.ProbeAnswer(digest)} }
	uncalled := reply{`failed calling webhook "probe.sluice.dev": Post "/probe/secret/1": timeout`, true}
	config := func() *admissionv1.ValidatingWebhookConfiguration {
		var config admissionv1.ValidatingWebhookConfiguration
		Expect(api.Get(context.Background(), client.ObjectKey{Name: "sluice"}, &config)).To(Succeed())
		return &config
	}
	// register returns the policies that are confirmed, if any are.
	register := func() *policy.Snapshot {
		run(r, client.ObjectKey{})
		return ptr.Deref(r.State.registered.Load(), registered{}).policies
	}
	// persist registers until a failure would be reported.
	persist := func() diagnosis.Finding {
		for range 4 {
			register()
			clock.Step(loadTimeout + 1)
		}
		return rig.ready()
	}
	start := func(resource string) {
		rig = newRig(api)
		clock = rig.clock
		r = &registrar{Options: rig.Options, published: func() {}, send: func(_ context.Context, server apiservers.Server, _, _ string) reply {
			digest, _ := r.Router.Resolve(*config().Webhooks[1].ClientConfig.Service.Path)
			return answer(server.Address, digest)
		}}
		rig.load(policytest.Compile("a", "p", "resourceRules: [{resources: ["+resource+"]}]"))
	}
	BeforeEach(func() {
		installed := &admissionv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "sluice"}}
		for _, name := range []string{registration.LimitWebhook, registration.ProbeWebhook, registration.QuestionWebhook} {
			installed.Webhooks = append(installed.Webhooks, admissionv1.ValidatingWebhook{
				Name: name, ClientConfig: admissionv1.WebhookClientConfig{Service: &admissionv1.ServiceReference{Name: "sluice"}},
			})
		}
		api = newFakeClient(interceptor.Funcs{
			Patch: func(ctx context.Context, c client.WithWatch, object client.Object, patch client.Patch, options ...client.PatchOption) error {
				if full {
					return errors.New("etcdserver: mvcc: database space exceeded")
				}
				return c.Patch(ctx, object, patch, options...)
			},
		}, installed)
		answer, full = warnWith, false
		start("pods")
	})

	It("registers the policies, and then writes nothing", func() {
		Expect(r.State.Loaded()).To(BeFalse())
		Expect(register()).To(BeIdenticalTo(r.State.Policies()))
		Expect([]bool{r.State.Loaded(), r.Replicas.View().Reachable()}).To(HaveEach(BeTrue()))
		registered := config()
		Expect(registered.Webhooks[0].Rules).To(HaveExactElements(HaveField("Resources", []string{"pods"})))
		Expect(run(r, client.ObjectKey{})).To(Equal(intervals.Probe))
		Expect(config()).To(Equal(registered))
		Expect(r.Replicas.View().Faults()).To(BeEmpty())
	})

	DescribeTable("reports a failed probe once its patience ends", func(failure reply, message string) {
		answer = func(string, string) reply { return failure }
		Expect(register()).To(BeNil())
		clock.Step(intervals.Patience - 1)
		Expect(register()).To(BeNil())
		Expect(rig.ready()).To(Equal(active()))
		clock.Step(1)
		Expect(register()).To(BeNil())
		Expect(rig.ready()).To(And(HaveField("Reason", v1alpha1.ReasonWebhookUnreachable), HaveField("Message", MatchRegexp(message))))
		Expect(r.Replicas.View().Reachable()).To(BeFalse())

		answer = warnWith
		Expect(register()).NotTo(BeNil())
		Expect(rig.ready()).To(Equal(active()))
	},
		Entry("that no webhook saw", reply{}, "did not call probe.sluice.dev"),
		Entry("that did not get through", uncalled, `firewall.*"/probe/\.\.\.": timeout`),
		Entry("that something else refused", reply{"forbidden", true}, "cannot tell.*forbidden"),
	)

	It("keeps the API server's first words for one outage", func() {
		for _, port := range []string{"port 1", "port 2"} {
			answer = func(string, string) reply { return reply{uncalled.text + port, true} }
			Expect(persist().Message).To(HaveSuffix("port 1"))
		}
	})

	It("calls no snapshot registered while the API server has an older registration", func() {
		answer = func(string, string) reply { return warnWith("", "older") }
		Expect(register()).To(BeNil())
		clock.Step(intervals.Patience)
		Expect(register()).To(BeNil())
	})

	DescribeTable("with a second API server", func(second reply, message string) {
		rig.servers.roster = apiservers.Roster{Servers: []apiservers.Server{{Address: "a:443"}, {Address: "b:443"}}, Total: 2}
		answer = func(address, digest string) reply {
			if address == "b:443" {
				return second
			}
			return warnWith(address, digest)
		}
		Expect(persist().Message).To(MatchRegexp(message))
	},
		Entry("names one that cannot call Sluice", uncalled, "^The API server at b:443 cannot call"),
		Entry("names one that is stuck on an old registration", warnWith("", "old"), "^The API server at b:443 has not loaded"),
		Entry("says that it could not check one that is down", reply{"connection refused", true}, "^Counted.* 1 of 2 API servers"),
	)

	It("does not take the probe as proof of a limiting entry on another port", func(ctx context.Context) {
		register()
		changed := config()
		changed.Webhooks[0].ClientConfig.Service.Port = new(int32(444))
		Expect(api.Update(ctx, changed)).To(Succeed())
		Expect(persist().Message).To(ContainSubstring("limit.sluice.dev calls Service /sluice on port 444"))
	})

	It("serves what is registered after a restart, while etcd takes no change", func() {
		register()
		full = true
		start("secrets")
		register()
		_, open := r.Router.Resolve(*config().Webhooks[0].ClientConfig.Service.Path)
		Expect([]bool{open, r.State.Loaded()}).To(HaveEach(BeTrue()))
	})

	DescribeTable("repairs another's change after a delay, and reports that writes may have passed", func(ctx context.Context, change func(*admissionv1.ValidatingWebhook)) {
		register()
		stripped := config()
		change(&stripped.Webhooks[0])
		Expect(api.Update(ctx, stripped)).To(Succeed())
		register()
		Expect(config().Webhooks[0].Rules).To(BeEmpty())
		clock.Step(intervals.Rewrite)
		register()
		Expect(config().Webhooks[0].Rules).To(HaveLen(1))
		Expect(r.Replicas.View().Faults()).To(HaveExactElements(And(HaveField("Cause", health.Unregistered), HaveField("Ongoing", false))))
	},
		Entry("that removes the rules", func(hook *admissionv1.ValidatingWebhook) { hook.Rules = nil }),
		Entry("that replaces the entry", func(hook *admissionv1.ValidatingWebhook) { hook.Rules, hook.ClientConfig.Service.Path = nil, nil }),
	)

	It("reports that an older copy of the configuration was put back", func(ctx context.Context) {
		register()
		saved := config()
		clock.Step(intervals.Rollout)
		rig.load(policytest.Compile("a", "p", "resourceRules: [{resources: [secrets]}]"))
		register()
		Expect(r.Replicas.View().Faults()).To(BeEmpty())
		saved.ResourceVersion = config().ResourceVersion
		Expect(api.Update(ctx, saved)).To(Succeed())
		persist()
		Expect(r.Replicas.View().Faults()).To(HaveExactElements(HaveField("Cause", health.Unregistered)))
	})

	It("cannot vouch for the count while another manager's selector leaves out writes", func(ctx context.Context) {
		register()
		narrowed := config()
		narrowed.Webhooks[0].ObjectSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"a": "b"}}
		Expect(api.Update(ctx, narrowed)).To(Succeed())
		register()
		Expect(r.Replicas.View().Faults()).To(HaveExactElements(HaveField("Cause", health.WritesFiltered)))
	})

	It("names a stale API server after a restart that had nothing to change", func() {
		register()
		start("pods")
		answer = func(string, string) reply { return warnWith("", "older") }
		Expect(persist().Message).To(HavePrefix("The API server has not loaded"))
	})

	It("takes another replica's change for no fault", func() {
		register()
		first, firstClock := r, clock
		start("secrets")
		register()
		r = first
		firstClock.Step(intervals.Rewrite)
		register()
		Expect(r.Replicas.View().Faults()).To(BeEmpty())
	})

	It("rewrites once a second while a tenant edits in a loop, and confirms each rewrite", func() {
		versions, confirmed := sets.New[string](), sets.New[*policy.Snapshot]()
		for i := range 30 {
			rig.load(policytest.Compile("a", "p", fmt.Sprintf("resourceRules: [{resources: [r%d]}]", i)))
			if i%10 == 0 { // the API server has yet to load what was just written
				answer = func(string, string) reply { return warnWith("", "older") }
				register()
				answer = warnWith
			} else {
				registered := register()
				confirmed.Insert(registered)
				Expect(config().Webhooks[0].Rules[0].Resources).To(Equal(registered.Policies()[0].Rules[0].Resources))
			}
			versions.Insert(config().ResourceVersion)
			clock.Step(100 * time.Millisecond)
		}
		Expect([]int{versions.Len(), confirmed.Len()}).To(Equal([]int{3, 3}))

		By("registering the last edit too")
		Expect(register()).To(BeIdenticalTo(r.State.Policies()))
	})

	It("reports that the configuration is gone, and does not make it again", func(ctx context.Context) {
		gone := config()
		Expect(api.Delete(ctx, gone)).To(Succeed())
		Expect(persist().Reason).To(Equal(v1alpha1.ReasonWebhookMissing))
		Expect(r.State.Loaded()).To(BeTrue())
		Expect(api.Get(ctx, client.ObjectKeyFromObject(gone), gone)).To(MatchError(apierrors.IsNotFound, "not found"))
	})

	It("leaves the registration to its successors while it drains", func() {
		r.Draining = func() bool { return true }
		Expect(register()).To(BeNil())
		Expect(config().Webhooks[0].Rules).To(BeEmpty())
	})
})
