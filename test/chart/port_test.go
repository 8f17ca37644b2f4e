package chart_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = DescribeTable("The webhook's port", func(arguments string, port int) {
	pod := deployment(arguments).Template
	Expect(pod.Spec.Containers[0].Ports[0]).To(And(HaveField("Name", "webhook"), HaveField("ContainerPort", int32(port))))
	Expect(pod.Spec.Containers[0].Args).To(ContainElement(fmt.Sprint("--webhook-bind-address=:", port)))
	Expect(pod.Annotations).To(HaveKeyWithValue("config.linkerd.io/skip-inbound-ports", fmt.Sprint(port)))
},
	Entry("is one that private GKE can reach", "", 10250),
	Entry("is not the kubelet's with hostNetwork", "--set hostNetwork=true", 9443),
	Entry("nor on EKS, where a pod of Fargate shares its address with a kubelet", "--kube-version v1.33.5-eks-113cf36", 9443),
	Entry("also if a tool passes only the API groups of EKS", "--api-versions vpcresources.k8s.aws/v1beta1", 9443),
	Entry("is the one that is set", "--set webhook.port=8443", 8443),
)
