package e2e_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"sluice.dev/sluice/internal/registration"
	"sluice.dev/sluice/internal/testkit/testproc"
	"sluice.dev/sluice/test/internal/cluster"
	. "sluice.dev/sluice/test/internal/harness"
)

// fluxCRD stands in for one of Flux's, whose controllers do not run here.
const fluxCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[2]s.%[1]s}
spec:
  group: %[1]s
  scope: Namespaced
  names: {plural: %[2]s, kind: %[3]s}
  versions: [{name: %[4]s, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
`

var _ = Describe("When Flux's source comes back empty, under the starting policies,", func() {
	var kubeconfig string
	flux := func(manifests []string, flags ...string) (string, error) {
		return Kube.Run(strings.Join(manifests, "\n---\n"), "flux-apply", append(flags, kubeconfig)...)
	}
	BeforeEach(func(ctx context.Context) {
		testproc.Require("flux-apply")
		Running()
		DeferCleanup(removeStartingPolicies)
		enforceStartingPolicies()
		home := NewNamespace()
		kubeconfig = Must(Kube.WriteKubeconfig(Must(Kube.AddWriter(ctx, home, "kustomize-controller"))))
		Kubectl("create", "clusterrolebinding", home, "--clusterrole=cluster-admin", "--serviceaccount="+home+":kustomize-controller")
	})

	It("most of 100 old apps and the policies stay, also once Sluice has died, and one grant lets the prune finish", func() {
		var manifests []string
		namespaces := OldNamespaces(20)
		for _, namespace := range namespaces {
			for _, manifest := range []string{cluster.DeploymentManifest, cluster.ServiceManifest, cluster.SecretManifest, cluster.ConfigMapManifest} {
				manifests = append(manifests, cluster.Manifests(5, manifest, "pruned", namespace)...)
			}
		}
		StoreOld(manifests)
		deployments := func() int { return strings.Count(Kubectl("get", "deployments", "-A", "-o", "name"), "/pruned-") }
		policies := []string{
			"{apiVersion: sluice.dev/v1alpha1, kind: ClusterRateLimitPolicy, metadata: {name: losses}}",
			"{apiVersion: sluice.dev/v1alpha1, kind: ClusterRateLimitPolicy, metadata: {name: namespace-losses}}",
		}

		_, refusal := flux(manifests, "-prune")
		Expect(refusal).To(MatchError(MatchRegexp(`losses: \S+kustomize-controller has deleted \d+ workloads( and \d+ other objects)? that were older than 24h`)))
		Expect(flux(policies, "-prune")).Error().To(MatchError(ContainSubstring("is locked out, so it may not change")))
		left := deployments()
		Expect(left).To(BeNumerically(">=", 60))
		Eventually(Lockouts).Should(HaveExactElements(HaveField("Spec.Deleted", ContainElement(HaveField("Resource", "deployments.apps")))))

		By("killing Sluice")
		Eventually(WebhookEntries).Should(ContainElement(registration.LockoutWebhook))
		KillReplicas()
		Eventually(func() error { return ErrorOf(flux(manifests[len(manifests)-1:], "-prune")) }).Should(MatchError(ContainSubstring("failed calling webhook")))
		Expect(flux(slices.Concat(manifests, policies), "-prune")).Error().To(HaveOccurred())
		Expect([]int{deployments(), Living("cslp", "--field-selector", "metadata.name=losses")}).To(Equal([]int{left, 1}))

		By("granting what the refusal has printed")
		Start(1)
		_, refusal = KubectlAs(Lockouts()[0].Spec.User, "", "delete", "namespace", namespaces[0])
		Expect(PasteGrant(refusal)).To(ContainSubstring("It ended 1 lockout."))
		Must(flux(manifests, "-prune"))
		Expect(deployments()).To(BeZero())
		Expect(WebhookEntries()).NotTo(ContainElement(registration.LockoutWebhook))
	})

	It("the example's objects are not pruned", func() {
		crds := fmt.Sprintf(fluxCRD, "source.toolkit.fluxcd.io", "ocirepositories", "OCIRepository", "v1") + "---" +
			fmt.Sprintf(fluxCRD, "helm.toolkit.fluxcd.io", "helmreleases", "HelmRelease", "v2")
		Must(Kube.Run(crds, "kubectl", "create", "-f", "-"))
		DeferCleanup(func() { Must(Kube.Run(crds, "kubectl", "delete", "-f", "-")) })
		Must(Kube.Run(crds, "kubectl", "wait", "-f", "-", "--for=condition=Established"))
		source := []string{string(Must(os.ReadFile(filepath.Join(Kube.Root, "config/gitops/flux.yaml")))), fmt.Sprintf(cluster.ConfigMapManifest, "app", NewNamespace())}

		Expect(flux(source)).To(Equal("6\n"))
		Expect(flux(source, "-prune")).To(Equal("1\n"))
		Expect(Living("ocirepositories,helmreleases", "-n", cluster.Namespace)).To(Equal(4))
	})
})
