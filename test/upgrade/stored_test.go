package upgrade_test

import (
	"context"
	"regexp"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/test/internal/cluster"
	. "sluice.dev/sluice/test/internal/harness"
)

// Each function here has the running Sluice store one kind of thing. It returns a
// check that the thing is still whole, to be run once another version has taken over.

// spendBudgets spends half of a budget under every algorithm and dimension.
func spendBudgets(ctx context.Context) (check func()) {
	GinkgoHelper()
	budgets := ApplyBudgets(ctx)
	for _, b := range budgets {
		Expect(b.Spend(b.Before)).To(Equal(b.Before), b.Name)
	}
	return func() {
		for _, b := range budgets {
			Expect(b.Spend(b.After+3)).To(Equal(b.After), b.Name)
		}
	}
}

// countRefusals has a ban of each kind of policy count refusals in its status.
func countRefusals() (check func()) {
	GinkgoHelper()
	first, second := NewNamespace(), NewNamespace()
	bans := map[string]client.Object{
		first:  Apply(first, "limit: 0, period: 1h"),
		second: Apply("", "limit: 0, period: 1h, "+InNamespace(second)),
	}
	refuseThree := func(total int64) {
		GinkgoHelper()
		for ns := range bans {
			Expect(Admitted(User(ns, "dev"), 3)).To(BeZero())
		}
		for _, ban := range bans {
			Eventually(StatusOf).WithArguments(ban).Should(And(HaveField("Throttled", total),
				HaveField("TopThrottled", HaveExactElements(And(HaveField("User", "dev"), HaveField("Count", total))))))
		}
	}
	refuseThree(3)
	return func() { refuseThree(6) }
}

// spendBytes spends two thirds of a budget of bytes, which is kept for a label's value.
func spendBytes(ctx context.Context) (check func()) {
	GinkgoHelper()
	ns := NewNamespace()
	Apply("", `limit: 100, unit: KiB, period: 24h, per: ["ObjectLabel:app"], `+InNamespace(ns))
	write := func() error {
		return Kube.Client.Create(ctx, &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Namespace: ns, GenerateName: "large-", Labels: map[string]string{"app": "shop"}},
			Data:       map[string]string{"text": strings.Repeat("x", 30<<10)},
		})
	}
	Expect(write()).To(Succeed())
	Expect(write()).To(Succeed())
	return func() {
		Expect(write()).To(Succeed())
		Expect(write()).To(BeThrottled())
	}
}

// lockOut shuts a budget that refills within a second, so that only the lockout can refuse its writer.
func lockOut(ctx context.Context) (check func()) {
	GinkgoHelper()
	offender := User(NewNamespace(), "offender")
	policy := Apply("", "limit: 1, period: 1s, per: [User], lockout: UntilReset, "+InNamespace(offender.Namespace))
	Eventually(ctx, offender.Create).Should(BeShut())
	Eventually(StatusOf).WithArguments(policy).Should(HaveField("Lockouts", ConsistOf(HaveField("Budget", "offender"))))
	return func() {
		Expect(offender.Create(ctx)).To(BeShut())
		Expect(User(offender.Namespace, "bystander").Create(ctx)).To(Succeed())

		By("ending the stored lockout with a reset")
		Grant(policy, "reset: true")
		Eventually(ctx, offender.Create).WithPolling(1100 * time.Millisecond).Should(Succeed())
	}
}

// spendGrants spends half of a grant's higher limit, and half of a budget that a reset has refilled.
func spendGrants(ctx context.Context) (check func()) {
	GinkgoHelper()
	raised, refilled := User(NewNamespace(), "dev"), User(NewNamespace(), "dev")
	higher := Grant(Apply(raised.Namespace, "limit: 0, period: 24h"), "subjects: [{kind: User, name: dev}], limit: 10, "+ForAnHour())
	Expect(Admitted(raised, 5)).To(Equal(5))

	spent := Apply(refilled.Namespace, "limit: 10, period: 24h")
	Expect(Admitted(refilled, 11)).To(Equal(10))
	reset := Grant(spent, "reset: true")
	Eventually(ctx, refilled.Create).Should(Succeed())
	Expect(Admitted(refilled, 4)).To(Equal(4))

	return func() {
		for _, before := range []*v1alpha1.RateLimitGrant{higher, reset} {
			after := before.DeepCopy()
			AwaitGrant(after, v1alpha1.ReasonActive)
			Expect(after).To(And(HaveField("UID", before.UID), HaveField("Spec", before.Spec)))
		}
		Expect(Admitted(raised, 8)).To(Equal(5))
		Expect(Admitted(refilled, 8)).To(Equal(5), "a reset is applied only once")
	}
}

// noteObjects notes the policies with their status, and the CA. Make no write that
// is refused between this call and its check, because that would change a status.
func noteObjects(ctx context.Context, replica *cluster.Replica) (check func()) {
	GinkgoHelper()
	for _, policy := range allPolicies(ctx) {
		refused := Must(replica.Metric("sluice_decisions_total", KeyOf(policy), "refused"))
		Eventually(StatusOf).WithArguments(policy).Should(HaveField("Throttled", int64(refused)))
	}
	newSince020 := regexp.MustCompile(`,"refused":\d+`) // which the CRDs of that release prune
	policies := func() string {
		return newSince020.ReplaceAllString(Kubectl("get", "slp,cslp", "-A", "-o", `jsonpath={range .items[*]}{.metadata.uid} {.metadata.generation} {.spec} `+
			`{.status.throttled} {.status.topThrottled} {.status.shut} {.status.lockouts[*]['id','budget','user','namespace','since']} {.status.conditions[?(@.type=="Ready")].status}{"\n"}{end}`), "")
	}
	ca := func() map[string][]byte {
		return Must(Kube.Core.CoreV1().Secrets(cluster.Namespace).Get(ctx, "sluice-ca", metav1.GetOptions{})).Data
	}
	bundle := func() []byte { return Configuration().Webhooks[0].ClientConfig.CABundle }

	oldPolicies, oldCA, oldBundle := policies(), ca(), bundle()
	Expect(oldCA).To(HaveKeyWithValue("ca.crt", Not(BeEmpty())))
	return func() {
		Expect(strings.Split(policies(), "\n")).To(ConsistOf(strings.Split(oldPolicies, "\n")))
		Expect(ca()).To(Equal(oldCA))
		Expect(bundle()).To(Equal(oldBundle))
	}
}

// allPolicies returns the policies of both kinds.
func allPolicies(ctx context.Context) (policies []client.Object) {
	GinkgoHelper()
	var namespaced v1alpha1.RateLimitPolicyList
	Expect(Kube.Client.List(ctx, &namespaced)).To(Succeed())
	for i := range namespaced.Items {
		policies = append(policies, &namespaced.Items[i])
	}
	var clusterWide v1alpha1.ClusterRateLimitPolicyList
	Expect(Kube.Client.List(ctx, &clusterWide)).To(Succeed())
	for i := range clusterWide.Items {
		policies = append(policies, &clusterWide.Items[i])
	}
	return policies
}
