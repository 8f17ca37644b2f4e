package main

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = DescribeTable("The starting policies limit the certificate requests of", func(user, groups, want string) {
	requests := burst(0, 150, user, `"username"`, `"groups":[`+groups+`],"username"`,
		`"resource":"pods","namespace":"a"`, `"resource":"certificatesigningrequests","apiGroup":"certificates.k8s.io"`)
	Expect(run(requests, "simulate", "-f", "../../internal/cli/builtin/policies.yaml")).To(MatchRegexp(`certificate-requests \(.*\): ` + want))
},
	Entry("a node", "system:node:a", `"system:nodes"`, "requests 150, refused 50,"),
	Entry("a node of EKS, which stays among the bootstrappers", "system:node:a", `"system:bootstrappers","system:nodes"`, "requests 150, refused 50,"),
	Entry("a user with no group", "agent", "", "requests 150, refused 50,"),
	Entry("no node that is joining", "system:bootstrap:abcdef", `"system:bootstrappers"`, "requests 0,"),
)

var _ = It("validate knows a resource that is newer than the API server of the specs", func() {
	Expect(run(clusterPolicy("p", "limit: 1, period: 1h, resourceRules: [{apiGroups: [scheduling.k8s.io], resources: [podgroups, podgroups/status], operations: ['*']}]"), "validate", "-f", "-")).
		To(HavePrefix("Found no error"))
})

var _ = DescribeTable("simulate, for a write that another webhook has refused,", func(refuser, want string) {
	const mutation = `"annotations":{"mutation.webhook.admission.k8s.io/round_0_index_0":"{\"configuration\":\"c\",\"webhook\":\"mutate.example.com\",\"mutated\":false}"},`
	log := event(0, "ci", `"code":201`, `"code":400,"message":"admission webhook \"`+refuser+`\" denied the request: no"`, `"objectRef"`, mutation+`"objectRef"`)
	Expect(run(log, "simulate", "-f", file(clusterPolicy("p", "limit: 1, period: 1h")))).To(ContainSubstring(want))
},
	Entry("leaves it out if that one mutates, because Sluice is then not asked", "mutate.example.com", "Skipped: failed before admission 1"),
	Entry("counts it if that one validates", "validate.example.com", "Writes replayed: 1"),
)
