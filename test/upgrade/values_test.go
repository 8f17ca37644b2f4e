package upgrade_test

import (
	"context"
	"path/filepath"
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/testkit/testproc"
	"sluice.dev/sluice/test/internal/cluster"
	. "sluice.dev/sluice/test/internal/harness"
)

var _ = DescribeTableSubtree("--reuse-values", func(helm string) {
	BeforeEach(func() { testproc.Require(helm) })

	// manifest returns the lines that Helm prints, without the empty ones, in which its commands differ.
	manifest := func(args ...string) []string {
		GinkgoHelper()
		return strings.FieldsFunc(Must(Kube.Run("", helm, args...)), func(r rune) bool { return r == '\n' })
	}
	installed := func(release string) []string {
		return manifest("get", "manifest", release, "--namespace", cluster.Namespace)
	}
	fresh := func(values ...string) []string {
		return manifest(append([]string{"template"}, Kube.ChartArgs(append(values, NoDrain)...)...)...)
	}

	DescribeTable("changes nothing, and names the step that brings the new defaults,", func(version string) {
		// The port stays, because a firewall may be open only for that.
		const own, oldPort = "maxBuckets=1234", "webhook.port=9443"
		installRelease(helm, version, own)
		before := installed(cluster.Release)

		Expect(helmUpgrade(helm, "--reuse-values")).To(MatchError(ContainSubstring("Run helm upgrade with --reset-then-reuse-values")))
		Expect(installed(cluster.Release)).To(Equal(before))

		upgradeChart(helm)
		Expect(installed(cluster.Release)).To(Equal(fresh(own, oldPort)))

		By("working again from then on")
		Expect(helmUpgrade(helm, "--reuse-values", "--set", "valkey.enabled=true")).To(Succeed())
		Expect(installed(cluster.Release)).To(Equal(fresh(own, oldPort, "valkey.enabled=true")))
	}, Entry("from 0.1.0", "0.1.0"), Entry("from 0.2.0", "0.2.0"))

	It("keeps a memory limit removed, within one release", func(ctx context.Context) {
		HelmInstall(helm, "resources.limits.memory=null")
		Expect(helmUpgrade(helm, "--reuse-values", "--set", "podAnnotations.rollout=second")).To(Succeed())

		deployment := Must(Kube.Core.AppsV1().Deployments(cluster.Namespace).Get(ctx, cluster.Release, metav1.GetOptions{}))
		Expect(deployment.Spec.Template.Annotations).To(HaveKey("rollout"))
		container := deployment.Spec.Template.Spec.Containers[0]
		Expect(container.Resources.Limits).NotTo(HaveKey(corev1.ResourceMemory))
		Expect(container.Env).NotTo(ContainElement(HaveField("Name", "SLUICE_MEMORY_LIMIT")))
	})

	DescribeTable("or its replacement fails for the starting policies of 0.2.0, and prints a command that works", func(flag string) {
		const policies = "sluice-policies"
		release := installRelease(helm, "0.2.0")
		released, current := filepath.Join(filepath.Dir(release.Chart), policies), filepath.Join(filepath.Dir(Kube.Chart), policies)
		By("taking the steps of that release's README")
		manifest("install", policies, released, "--namespace", cluster.Namespace, "--set", "storageAbove=1536Mi")
		const kept = "hot-object: {limit: 500, burst: 900}"
		recommended := TempFile("policies: {bytes: {limit: 60, burst: 400}, " + kept + "}")
		manifest("upgrade", policies, released, "--namespace", cluster.Namespace, "--reuse-values", "-f", recommended, "--set", "mode=Enforce")
		upgradeChart(helm)
		before := installed(policies)

		_, err := Kube.Run("", helm, "upgrade", policies, current, "--namespace", cluster.Namespace, flag)
		Expect(err).To(MatchError(ContainSubstring("The storage guard, whose values are under storageGuard, replaces storageAbove, policies.bytes")))
		Expect(installed(policies)).To(Equal(before))

		printed := regexp.MustCompile(`\n  helm (upgrade .*)`).FindStringSubmatch(err.Error())[1]
		manifest(strings.Fields(strings.Replace(printed, "oci://$REGISTRY/charts/"+policies, current, 1))...)
		wanted := manifest("template", policies, current, "--namespace", cluster.Namespace,
			"-f", TempFile("{mode: Enforce, storageGuard: {quota: 2048Mi}, policies: {"+kept+"}}"))
		Expect(installed(policies)).To(Equal(wanted))
		Expect(Kubectl("get", "cslp,ssg", "--output=name")).To(And(ContainSubstring("storageguard.sluice.dev/cluster"), Not(ContainSubstring("/bytes"))))

		By("working again from then on")
		manifest("upgrade", policies, current, "--namespace", cluster.Namespace, "--reuse-values")
		Expect(installed(policies)).To(Equal(wanted))
	}, Entry(nil, "--reuse-values"), Entry(nil, "--reset-then-reuse-values"))
}, Entry("under Helm 3", "helm3"), Entry("under Helm 4", "helm"))
