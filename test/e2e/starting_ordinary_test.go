package e2e_test

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing/fstest"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sluice.dev/sluice/internal/testkit/testproc"
	"sluice.dev/sluice/test/internal/cluster"
	. "sluice.dev/sluice/test/internal/harness"
	"sluice.dev/sluice/test/internal/incident"
)

var _ = Describe("The starting policies refuse nothing of", Serial, Ordered, ContinueOnFailure, func() {
	// Clients retry a refusal in silence, so these specs go by Sluice's own count.
	decisions := func(labelValues ...string) float64 {
		return Must(Kube.Replicas[0].Metric("sluice_decisions_total", labelValues...))
	}

	BeforeAll(func() {
		testproc.Require("kube-controller-manager")
		Running()
		DeferCleanup(func() {
			removeStartingPolicies()
			Kubectl("delete", "--raw", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions?labelSelector="+productLabel)
		})
		enforceStartingPolicies()
	})

	BeforeEach(func() {
		refused := decisions("refused")
		DeferCleanup(func() { Expect(decisions("refused")).To(Equal(refused)) })
	})

	It("the deletion of a test namespace, whose claims are slow to go", func(ctx context.Context) {
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: NewNamespace()}}
		Deploy(namespace.Name, 0, 10)
		Expect(Admitted(User(namespace.Name, "ci"), 50)).To(Equal(50))
		newClaims(15, metav1.ObjectMeta{Namespace: namespace.Name, Finalizers: []string{"example.com/detach"}})
		pod := Create(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace.Name, Name: "scratch"}, Spec: PodSpec()})
		newClaims(25, metav1.ObjectMeta{Namespace: namespace.Name, OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID}}})

		Expect(Kube.Client.Delete(ctx, namespace)).To(Succeed())
		Eventually(liveClaims).WithArguments(namespace.Name).WithTimeout(time.Minute).Should(BeZero())
		By("deleting the terminating claims again, as a clean-up script does")
		for range 2 {
			Kubectl("delete", "persistentvolumeclaims", "--all", "--wait=false", "--namespace", namespace.Name)
		}
		Eventually(func(g Gomega) {
			for _, claim := range Must(Kube.Core.CoreV1().PersistentVolumeClaims(namespace.Name).List(ctx, metav1.ListOptions{})).Items {
				claim.Finalizers = nil
				g.Expect(client.IgnoreNotFound(Kube.Client.Update(ctx, &claim))).To(Succeed())
			}
		}).Should(Succeed())
		Eventually(Kube.Client.Get).WithArguments(ctx, client.ObjectKeyFromObject(namespace), namespace).WithTimeout(time.Minute).
			Should(MatchError(apierrors.IsNotFound, "not found"))
		Expect(decisions("losses")).To(BeZero())
	})

	It("the clean-up of 100 namespaces by CI", func(ctx context.Context) {
		result := Must(incident.CICleanUp.Replay(ctx, Kube.Cluster, incident.Bounds{Clients: 4, Attempts: 100, Time: time.Minute}))
		Expect(result.Passed).To(Equal(100))
	})

	It("the delete of an old namespace with 5 workloads, 5 claims and 300 other objects", func() {
		namespace := OldNamespaces(1)[0]
		StoreOld(cluster.Manifests(5, cluster.DeploymentManifest, "app", namespace), cluster.Manifests(5, cluster.ClaimManifest, "data", namespace),
			cluster.Manifests(300, cluster.ConfigMapManifest, "setting", namespace))
		Eventually(Sluice).WithArguments("explain", "delete", "namespaces", namespace).Should(ContainSubstring("losses: The delete costs 110, because"))
		Must(KubectlAs("platform", "", "delete", "namespace", namespace, "--timeout=2m"))
	})

	It("a helm upgrade that drops parts of a product which is a month old, and then its uninstall", func() {
		namespace, chart := OldNamespaces(1)[0], GinkgoT().TempDir()
		helm := func(args ...string) {
			Must(Kube.Run("", "helm", append(args, "--namespace", namespace, "--kube-as-user", "helm-user", "--kube-as-group", "system:masters")...))
		}
		render := func(workloads, others int) {
			manifests := slices.Concat(cluster.Manifests(workloads, cluster.DeploymentManifest, "app", namespace), cluster.Manifests(others, cluster.ConfigMapManifest, "part", namespace))
			Expect(os.WriteFile(filepath.Join(chart, "templates/all.yaml"), []byte(strings.ReplaceAll(strings.Join(manifests, "\n---\n"), "}}", "} }")), 0o600)).To(Succeed())
		}
		Expect(os.CopyFS(chart, fstest.MapFS{"Chart.yaml": {Data: []byte("{apiVersion: v2, name: product, version: 1.0.0}")}, "templates/all.yaml": {}})).To(Succeed())
		render(8, 130)
		helm("install", "product", chart)
		StoreOld(ManifestsOf("deployments,configmaps,secrets", "-n", namespace))
		before := decisions("namespace-losses", "admitted")

		render(6, 100)
		helm("upgrade", "product", chart, "--history-max=1")
		helm("uninstall", "product")
		Expect(Living("deployments,secrets", "-n", namespace)).To(BeZero())
		Expect(decisions("namespace-losses", "admitted") - before).To(BeEquivalentTo(138))
	})

	It("kubectl delete -f, delete --all and apply --prune of a few old apps", func() {
		namespace := OldNamespaces(1)[0]
		byFile, applied := cluster.Manifests(5, cluster.DeploymentManifest, "app", namespace), cluster.Manifests(30, cluster.ConfigMapManifest, "part", namespace)
		kubectl := func(manifests []string, args ...string) {
			Must(KubectlAs("developer", strings.Join(manifests, "\n"), append(args, "-n", namespace)...))
		}
		kubectl(applied, "apply", "-f", "-")
		StoreOld(byFile, cluster.Manifests(10, cluster.ClaimManifest, "data", namespace),
			ManifestsOf("configmaps", "-n", namespace))
		before := decisions("namespace-losses", "admitted")

		kubectl(byFile, "delete", "-f", "-")
		kubectl(nil, "delete", "persistentvolumeclaims", "--all", "--wait=false")
		kubectl(applied[:1], "apply", "-f", "-", "--prune", "--all", "--prune-allowlist=core/v1/ConfigMap")
		Expect(decisions("namespace-losses", "admitted") - before).To(BeEquivalentTo(5 + 10 + 29))
	})

	It("the drain of a full node, whose pods are a month old", func() {
		namespace, spec := NewNamespace(), PodSpec()
		// No kubelet ends a grace period here.
		spec.NodeName, spec.TerminationGracePeriodSeconds = NewNode(), new(int64(0))
		InParallel(110, func(int) {
			Create(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, GenerateName: "web-"}, Spec: *spec.DeepCopy()})
		})
		StoreOld(ManifestsOf("pods", "-n", namespace))
		Kubectl("drain", spec.NodeName, "--force", "--timeout=2m")
		Expect(PodsIn(namespace, "")).To(BeEmpty())
	})

	// The controller's own rate sets the pace of the rollout, so the two share the time.
	It("a rollout of 500 pods, while one user installs and upgrades four large products in a row", func(ctx context.Context) {
		namespace := NewNamespace()
		DeferCleanup(Kube.Client.DeleteAllOf, context.Background(), &corev1.Pod{}, client.InNamespace(namespace))
		Deployments.Launch(namespace, "web", 500)
		web := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "web"}}
		awaitPods := func() {
			Eventually(func(g Gomega) {
				g.Expect(Kube.Client.Get(ctx, client.ObjectKeyFromObject(web), web)).To(Succeed())
				g.Expect(web.Status).To(And(HaveField("ObservedGeneration", web.Generation),
					HaveField("Replicas", BeEquivalentTo(500)), HaveField("UpdatedReplicas", BeEquivalentTo(500))))
			}).WithTimeout(3 * time.Minute).WithPolling(500 * time.Millisecond).Should(Succeed())
		}
		jobs := []func(){
			func() {
				awaitPods()
				// No pod becomes ready without a kubelet, so the rollout may not wait for that.
				Patch(web, `{"spec":{"strategy":{"rollingUpdate":{"maxUnavailable":"100%"}},"template":{"metadata":{"labels":{"version":"2"}}}}}`)
				awaitPods()
			},
			func() {
				for _, product := range []string{"monitoring", "logging", "mesh", "delivery"} {
					installAndUpgrade(product, "platform")
				}
			},
		}
		Together(len(jobs), func(i int) int { jobs[i](); return 0 })
		Expect(decisions("pod-churn")).To(BeNumerically(">=", 1000))
		Expect(decisions("creates")).To(BeNumerically(">=", 1000+4*200))
	})
})
