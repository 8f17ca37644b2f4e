package chart_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
)

var _ = Describe("The priority class", func() {
	It("is the chart's own for both pods, so that no quota on the system classes refuses them", func() {
		class := rendered[schedulingv1.PriorityClass]("priorityclass.yaml", "")
		Expect(class).To(And(HaveField("Name", Not(HavePrefix("system-"))), HaveField("Value", int32(1_000_000_000)), HaveField("GlobalDefault", false)))
		Expect(deployment("").Template.Spec.PriorityClassName).To(Equal(class.Name))
		Expect(rendered[appsv1.StatefulSet]("valkey/statefulset.yaml", "--set valkey.enabled=true").Spec.Template.Spec.PriorityClassName).To(Equal(class.Name))
	})

	It("can be another, or none", func() {
		Expect(deployment("--set priorityClassName=ours").Template.Spec.PriorityClassName).To(Equal("ours"))
		Expect(render("--set priorityClass.create=false")).NotTo(MatchRegexp("(?i)priorityClass"))
	})
})
