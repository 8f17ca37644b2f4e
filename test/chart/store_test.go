package chart_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/yaml"
)

// ofKind returns the objects of one kind in what Helm has printed.
func ofKind[T any](kind, output string) (objects []T) {
	GinkgoHelper()
	for document := range strings.SplitSeq(output, "\n---\n") {
		if strings.Contains(document, "\nkind: "+kind+"\n") {
			var object T
			Expect(yaml.UnmarshalStrict([]byte(document), &object)).To(Succeed())
			objects = append(objects, object)
		}
	}
	return objects
}

var _ = Describe("Where Sluice keeps its state", func() {
	DescribeTable("is rendered empty, and the Role names just that beside reading pods,", func(arguments string, want ...string) {
		output := render(arguments)

		var objects, allowed []string
		for _, secret := range ofKind[corev1.Secret]("Secret", output) {
			Expect(secret).To(And(HaveField("Data", BeNil()), HaveField("StringData", BeNil())))
			objects = append(objects, "secrets/"+secret.Name)
		}
		for _, configMap := range ofKind[corev1.ConfigMap]("ConfigMap", output) {
			Expect(configMap.Data).To(BeNil())
			objects = append(objects, "configmaps/"+configMap.Name)
		}
		getPods := rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: []string{"get"}}
		var rules []rbacv1.PolicyRule
		Expect(ofKind[rbacv1.Role]("Role", output)[0].Rules).To(And(ContainElement(getPods), ContainElement(Not(Equal(getPods)), &rules)))
		for _, rule := range rules {
			Expect(rule.Verbs).To(ContainElements("get", "update"))
			Expect(rule.ResourceNames).NotTo(BeEmpty())
			for _, name := range rule.ResourceNames {
				allowed = append(allowed, strings.Join(rule.Resources, ",")+"/"+name)
			}
		}
		Expect(objects).To(ConsistOf(want))
		Expect(allowed).To(ConsistOf(want))
	},
		Entry("by default", "", "configmaps/sluice-history", "configmaps/sluice-journal", "secrets/sluice-ca", "secrets/sluice-checkpoint"),
		Entry("with cert-manager", "--set certManager.enabled=true", "configmaps/sluice-history", "configmaps/sluice-journal", "secrets/sluice-checkpoint"),
		Entry("with no checkpoint", "--set checkpoint.enabled=false", "configmaps/sluice-history", "configmaps/sluice-journal", "secrets/sluice-ca"),
		Entry("with a store", "--set store.url=valkey://v", "configmaps/sluice-history", "configmaps/sluice-journal", "secrets/sluice-ca"),
		Entry("with Valkey", "--set valkey.enabled=true", "configmaps/sluice-history", "configmaps/sluice-journal", "secrets/sluice-ca", "secrets/sluice-valkey"),
	)

	It("needs a flag only to turn the checkpoint off", func() {
		Expect(deployment("").Template.Spec.Containers[0].Args).NotTo(ContainElement(HavePrefix("--checkpoint")))
		Expect(deployment("--set checkpoint.enabled=false").Template.Spec.Containers[0].Args).To(ContainElement("--checkpoint=false"))
	})

	It("can be a store that asks for a client certificate", func() {
		pod := deployment("--set store.url=valkeys://v,store.clientCertSecret=mine").Template.Spec
		Expect(pod.Volumes).To(ConsistOf(HaveField("Secret.SecretName", "mine")))
		Expect(pod.Containers[0].VolumeMounts).To(ConsistOf(HaveField("Name", pod.Volumes[0].Name)))
		Expect(pod.Containers[0].Args).To(ContainElement("--store-client-cert-dir=" + pod.Containers[0].VolumeMounts[0].MountPath))
	})

	It("can be behind Sentinels that have a user of their own", func() {
		Expect(deployment("--set store.url=valkey://v,store.existingSecret=mine").Template.Spec.Containers[0].Env).To(ContainElement(And(
			HaveField("Name", "SLUICE_STORE_SENTINEL_USERNAME"),
			HaveField("ValueFrom.SecretKeyRef", And(
				HaveField("Name", "mine"), HaveField("Key", "sentinel-username"), HaveField("Optional", HaveValue(BeTrue())))),
		)))
	})
})
