package controllers

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/apiservers"
	"sluice.dev/sluice/internal/exemption"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/registration"
	"sluice.dev/sluice/internal/registration/webhookpath"
	"sluice.dev/sluice/internal/server/faults"
	"sluice.dev/sluice/internal/testkit/policytest"
)

var _ = Describe("The registrar", func() {
	var (
		api   client.Client
		clock *clocktesting.FakeClock
		r     *registrar

		// answer is an API server's to the probe, given the echo of a sound call.
		answer func(address string, echo webhookpath.Echo) reply
		roster *apiservers.Roster
		full   bool // whether etcd is
	)
	warnWith := func(_ string, echo webhookpath.Echo) reply { return reply{text: echo.String()} }
	uncalled := reply{`failed calling webhook "probe.sluice.dev": Post "/probe/secret/1": timeout`, true}
	config := func() *admissionv1.ValidatingWebhookConfiguration {
		var config admissionv1.ValidatingWebhookConfiguration
		Expect(api.Get(context.Background(), client.ObjectKey{Name: "sluice"}, &config)).To(Succeed())
		return &config
	}
	register := func() *outcome {
		run(r, client.ObjectKey{})
		return r.state.outcome.Load()
	}
	BeforeEach(func() {
		installed := &admissionv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "sluice"}}
		for _, name := range []string{registration.LimitWebhook, registration.ProbeWebhook} {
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
		send := func(_ context.Context, server apiservers.Server, _, _ string) reply {
			digest, _ := r.paths.Resolve(*config().Webhooks[1].ClientConfig.Service.Path)
			return answer(server.Address, webhookpath.Echo{Registration: digest, Policies: r.state.Policies().Digest(), Replica: r.paths.Replica()})
		}
		clock, answer, full = policytest.NewClock(), warnWith, false
		roster = &apiservers.Roster{Servers: []apiservers.Server{{Address: "a:443"}}, Listed: 1}
		exemptions := policytest.Exemptions()
		r = &registrar{
			client: api, state: &State{}, namespace: "sluice-system", configuration: "sluice", exemptions: func() *exemption.Table { return exemptions },
			paths: webhookpath.NewTable(clock), draining: func() bool { return false }, clock: clock, published: func() {},
			roster: func(context.Context) *apiservers.Roster { return roster }, send: send, lacks: faults.NewLacks(logr.Discard()), answered: func(webhookpath.Echo) {},
		}
		r.state.policies.Store(snapshotOf(policytest.Compile("a", "p", "resourceRules: [{resources: [pods]}]")))
	})

	It("registers the policies, and then writes nothing", func() {
		Expect(r.state.Loaded()).To(BeFalse())
		Expect(register().reason()).To(Equal(v1alpha1.ReasonActive))
		Expect([]bool{r.state.Loaded(), r.state.Reachable()}).To(HaveEach(BeTrue()))
		registered := config()
		Expect(registered.Webhooks[0].Rules).To(HaveExactElements(HaveField("Resources", []string{"pods"})))
		Expect(run(r, client.ObjectKey{})).To(Equal(probeInterval))
		Expect(config()).To(Equal(registered))
	})

	DescribeTable("reports a failed probe once its patience ends", func(failure reply, message string) {
		answer = func(string, webhookpath.Echo) reply { return failure }
		Expect(register()).To(BeNil())
		clock.Step(patience - 1)
		Expect(register()).To(BeNil())
		clock.Step(1)
		Expect(register().problem).To(And(HaveField("Reason", v1alpha1.ReasonWebhookUnreachable), HaveField("Message", MatchRegexp(message))))
		Expect(r.state.Reachable()).To(BeFalse())

		answer = warnWith
		Expect(register().reason()).To(Equal(v1alpha1.ReasonActive))
	},
		Entry("that no webhook saw", reply{}, "did not call probe.sluice.dev"),
		Entry("that did not get through", uncalled, `firewall.*"/probe/\.\.\.": timeout`),
		Entry("that something else refused", reply{"forbidden", true}, "cannot tell.*forbidden"),
	)

	DescribeTable("calls no snapshot registered while", func(change func(*webhookpath.Echo)) {
		answer = func(address string, echo webhookpath.Echo) reply {
			change(&echo)
			return warnWith(address, echo)
		}
		Expect(register()).To(BeNil())
		clock.Step(patience)
		Expect(register()).To(BeNil())
	},
		Entry("the API server has an older registration", func(e *webhookpath.Echo) { e.Registration = "older" }),
		Entry("the replica that answers has other policies", func(e *webhookpath.Echo) { e.Replica, e.Policies = "other", "older" }),
	)

	It("takes the echo in the denial of an older replica", func() {
		answer = func(_ string, echo webhookpath.Echo) reply {
			return reply{"denied the request: " + strings.TrimSuffix(echo.String(), " counting "), true}
		}
		Expect(register().reason()).To(Equal(v1alpha1.ReasonActive))
	})

	DescribeTable("with a second API server", func(second reply, want OmegaMatcher) {
		roster = &apiservers.Roster{Servers: []apiservers.Server{{Address: "a:443"}, {Address: "b:443"}}, Listed: 2}
		answer = func(address string, echo webhookpath.Echo) reply {
			if address == "b:443" {
				return second
			}
			return warnWith(address, echo)
		}
		for range 3 {
			register()
			clock.Step(loadTimeout + 1)
		}
		o := r.state.outcome.Load()
		Expect(fmt.Sprint(o.problem, o.caveat)).To(want)
	},
		Entry("names one that cannot call Sluice", uncalled, HavePrefix("The API server at b:443 cannot call")),
		Entry("names one that is stuck on an old registration", warnWith("", webhookpath.Echo{Registration: "old", Policies: "-", Replica: "-"}),
			HavePrefix("The API server at b:443 has not loaded")),
		Entry("says that it could not check one that is down", reply{"connection refused", true}, Equal("<nil>1 of 2 API servers")),
	)

	It("does not take the probe as proof of a limiting entry on another port", func(ctx context.Context) {
		register()
		changed := config()
		changed.Webhooks[0].ClientConfig.Service.Port = new(int32(444))
		Expect(api.Update(ctx, changed)).To(Succeed())
		for range 2 {
			clock.Step(patience)
			register()
		}
		Expect(register().problem).To(HaveField("Message", ContainSubstring("limit.sluice.dev calls Service /sluice on port 444")))
	})

	It("serves what is registered after a restart, while etcd takes no change", func() {
		register()
		full, r.state, r.paths = true, &State{}, webhookpath.NewTable(clock)
		r.state.policies.Store(snapshotOf(policytest.Compile("a", "p", "resourceRules: [{resources: [secrets]}]")))
		clock.Step(rewriteInterval)
		register()
		_, open := r.paths.Resolve(*config().Webhooks[0].ClientConfig.Service.Path)
		Expect([]bool{open, r.state.Loaded()}).To(HaveEach(BeTrue()))
	})

	It("repairs another's change after a delay", func(ctx context.Context) {
		register()
		stripped := config()
		stripped.Webhooks[0].Rules = nil
		Expect(api.Update(ctx, stripped)).To(Succeed())
		register()
		Expect(config().Webhooks[0].Rules).To(BeEmpty())
		clock.Step(rewriteInterval)
		register()
		Expect(config().Webhooks[0].Rules).To(HaveLen(1))
	})

	It("rewrites once a second while a tenant edits in a loop, and confirms each rewrite", func() {
		versions, confirmed := sets.New[string](), sets.New[*policy.Snapshot]()
		for i := range 30 {
			r.state.policies.Store(snapshotOf(policytest.Compile("a", "p", fmt.Sprintf("resourceRules: [{resources: [r%d]}]", i))))
			if i%10 == 0 { // the API server has yet to load what was just written
				answer = func(string, webhookpath.Echo) reply {
					return warnWith("", webhookpath.Echo{Registration: "older", Policies: "-", Replica: "-"})
				}
				register()
				answer = warnWith
			} else {
				registered := register().policies
				confirmed.Insert(registered)
				Expect(config().Webhooks[0].Rules[0].Resources).To(Equal(registered.Policies()[0].Rules[0].Resources))
			}
			versions.Insert(config().ResourceVersion)
			clock.Step(100 * time.Millisecond)
		}
		Expect([]int{versions.Len(), confirmed.Len()}).To(Equal([]int{3, 3}))

		By("registering the last edit too")
		Expect(register().policies).To(BeIdenticalTo(r.state.Policies()))
	})

	It("reports that the configuration is gone, and does not make it again", func(ctx context.Context) {
		gone := config()
		Expect(api.Delete(ctx, gone)).To(Succeed())
		register()
		clock.Step(patience)
		Expect(register().reason()).To(Equal(v1alpha1.ReasonWebhookMissing))
		Expect(r.state.Loaded()).To(BeTrue())
		Expect(api.Get(ctx, client.ObjectKeyFromObject(gone), gone)).To(MatchError(apierrors.IsNotFound, "not found"))
	})

	It("leaves the registration to its successors while it drains", func() {
		r.draining = func() bool { return true }
		Expect(register()).To(BeNil())
		Expect(config().Webhooks[0].Rules).To(BeEmpty())
	})
})
