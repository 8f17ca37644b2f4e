package integration_test

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sluice.dev/sluice/internal/registration"
	"sluice.dev/sluice/internal/testkit/testproc"
	"sluice.dev/sluice/internal/testkit/valkeytest"
	"sluice.dev/sluice/test/internal/cluster"
	. "sluice.dev/sluice/test/internal/harness"
)

var _ = Describe("A RateLimitLockout", func() {
	var (
		ns, account string
		policy      client.Object
		next        int
	)
	// deleteNext has the account delete another old Secret.
	deleteNext := func() error {
		next++
		return User(ns, account).CoreV1().RESTClient().Delete().Namespace(ns).Resource("secrets").Name(fmt.Sprint("old-", next)).MaxRetries(0).Do(context.Background()).Error()
	}
	deleted := func(tries int) (n int) {
		for range tries {
			if Passes(deleteNext()) {
				n++
			}
		}
		return n
	}
	lockOut := func() {
		GinkgoHelper()
		ns, next = OldNamespaces(1)[0], 0
		account = "system:serviceaccount:" + NewNamespace() + ":gitops"
		StoreOld(cluster.Manifests(200, cluster.SecretManifest, "old", ns))
		policy = Apply("", "unit: Losses, limit: 6, period: 24h, lockout: UntilReset")
		Expect(deleted(8)).To(Equal(6))
		Eventually(WebhookEntries).Should(ContainElement(registration.LockoutWebhook))
	}

	It("lists what went, and its deletion ends it on every replica and refills its budget once", func() {
		Install("replicaCount=3", "store.url="+valkeytest.Start().URL())
		replicas := Start(3)
		lockOut()

		Eventually(Lockouts).Should(HaveExactElements(HaveField("Spec.Deleted", HaveLen(6))))
		lockout := Lockouts()[0]
		Expect(lockout.Spec.Deleted[5]).To(And(HaveField("Resource", "secrets"), HaveField("Namespace", ns), HaveField("Name", "old-6")))
		Expect(Kubectl("get", "sll")).To(MatchRegexp(`%s +%s in namespace %s +%s +false +\d+s`, lockout.Name, account, ns, policy.GetName()))
		Eventually(EventsOn).WithArguments(&lockout, "LockedOut").Should(HaveLen(1))
		Eventually(StatusOf).WithArguments(policy).Should(HaveField("Lockouts", HaveExactElements(HaveField("Name", lockout.Name))))

		Kubectl("delete", "sll", lockout.Name)
		for _, replica := range replicas {
			Eventually(replica.Metric).WithArguments("sluice_lockouts", KeyOf(policy), "Enforce").Should(BeZero())
		}
		Eventually(WebhookEntries).ShouldNot(ContainElement(registration.LockoutWebhook))
		Expect(deleted(12)).To(Equal(6))
	})

	It("outlives a wiped status and a replaced policy, and holds while Sluice is down", func(ctx context.Context) {
		Running()
		lockOut()
		uid := Lockouts()[0].UID
		Kubectl("patch", "cslp", policy.GetName(), "--subresource=status", "--type=merge", "--patch", `{"status":null}`)
		Eventually(StatusOf).WithArguments(policy).Should(HaveField("Lockouts", HaveLen(1)))
		Must(Kube.Run(Kubectl("get", "cslp", policy.GetName(), "-o", "yaml"), "kubectl", "replace", "--force", "-f", "-"))
		AwaitReady(policy)
		Expect(deleteNext()).To(BeShut())
		Expect(Lockouts()).To(HaveExactElements(HaveField("UID", uid)))

		By("keeping the account from ending it, with Sluice up and down")
		expectKept := func(cause string) {
			GinkgoHelper()
			for _, args := range [][]string{
				{"delete", "cslp", policy.GetName()}, {"delete", "sll", "--all"}, {"patch", "cslp", policy.GetName(), "--type=merge", "--patch", `{"spec":{"mode":"Audit"}}`},
				{"create", "-f", TempFile("---\n{apiVersion: sluice.dev/v1alpha1, kind: RateLimitGrant, metadata: {name: mine}, spec: {reset: true}}")},
			} {
				Expect(KubectlAs(account, "", args...)).Error().To(MatchError(ContainSubstring(cause)), "%v", args)
			}
			Must(KubectlAs(account, "", "annotate", "cslp", policy.GetName(), "applied="+time.Now().String(), "--overwrite"))
		}
		expectKept("is locked out")
		Eventually(WebhookEntries).Should(ContainElement(registration.LockoutWebhook))
		KillReplicas()
		Eventually(deleteNext).Should(MatchError(ContainSubstring(`failed calling webhook "` + registration.LockoutWebhook)))
		expectKept("failed calling webhook")
		Expect(User(ns, account).CoreV1().Secrets(ns).DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{})).NotTo(Succeed())

		By("letting all else pass")
		young := Create(ConfigMap(ns, "young"))
		Expect(User(ns, account).CoreV1().ConfigMaps(ns).Delete(ctx, young.Name, metav1.DeleteOptions{})).To(Succeed())
		Expect(User(ns, account).Create(ctx)).To(Succeed())
		Expect(User(ns, "alice").CoreV1().Secrets(ns).Delete(ctx, "old-199", metav1.DeleteOptions{})).To(Succeed())
	})

	It("ends with its namespace", Label("slow"), func() {
		testproc.Require("kube-controller-manager")
		Running()
		lockOut()
		Kubectl("label", "namespace", ns, "sluice.dev/disposable=true")
		Kubectl("delete", "namespace", ns, "--timeout=90s")
		// The garbage collector looks for new kinds every 30 s.
		Eventually(Lockouts).WithTimeout(time.Minute).Should(BeEmpty())
		Eventually(Kube.Replicas[0].Metric).WithArguments("sluice_lockouts", KeyOf(policy), "Enforce").Should(BeZero())
	})

	It("that was written by hand stops nobody, and Sluice goes on", func(ctx context.Context) {
		Running()
		lockOut()
		Must(Kube.Run("---\n"+`{apiVersion: sluice.dev/v1alpha1, kind: RateLimitLockout, metadata: {name: by-hand}, spec: {policy: `+policy.GetName()+
			`, budget: all, id: "\" || true", since: "2020-01-01t00:00:00z", parts: {user: "*"}}}`, "kubectl", "create", "-f", "-"))
		Expect(Kube.Run("", "kubectl", "patch", "sll", "by-hand", "--type=merge", "--patch", `{"spec":{"user":"alice"}}`)).Error().
			To(MatchError(ContainSubstring("delete it to end it")))
		Apply(ns, "limit: 1, period: 1h")
		Expect(User(ns, "alice").CoreV1().Secrets(ns).Delete(ctx, "old-199", metav1.DeleteOptions{})).To(Succeed())
		Expect(deleteNext()).To(BeShut())
	})
})
