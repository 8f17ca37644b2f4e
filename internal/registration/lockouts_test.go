package registration_test

import (
	"fmt"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	"pgregory.net/rapid"

	"sluice.dev/sluice/internal/admission"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/registration"
	"sluice.dev/sluice/internal/registration/webhookpath"
	"sluice.dev/sluice/internal/testkit/admissiontest"
	"sluice.dev/sluice/internal/testkit/policytest"
	"sluice.dev/sluice/internal/testkit/storetest"
	"sluice.dev/sluice/internal/testkit/writes"
)

// lockedOut is a replica with some policies, and the lockouts that must hold while it is down.
type lockedOut struct {
	*admission.Decider
	policies *policy.Snapshot
	held     []registration.Held
}

func newLockedOut(specs ...string) *lockedOut {
	var policies []*policy.Policy
	for i, spec := range specs {
		policies = append(policies, policytest.Compile("", fmt.Sprint("p", i), "lockout: UntilReset, "+spec))
		Expect(policies[i].Err).NotTo(HaveOccurred())
	}
	return &lockedOut{Decider: policytest.NewDecider(policytest.NewClock()), policies: policy.NewSnapshot(policies)}
}

// lock locks out each budget that would pay for a write.
func (l *lockedOut) lock(w *policy.Write) {
	w.At = l.Clock.Now()
	for _, c := range l.Assess(l.policies, w).Charges {
		if lockout, _ := l.Lockouts.Begin(&c.Match, c.Policy.View(w)); lockout != nil {
			l.held = append(l.held, registration.Held{Policy: c.Policy, Lockout: lockout})
		}
	}
}

// entry returns the webhook entry that fails closed, or nil.
func (l *lockedOut) entry() *admissionv1.ValidatingWebhook {
	config := &admissionv1.ValidatingWebhookConfiguration{}
	for _, name := range []string{registration.LimitWebhook, registration.ProbeWebhook, registration.QuestionWebhook} {
		config.Webhooks = append(config.Webhooks, admissionv1.ValidatingWebhook{Name: name, ClientConfig: admissionv1.WebhookClientConfig{Service: &admissionv1.ServiceReference{}}})
	}
	wanted := registration.Registration{Token: "secret", Selection: registration.Select(l.policies, l.Exemptions(), false)}
	wanted.Lockouts, _ = registration.LockoutCondition(l.held, l.Exemptions())
	wanted.ApplyTo(config)
	return registration.Entry(config, registration.LockoutWebhook)
}

