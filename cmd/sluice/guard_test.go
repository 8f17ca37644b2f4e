package main

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("With a storage guard in the files,", func() {
	const guard = "---\n{apiVersion: sluice.dev/v1alpha1, kind: StorageGuard, metadata: {name: cluster}, spec: {excludeSubjects: [{kind: User, name: backup}]}}\n"

	DescribeTable("explain says how it bears on a write", func(user, verb, want string) {
		Expect(run(guard, "explain", "-f", "-", "--as", user, verb, "secrets")).To(ContainSubstring(want))
	},
		Entry(nil, "dev", "create", "sees this write. To learn whether it would refuse the write now"),
		Entry(nil, "system:serviceaccount:kube-system:coredns", "update", "sees this write"),
		Entry(nil, "dev", "delete", "lets a deletion pass"),
		Entry(nil, "backup", "create", "never refuses this writer"),
		Entry(nil, "system:node:a", "create", "does not see this write"),
	)

	It("simulate replays the policies, and says why it leaves the guard out", func() {
		Expect(run(event(0, "dev"), "simulate", "-f", file(guard+clusterPolicy("p", "limit: 1, period: 1m")))).To(And(
			ContainSubstring("ClusterRateLimitPolicy p"), ContainSubstring("depends on the size of etcd, which a log does not show")))
		_, err := run(event(0, "dev"), "simulate", "-f", file(guard))
		Expect(err).To(MatchError(ContainSubstring("no policy to replay")))
	})
})
