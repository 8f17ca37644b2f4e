package e2e_test

import (
	. "github.com/onsi/ginkgo/v2"

	"sluice.dev/sluice/test/internal/cluster"
	. "sluice.dev/sluice/test/internal/harness"
)

var _ = Describe("The status reports", func() {
	It("the 43 banned writes that passed while Sluice was frozen", func() {
		ExpectUncountedWrites(func(replica *cluster.Replica, write func()) *cluster.Replica {
			whileFrozen(replica, write)
			return replica
		})
	})
})
