package chart_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/labels"
)

var _ = Describe("The release's own Valkey", func() {
	const enabled = "--set valkey.enabled=true,replicaCount=3 "
	statefulSet := func(arguments string) appsv1.StatefulSet {
		return rendered[appsv1.StatefulSet]("valkey/statefulset.yaml", enabled+arguments)
	}
	pod := func(arguments string) corev1.PodSpec { return statefulSet(arguments).Spec.Template.Spec }

	It("is left out by default", func() {
		Expect(render("--set networkPolicy.enabled=true")).NotTo(ContainSubstring("sluice-valkey"))
	})

	DescribeTable("is found by Sluice", func(arguments string) {
		service := rendered[corev1.Service]("valkey/service.yaml", enabled+arguments)
		secret := rendered[corev1.Secret]("valkey/secret.yaml", enabled+arguments)
		Expect(deployment(enabled + arguments).Template.Spec.Containers[0].Args).To(ContainElements(
			"--store=valkey://"+service.Name+".sluice-system.svc:6379", "--store-password-secret="+secret.Name))
		Expect(pod(arguments).Containers[0].Env).To(ContainElement(And(
			HaveField("Name", "REDISCLI_AUTH"), HaveField("ValueFrom.SecretKeyRef.Name", secret.Name))))
		Expect(len(statefulSet(arguments).Name)).To(BeNumerically("<=", 52), "a StatefulSet with a longer name can make no pod")
	},
		Entry("by default", ""),
		Entry("under the longest name", "--set fullnameOverride="+strings.Repeat("n", 63)),
	)

	DescribeTable("shares no selector with Sluice", func(arguments string) {
		output := render(enabled + "--set networkPolicy.enabled=true " + arguments)
		sluice, valkey := ofKind[appsv1.Deployment]("Deployment", output)[0], ofKind[appsv1.StatefulSet]("StatefulSet", output)[0]
		selected := func(selector labels.Set) (names []string) {
			for name, pod := range map[string]labels.Set{sluice.Name: sluice.Spec.Template.Labels, valkey.Name: valkey.Spec.Template.Labels} {
				if selector.AsSelector().Matches(pod) {
					names = append(names, name)
				}
			}
			return names
		}

		Expect(selected(sluice.Spec.Selector.MatchLabels)).To(ConsistOf(sluice.Name))
		Expect(selected(valkey.Spec.Selector.MatchLabels)).To(ConsistOf(valkey.Name))
		Expect(selected(ofKind[policyv1.PodDisruptionBudget]("PodDisruptionBudget", output)[0].Spec.Selector.MatchLabels)).To(ConsistOf(sluice.Name))
		services, policies := ofKind[corev1.Service]("Service", output), ofKind[networkingv1.NetworkPolicy]("NetworkPolicy", output)
		Expect([]any{services, policies}).To(HaveEach(HaveLen(2)))
		for i := range 2 {
			Expect(selected(services[i].Spec.Selector)).To(ConsistOf(services[i].Name))
			Expect(selected(policies[i].Spec.PodSelector.MatchLabels)).To(ConsistOf(policies[i].Name))
		}
	},
		Entry("by default", ""),
		Entry("under the longest name", "--set nameOverride="+strings.Repeat("n", 63)),
		Entry("when a common label claims the name", `--set commonLabels.app\.kubernetes\.io/name=sluice`),
	)

	It("admits only Sluice's pods, and the peers that are given", func() {
		ingress := func(arguments string) []networkingv1.NetworkPolicyIngressRule {
			return rendered[networkingv1.NetworkPolicy]("valkey/networkpolicy.yaml", enabled+"--set networkPolicy.enabled=true"+arguments).Spec.Ingress
		}
		sluice := networkingv1.NetworkPolicyPeer{PodSelector: deployment(enabled).Selector}
		Expect(ingress("")).To(ConsistOf(HaveField("From", ConsistOf(sluice))))
		Expect(ingress(",hostNetwork=true,networkPolicy.valkeyFrom[0].ipBlock.cidr=192.0.2.0/28")).To(ConsistOf(HaveField("From", ConsistOf(
			sluice, networkingv1.NetworkPolicyPeer{IPBlock: &networkingv1.IPBlock{CIDR: "192.0.2.0/28"}}))))
		Expect(render(enabled)).NotTo(ContainSubstring("kind: NetworkPolicy"))
	})

	It("has no variable in its arguments for the kubelet to replace with the password", func() {
		container := pod("").Containers[0]
		// The kubelet leaves the shell's $((...)) alone, because that is the name of no variable.
		Expect(append(container.Command, container.Args...)).NotTo(ContainElement(MatchRegexp(`\$\([^(]`)))
	})

	It("may fill half of its memory limit", func() {
		container := pod("--set valkey.resources.limits.memory=1G").Containers[0]
		Expect(container.Resources.Limits.Memory().String()).To(Equal("1G"))
		Expect(container.Env).To(ContainElement(beMemoryLimit("MEMORY_LIMIT")))

		By("running the command, with a valkey-server that prints its settings")
		bin := GinkgoT().TempDir()
		Expect(os.WriteFile(filepath.Join(bin, "valkey-server"), []byte("#!/bin/sh\ncat\n"), 0o700)).To(Succeed())
		command := exec.Command(container.Command[0], container.Command[1:]...)
		command.Env = []string{"PATH=" + bin + ":" + os.Getenv("PATH"), "REDISCLI_AUTH=word", "MEMORY_LIMIT=8589934592"}
		Expect(command.Output()).To(ContainSubstring("\nmaxmemory 4294967296\n"))
	})

	It("keeps its file on a claim of the given size and class, or else in an emptyDir", func() {
		claim := rendered[corev1.PersistentVolumeClaim]("valkey/volume.yaml", enabled+"--set valkey.persistence.size=5Gi,valkey.persistence.storageClass=fast")
		Expect(claim.Spec.StorageClassName).To(HaveValue(Equal("fast")))
		Expect(claim.Spec.Resources.Requests.Storage().String()).To(Equal("5Gi"))
		Expect(rendered[corev1.PersistentVolumeClaim]("valkey/volume.yaml", enabled).Spec.StorageClassName).To(BeNil(), "an empty class is not the default class")
		Expect(pod("").Volumes).To(ConsistOf(HaveField("PersistentVolumeClaim.ClaimName", claim.Name)))

		const off = "--set valkey.persistence.enabled=false"
		Expect(pod(off).Volumes).To(ConsistOf(HaveField("EmptyDir", Not(BeNil()))))
		Expect(render(enabled + off)).NotTo(ContainSubstring("kind: PersistentVolumeClaim"))
	})

	It("leaves the user to a platform that assigns one", func() {
		Expect(pod("--set valkey.podSecurityContext.runAsNonRoot=true").SecurityContext).To(Equal(&corev1.PodSecurityContext{RunAsNonRoot: new(true)}))
	})

	It("is scheduled by its own values, and not by Sluice's", func() {
		Expect(pod("--set nodeSelector.pool=sluice,valkey.nodeSelector.disk=ssd,valkey.tolerations[0].key=storage,valkey.priorityClassName=high")).To(And(
			HaveField("NodeSelector", Equal(map[string]string{"kubernetes.io/os": "linux", "disk": "ssd"})),
			HaveField("Tolerations", ConsistOf(HaveField("Key", "storage"))),
			HaveField("PriorityClassName", "high"),
		))
	})
})
