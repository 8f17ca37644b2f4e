package peers_test

import (
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"sluice.dev/sluice/internal/registration/webhookpath"
	"sluice.dev/sluice/internal/server/peers"
	"sluice.dev/sluice/internal/testkit/policytest"
)

func TestPeers(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Peers")
}

var _ = DescribeTable("A replica whose probes another answers", func(shared bool, other webhookpath.Counting, probes int, apart bool) {
	clock := policytest.NewClock()
	table := peers.New("self", shared, func() bool { return false }, clock)
	for range probes {
		clock.Step(5 * time.Second)
		table.Answered(webhookpath.Echo{Replica: "other", Counting: other})
	}
	Expect([]bool{table.Apart(), table.Alone()}).To(Equal([]bool{apart, false}))

	for range 7 {
		clock.Step(5 * time.Second)
		table.Answered(webhookpath.Echo{Replica: "self", Counting: table.Probed("self")})
	}
	Expect([]bool{table.Apart(), table.Alone()}).To(Equal([]bool{false, true}), "once the other has gone")
},
	Entry("counts apart if that lasts", false, webhookpath.Alone, 5, true),
	Entry("does not in a rollout's overlap", false, webhookpath.Alone, 4, false),
	Entry("does not during a long drain", false, webhookpath.Leaving, 20, false),
	Entry("does not on a shared store", true, webhookpath.Shared, 20, false),
	Entry("does if only one of them has the store", true, webhookpath.Alone, 5, true),
)
