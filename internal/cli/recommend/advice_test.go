package recommend

import (
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/sets"

	"sluice.dev/sluice/internal/history"
	"sluice.dev/sluice/internal/testkit/policytest"
)

func TestRecommend(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Recommend")
}

var _ = DescribeTable("Losses whose writers' names there was no room for", func(stopped []string, getRoom bool) {
	p := &observedPolicy{
		Policy:  policytest.Compile("", "losses", "unit: Losses, limit: 250, period: 24h, per: [User, Namespace]"),
		demands: []history.Demand{{Folded: 3, Peak: 150, Backlog: 150}},
		span:    7 * 24 * time.Hour, stopped: sets.New(stopped...),
	}
	Expect(advise(p, 2, true).changes()).To(Equal(getRoom))
},
	Entry("get room if Sluice has stopped nobody", nil, true),
	Entry("get none if they may be part of a stopped prune", []string{"pruner"}, false),
)