var _ = Describe("The entry that fails closed", Ordered, ContinueOnFailure, func() {
	const (
		losses  = "unit: Losses, includeProtected: true, "
		deletes = `resourceRules: [{resources: ["*"], operations: [DELETE]}], `
	)
	var compiler *admissiontest.Compiler
	BeforeAll(func() { compiler = admissiontest.NewCompiler() })
	taker := func(l *lockedOut) func(*policy.Write) (bool, error) {
		hook := l.entry()
		if hook == nil {
			return func(*policy.Write) (bool, error) { return false, nil }
		}
		return compiler.Compile(hook.Rules, hook.MatchConditions).Gets
	}
	claim := writes.Deleting("persistentvolumeclaims", "a", "")

	It("is there only with a lockout, and has a path of its own", func() {
		l := newLockedOut(losses + "per: [User]")
		Expect(l.entry()).To(BeNil())
		l.lock(writes.New(claim))
		hook := l.entry()
		Expect(hook.FailurePolicy).To(HaveValue(Equal(admissionv1.Fail)))

		router := webhookpath.NewRouter(l.Clock)
		router.Open("secret")
		path := *hook.ClientConfig.Service.Path
		_, charges := router.Resolve(path)
		Expect([]bool{router.IsLockout(path), charges, strings.Contains(path, "secret")}).To(Equal([]bool{true, false, false}))
	})

	DescribeTable("is for a policy that", func(spec string, want bool) {
		Expect(registration.MustHold(policytest.Compile("", "p", spec))).To(Equal(want))
	},
		Entry("locks out deletes until a reset", deletes+"lockout: UntilReset", true),
		Entry("but not for a time", losses+"lockout: 1h", false),
		Entry("or only warns", losses+"lockout: UntilReset, mode: Warn", false),
		Entry("or counts creates", "lockout: UntilReset", false),
	)

	// The objects have every shape that a price depends on, and some that the API server stores although they are strange.
	drawDelete := func(t *rapid.T, users *rapid.Generator[string]) *policy.Write {
		pick := func(label string, choices ...string) string { return rapid.SampledFrom(choices).Draw(t, label) }
		resource := pick("resource", "persistentvolumeclaims", "secrets", "deployments.apps", "widgets.example.com", "namespaces", "nodes", "jobs.batch", "pods",
			"customresourcedefinitions.apiextensions.k8s.io", "namespaces.example.com", "backups.example.com")
		status := pick("status", "", "", "status: {conditions: [{type: Ready, status: 'True'}]}", "status: {conditions: [{type: Failed, status: 'True'}, {}]}", "status: {}")
		if strings.HasSuffix(resource, "example.com") {
			status = pick("custom status", "", "status: {phase: Failed}", "status: {phase: Running}", "status: {state: Succeeded}", "status: {finishedAt: x}",
				"status: Failed", "status: null", "status: [1]", "status: {phase: {a: b}, conditions: 7}", "status: {completionTime: 7, phase: null}", "spec: 7")
		}
		metadata := pick("metadata", "", "", "", "creationTimestamp: '2029-12-31T00:00:00Z'", "creationTimestamp: '2029-12-31T00:00:01Z'", "creationTimestamp: '2999-01-01T00:00:00Z'",
			"creationTimestamp: null", "deletionTimestamp: '2029-01-01T00:00:00Z'", "labels: {sluice.dev/disposable: 'true'}", "labels: {app: a}", "generateName: a-",
			"ownerReferences: [{kind: A, name: a, uid: one}]", "ownerReferences: [{kind: A, name: a, uid: two}, {kind: A, name: a, uid: one}]", "finalizers: [a/b]")
		return writes.New(writes.In(pick("namespace", "team-a", "team-b", "kube-system", "sluice-system")), writes.By(users.Draw(t, "user")),
			writes.Deleting(resource, pick("name", "team-a", "team-b", "sh.helm.release.v1.a.v1"), "metadata: {"+metadata+"}, "+status))
	}

	It("cannot fail, takes only what Sluice itself would refuse, and takes all that the object shows to be a loss", func() {
		storetest.Property(func(t *rapid.T) {
			exact := rapid.SampledFrom([]string{
				losses + "per: [User]", losses + "per: [User, Namespace]", losses + "per: [Namespace]", losses + "per: [Policy]", "unit: Losses, per: [User, Resource]",
				losses + "per: [Object], excludeSubjects: [{kind: User, name: alice}]", deletes + "per: [User, Namespace]",
				"includeProtected: true, per: [Namespace], resourceRules: [{resources: [persistentvolumeclaims, namespaces], operations: [DELETE]}]",
			})
			l := newLockedOut(rapid.SliceOfN(exact, 1, 2).Draw(t, "policies")...)
			users := rapid.OneOf(rapid.SampledFrom([]string{writes.Runner, "alice", writes.Collector, writes.ReplicaSets, policy.NamespaceController, "*"}), writes.OddText())
			var locked []*policy.Write
			for range rapid.IntRange(1, 6).Draw(t, "lockouts") {
				locked = append(locked, drawDelete(t, users))
				l.lock(locked[len(locked)-1])
			}
			takes := taker(l)
			for range 12 {
				w := writes.Draw(t)
				if rapid.IntRange(0, 3).Draw(t, "is a delete") > 0 {
					w = drawDelete(t, rapid.OneOf(users, rapid.Just(rapid.SampledFrom(locked).Draw(t, "like").User)))
				}
				taken, err := takes(w)
				Expect(err).NotTo(HaveOccurred())
				if w.Resource.Group == "sluice.dev" {
					continue // what the account may do to these goes by the policy's own object
				}
				refused := l.Uphold(l.policies, w).Refusal != nil
				if taken {
					Expect(refused).To(BeTrue(), "the entry takes a write that no lockout stops")
				} else if refused && w.Content.OldObject != nil && !strings.Contains(string(w.Content.OldObject), "completionTime") {
					Expect(w.Resource.Name == "pods" || w.OldObject.Terminating).To(BeTrue(), "the entry lets a write pass that a lockout stops")
				}
			}
		})
	})

	It("cannot fail, and takes only the writer who began a lockout, under a policy that goes by more than CEL sees", func() {
		storetest.Property(func(t *rapid.T) {
			l := newLockedOut(losses + rapid.SampledFrom([]string{
				"per: [Owner]", `per: ["ObjectLabel:app"]`, `per: ["NamespaceLabel:tenant"]`, "per: [Policy], namespaceSelector: {}", "per: [Namespace], objectSelector: {}",
				"per: [Namespace], overrides: [{name: o, limit: 5, subjects: [{kind: User, name: alice}]}]", `per: [Policy], matchConditions: [{name: c, expression: "true"}]`,
			}).Draw(t, "policy"))
			users := rapid.OneOf(rapid.SampledFrom([]string{writes.Runner, "alice", writes.Collector}), writes.OddText())
			first := drawDelete(t, users)
			l.lock(first)
			takes := taker(l)
			for range 8 {
				w := drawDelete(t, users)
				taken, err := takes(w)
				Expect(err).NotTo(HaveOccurred())
				Expect(taken && w.User != first.User).To(BeFalse())
			}
		})
	})

	It("takes the garbage collector's deletes under the owner that is locked out, and under no other", func() {
		under := func(owner string) *policy.Write {
			return writes.New(writes.By(writes.Collector), writes.Deleting("namespaces", "a", "metadata: {ownerReferences: [{kind: A, name: a, uid: "+owner+"}]}"))
		}
		l := newLockedOut(losses + "per: [User]")
		l.lock(under("one"))
		Expect(taker(l)(under("one"))).To(BeTrue())
		Expect(taker(l)(under("two"))).To(BeFalse())
	})

	It("takes no eviction and no dry run, and nothing for a lockout whose parts were changed", func() {
		l := newLockedOut(`per: [User], resourceRules: [{resources: ["*/*"], operations: ["*"]}]`)
		l.lock(writes.New(claim))
		takes := taker(l)
		Expect(takes(writes.New(claim))).To(BeTrue())
		Expect(takes(writes.New(writes.To("CREATE", "", "pods/eviction")))).To(BeFalse())
		Expect(takes(writes.New(claim, func(w *policy.Write) { w.DryRun = true }))).To(BeFalse())

		l.held[0].Lockout.Parts["user"] = "alice"
		Expect(l.entry()).To(BeNil())
	})

	DescribeTable("keeps the account from ending its lockout", func(want bool, resource string, operation writes.Change, object string) {
		l := newLockedOut(losses + "per: [User]")
		l.lock(writes.New(claim))
		write := func(user string) *policy.Write {
			w := writes.New(writes.By(user), writes.Deleting(resource+".sluice.dev", "p0", "spec: {lockout: UntilReset}"), writes.In(""), operation)
			if object != "" {
				w.Content.Object = []byte(object)
			}
			return w
		}
		Expect(taker(l)(write(writes.Runner))).To(Equal(want))
		Expect(taker(l)(write("alice"))).To(BeFalse())
	},
		Entry("by deleting the policy", true, "clusterratelimitpolicies", writes.Change(func(*policy.Write) {}), ""),
		Entry("by changing it", true, "clusterratelimitpolicies", writes.Change(func(w *policy.Write) { w.Operation = "UPDATE" }), `{"spec":{}}`),
		Entry("but not from applying it again", false, "clusterratelimitpolicies", writes.Change(func(w *policy.Write) { w.Operation = "UPDATE" }), `{"spec":{"lockout":"UntilReset"}}`),
		Entry("by deleting the lockout", true, "ratelimitlockouts", writes.Change(func(*policy.Write) {}), ""),
		Entry("by a grant", true, "ratelimitgrants", writes.Change(func(w *policy.Write) { w.Operation, w.Content.OldObject = "CREATE", nil }), `{"spec":{}}`),
	)

	It("stays within what the API server compiles and evaluates, with the most lockouts and the longest names", func() {
		l := newLockedOut(losses+"per: [User]", losses+"per: [User, Namespace]", losses+"per: [User, Object]")
		user := func(i int) writes.Change { return writes.By(fmt.Sprintf("%01000d", i)) }
		for i := range 256 {
			l.lock(writes.New(claim, user(i)))
			l.Clock.(interface{ Step(time.Duration) }).Step(time.Second)
		}
		_, leftOut := registration.LockoutCondition(l.held, l.Exemptions())
		Expect(leftOut).NotTo(BeEmpty())
		takes := taker(l)
		Expect(takes(writes.New(claim, user(0)))).To(BeTrue())
		Expect(takes(writes.New(claim, writes.By("alice", strings.Fields(strings.Repeat("group ", 50_000))...)))).To(BeFalse())
	})
})
