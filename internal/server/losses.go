package server

import (
	"k8s.io/utils/clock"

	"sluice.dev/sluice/internal/apiservers"
	"sluice.dev/sluice/internal/informers"
	"sluice.dev/sluice/internal/losses"
)

// A pricedCluster is the losses.Cluster of a replica.
type pricedCluster struct {
	*informers.Namespaces
	*informers.Inventory
	counts losses.Counts
	clock  clock.PassiveClock
}

func (c *pricedCluster) Objects(resource string) (int, bool) {
	return c.counts.Objects(resource, c.clock.Now())
}

func (c *pricedCluster) readCounts(m *apiservers.Metrics) {
	reading, _ := m.Storage()
	published := make(map[string]int64, len(reading.Counts))
	for resource, count := range reading.Counts {
		published[resource] = count.Objects
	}
	c.counts.Read(m.At, published)
}
