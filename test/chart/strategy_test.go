package chart_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/yaml"
)

var _ = DescribeTable("The update strategy", func(values, strategy string) {
	var want appsv1.DeploymentStrategy
	Expect(yaml.UnmarshalStrict([]byte(strategy), &want)).To(Succeed())
	arguments := "--set store.url=valkey://v," + values
	Expect(deployment(arguments).Strategy).To(Equal(want))
},
	Entry("starts the new pod first", "hostNetwork=false",
		"{type: RollingUpdate, rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}"),
	Entry("stops the only pod first on the host's network", "hostNetwork=true",
		"{type: Recreate}"),
	Entry("stops one of several pods first on the host's network", "hostNetwork=true,replicaCount=3",
		"{type: RollingUpdate, rollingUpdate: {maxSurge: 1, maxUnavailable: 1}}"),
	Entry("does so too if a percentage rounds down to no pod", "hostNetwork=true,replicaCount=3,strategy.rollingUpdate.maxUnavailable=33%",
		"{type: RollingUpdate, rollingUpdate: {maxSurge: 1, maxUnavailable: 1}}"),
	Entry("does so too if Kubernetes' default rounds down to no pod", "hostNetwork=true,replicaCount=3,strategy.rollingUpdate=null",
		"{type: RollingUpdate, rollingUpdate: {maxUnavailable: 1}}"),
	Entry("keeps a number that frees a node", "hostNetwork=true,replicaCount=3,strategy.rollingUpdate.maxUnavailable=2",
		"{type: RollingUpdate, rollingUpdate: {maxSurge: 1, maxUnavailable: 2}}"),
	Entry("keeps a percentage that frees a node", "hostNetwork=true,replicaCount=3,strategy.rollingUpdate.maxUnavailable=34%",
		"{type: RollingUpdate, rollingUpdate: {maxSurge: 1, maxUnavailable: 34%}}"),
	Entry("keeps Recreate", "hostNetwork=true,replicaCount=3,strategy.type=Recreate",
		"{type: Recreate}"),
	Entry("starts the new pod first if a node is spare", "hostNetwork=true,hostNetworkSpareNode=true",
		"{type: RollingUpdate, rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}"),
)
