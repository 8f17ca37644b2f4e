package chart_test

import (
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
)

var _ = Describe("The protected lists", func() {
	flags := func(spec appsv1.DeploymentSpec) []string {
		return slices.DeleteFunc(spec.Template.Spec.Containers[0].Args, func(arg string) bool { return !strings.HasPrefix(arg, "--protected-") })
	}

	It("give three flags by default", func() {
		defaults := flags(deployment(""))
		Expect(defaults).To(ConsistOf(HavePrefix("--protected-users="), HavePrefix("--protected-groups="), HavePrefix("--protected-namespaces=")))
	})

	DescribeTable("add to the default flags", func(protected string, added []string) {
		want, values := append(flags(deployment("")), added...), valuesFile("protected: {"+protected+"}")
		Expect(flags(deployment(values))).To(ConsistOf(want))
	},
		func(protected string, _ []string) string { return protected },
		Entry(nil, `extraUsers: [ci, "CN=ops,O=example"]`, []string{`--protected-extra-users=ci,"CN=ops,O=example"`}),
		Entry(nil, `extraGroups: ["ops:*"]`, []string{"--protected-extra-groups=ops:*"}),
		Entry(nil, "extraNamespaces: [valkey, dns]", []string{"--protected-extra-namespaces=valkey,dns"}),
		Entry(nil, "extraUsers: [], extraGroups: [], extraNamespaces: []", nil),
		Entry(nil, "infrastructure: null", nil),
		Entry(nil, "infrastructure: []", []string{"--protected-infrastructure="}),
		Entry(nil, `infrastructure: [cni, "storage-*"]`, []string{"--protected-infrastructure=cni,storage-*"}),
	)

	It("give an empty flag for a default list that was emptied", func() {
		Expect(flags(deployment(valuesFile("protected: {groups: []}")))).To(ContainElement("--protected-groups="))
	})

	DescribeTable("must be lists", func(list string) {
		output, err := template("--set protected." + list + "=one")
		Expect(err).To(HaveOccurred())
		Expect(output).To(And(ContainSubstring("schema"), ContainSubstring(list)))
	}, Entry(nil, "extraUsers"), Entry(nil, "extraGroups"), Entry(nil, "extraNamespaces"), Entry(nil, "infrastructure"))
})
