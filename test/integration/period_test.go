package integration_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"sluice.dev/sluice/internal/testkit/valkeytest"
	. "sluice.dev/sluice/test/internal/harness"
)

var _ = DescribeTable("Counts come back when the period goes from 1h to 2h and back", func(run func()) {
	run()
	ns := NewNamespace()
	policy, dev := Apply(ns, "limit: 5, period: 1h"), User(ns, "dev")
	Expect(Admitted(dev, 3)).To(Equal(3))
	Edit(policy, `{"spec":{"period":"2h"}}`)
	Expect(Admitted(dev, 8)).To(Equal(5))
	Edit(policy, `{"spec":{"period":"1h"}}`)
	Expect(Admitted(dev, 8)).To(Equal(2))
},
	Entry("in memory", func() { Running() }),
	Entry("on Valkey", func() {
		Running("store.url=" + valkeytest.Start().URL())
	}),
)
