package chart_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// beMemoryLimit matches a variable that the kubelet sets to the container's memory limit in bytes.
func beMemoryLimit(name string) OmegaMatcher {
	return Equal(corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{
		ResourceFieldRef: &corev1.ResourceFieldSelector{Resource: "limits.memory", Divisor: resource.MustParse("1")},
	}})
}

var _ = Describe("The memory limit", func() {
	container := func(arguments string) corev1.Container { return deployment(arguments).Template.Spec.Containers[0] }

	DescribeTable("reaches Sluice through the downward API", func(spelling string) {
		for _, arguments := range []string{
			"--set resources.limits.memory=" + spelling,
			valuesFile("resources: {limits: {memory: " + spelling + "}}"),
		} {
			got := container(arguments)
			Expect(got.Env).To(ContainElement(beMemoryLimit("SLUICE_MEMORY_LIMIT")), arguments)
			Expect(got.Resources.Limits.Memory().Cmp(resource.MustParse(spelling))).To(BeZero(), arguments)
		}
	}, EntryDescription("%s"), Entry(nil, "256Mi"), Entry(nil, "1.5G"), Entry(nil, "1e9"), Entry(nil, "268435456"))

	DescribeTable("is not passed on if there is none, because the kubelet would give the node's memory", func(resources string) {
		got := container(valuesFile("resources: " + resources))
		Expect(got.Env).NotTo(ContainElement(HaveField("Name", "SLUICE_MEMORY_LIMIT")))
		Expect(got.Resources.Limits.Memory().IsZero()).To(BeTrue())
	}, Entry(nil, "null"), Entry(nil, "{limits: null}"), Entry(nil, "{limits: {memory: null, cpu: 1}}"), Entry(nil, "{limits: {memory: 0}}"))

	It("leaves the request as it is, for the API server to judge", func() {
		resources := container("--set resources.requests.memory=1Gi").Resources
		Expect(resources.Requests.Memory().String()).To(Equal("1Gi"))
	})

	It("leaves GOMEMLIMIT to the user", func() {
		Expect(container("").Env).NotTo(ContainElement(HaveField("Name", "GOMEMLIMIT")))
		Expect(container("--set extraEnv[0].name=GOMEMLIMIT,extraEnv[0].value=900MiB").Env).
			To(ContainElement(corev1.EnvVar{Name: "GOMEMLIMIT", Value: "900MiB"}))
	})
})
