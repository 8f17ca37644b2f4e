package integration_test

import (
	"context"
	"fmt"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	"sluice.dev/sluice/internal/registration"
	"sluice.dev/sluice/internal/testkit/testproc"
	"sluice.dev/sluice/test/internal/cluster"
	. "sluice.dev/sluice/test/internal/harness"
)

// ownedBy gives manifests an owner.
func ownedBy(apiVersion, kind, name, uid string, manifests []string) []string {
	for i := range manifests {
		manifests[i] = strings.Replace(manifests[i], `"metadata":{`,
			fmt.Sprintf(`"metadata":{"ownerReferences":[{"apiVersion":%q,"kind":%q,"name":%q,"uid":%q}],`, apiVersion, kind, name, uid), 1)
	}
	return manifests
}

var _ = Describe("A policy in Losses", func() {
	const spec = "unit: Losses, limit: 250, period: 24h, per: [User], includeProtected: true, lockout: UntilReset"
	explain := func(args ...string) string { return Sluice(append([]string{"explain", "delete"}, args...)...) }
	remove := func(args ...string) error {
		return ErrorOf(KubectlAs("alice", "", append([]string{"delete", "--wait=false"}, args...)...))
	}

	It("refuses a namespace with 40 claims whole, warns a dry run of that, and lets it go after the grant that it prints", func() {
		testproc.Require("kube-controller-manager")
		ns := OldNamespaces(1)[0]
		StoreOld(cluster.Manifests(40, cluster.ClaimManifest, "data", ns))
		Running()
		Apply("", spec)

		Expect(Must(Kube.Run("", "bash", "-c", "kubectl delete namespace "+ns+" --dry-run=server 2>&1"))).To(ContainSubstring("the real write would be refused"))
		refusal := remove("namespace", ns)
		Expect(refusal).To(MatchError(ContainSubstring("because the namespace holds 0 workloads and 40 claims older than 24h")))
		Expect(Living("persistentvolumeclaims", "-n", ns)).To(Equal(40))

		Expect(PasteGrant(refusal)).To(ContainSubstring("It ended 0 lockouts."))
		Expect(remove("namespace", ns)).To(Succeed())
		Eventually(Living).WithArguments("persistentvolumeclaims", "-n", ns).WithTimeout(time.Minute).WithPolling(time.Second).Should(BeZero())
		Expect(Lockouts()).To(BeEmpty())
	})

	It("lets explain say what a real object would cost, and why", func() {
		Running()
		policy, ns, operator := Apply("", spec), OldNamespaces(1)[0], Create(ConfigMap(NewNamespace(), "young"))
		database, workload := string(uuid.NewUUID()), string(uuid.NewUUID())
		withUID := func(uid, manifest string) []string {
			return []string{strings.Replace(fmt.Sprintf(manifest, "postgres", ns), `"metadata":{`, `"metadata":{"uid":"`+uid+`",`, 1)}
		}
		StoreOld(withUID(database, cluster.ConfigMapManifest))
		StoreOld(ownedBy("v1", "ConfigMap", "postgres", database, withUID(workload, cluster.DeploymentManifest)))
		StoreOld(ownedBy("apps/v1", "Deployment", "postgres", workload, cluster.Manifests(3, cluster.ClaimManifest, "data", ns)))

		says := func(text string) OmegaMatcher { return ContainSubstring(policy.GetName() + ": " + text + "\n") }
		Eventually(explain).WithArguments("configmaps", "postgres", "-n", ns).Should(says("The delete costs 30, because it owns 3 claims older than 24h."))
		Expect(explain("namespaces", ns)).To(says("The delete costs 50, because the namespace holds 1 workload and 3 claims older than 24h."))
		Expect(explain("configmaps", "young", "-n", operator.Namespace)).To(says("The delete costs nothing, because it is younger than 24h."))
		Expect(explain("configmaps", "-n", ns)).To(ContainSubstring("is not known, because that depends on the object"))

		Kubectl("label", "namespace", ns, "sluice.dev/disposable=true")
		Eventually(explain).WithArguments("pvc", "data-0", "-n", ns).Should(says("The delete costs nothing, because its namespace is labelled sluice.dev/disposable."))
	})

	It("keeps a spent budget over a restart", func() {
		old, ns := Running(), OldNamespaces(1)[0]
		StoreOld(cluster.Manifests(30, cluster.DeploymentManifest, "app", ns))
		policy := Apply("", "unit: Losses, limit: 250, period: 24h, per: [User]")
		for i := range 20 {
			Expect(User(ns, "alice").AppsV1().Deployments(ns).Delete(context.Background(), fmt.Sprint("app-", i), metav1.DeleteOptions{})).To(Succeed())
		}
		Terminate(old)
		StartSuccessor(policy)
		Expect(remove("deployments", "--all", "-n", ns)).To(MatchError(ContainSubstring("has deleted 5 workloads")))
		Expect(Living("deployments", "-n", ns)).To(Equal(5))
	})

	It("charges once for a namespace whose delete another admission plugin keeps refusing", func(ctx context.Context) {
		Running()
		ns := OldNamespaces(1)[0]
		Apply("", spec)
		// This is a webhook that nobody answers. Webhooks are called together, so Sluice is asked as well.
		other := fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: %[1]s}, webhooks: [{
			name: keep.example.com, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {url: "https://%[2]s"},
			rules: [{apiGroups: [""], apiVersions: [v1], resources: [namespaces], operations: [DELETE]}], matchConditions: [{name: one, expression: "request.name == '%[1]s'"}]}]}`,
			ns, testproc.Address(testproc.FreePort()))
		Must(Kube.Run("---\n"+other, "kubectl", "create", "-f", "-"))
		DeferCleanup(func() { Kubectl("delete", "validatingwebhookconfiguration", ns) })
		Eventually(remove).WithArguments("namespace", ns, "--dry-run=server").Should(MatchError(ContainSubstring("keep.example.com")))

		for range 40 {
			Expect(User("", "alice").CoreV1().Namespaces().Delete(ctx, ns, metav1.DeleteOptions{})).To(MatchError(ContainSubstring("keep.example.com")))
			clock.Step(3 * time.Second)
		}
		Expect(explain("namespaces", ns, "--as", "alice")).To(ContainSubstring("The budget has 240 left"))
	})

	It("prices a CRD by the API server's count, less the deletes since", Label("slow"), func() {
		const widgets = "widgets.losses.example.com"
		Running()
		Apply("", spec)
		Must(Kube.Run("---\n"+`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: `+widgets+`}, spec: {group: losses.example.com, scope: Cluster,
			names: {plural: widgets, kind: Widget}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`, "kubectl", "create", "-f", "-"))
		DeferCleanup(func() { Kubectl("delete", "crd", widgets, "--ignore-not-found") })
		Kubectl("wait", "crd", widgets, "--for=condition=Established")
		Must(Kube.Run(strings.Join(cluster.Manifests(30, `{"apiVersion":"losses.example.com/v1","kind":"Widget","metadata":{"name":%q}}`, "widget"), "\n"), "kubectl", "create", "-f", "-"))
		StoreOld(ManifestsOf("crd", "--field-selector", "metadata.name="+widgets))

		Eventually(explain).WithArguments("crd", widgets).WithTimeout(time.Minute).WithPolling(time.Second).Should(ContainSubstring("costs 300, because the CRD holds 30 objects"))
		Expect(remove("crd", widgets)).To(MatchError(ContainSubstring("more than the whole budget")))
		Expect(remove(widgets, "--all")).To(Succeed())
		Expect(remove("crd", widgets)).To(Succeed())
	})

	It("stops the real garbage collector on one owner's namespaces, and not on another's", Label("slow"), func() {
		testproc.Require("kube-controller-manager")
		Running()
		policy := Apply("", strings.Replace(spec, "250", "30", 1))
		owned := func(count int) (owner string, living func() int) {
			role := Create(&rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{GenerateName: "tenant-"}})
			StoreOld(ownedBy("rbac.authorization.k8s.io/v1", "ClusterRole", role.Name, string(role.UID), cluster.Manifests(count, cluster.NamespaceManifest, role.Name)))
			return role.Name, func() int {
				return strings.Count(Kubectl("get", "namespaces", "-o", `jsonpath={range .items[?(@.status.phase=="Active")]}{.metadata.name} {end}`), role.Name+"-")
			}
		}
		first, ofFirst := owned(6)
		second, ofSecond := owned(1)

		Kubectl("delete", "clusterrole", first)
		Eventually(Lockouts).Should(HaveExactElements(HaveField("Spec.Budget", HaveSuffix("generic-garbage-collector on ClusterRole "+first))))
		Eventually(WebhookEntries).Should(ContainElement(registration.LockoutWebhook))
		Kubectl("delete", "clusterrole", second)
		Eventually(ofSecond).Should(BeZero())
		Expect(ofFirst()).To(Equal(3))

		Remove(policy)
		Eventually(ofFirst).WithTimeout(time.Minute).Should(BeZero())
	})
})
