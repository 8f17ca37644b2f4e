// Package storetest holds the specs that every limiter.Store must pass.
// Each spec has a store and a clock of its own, so there is no lock.
package storetest

import (
	"context"
	"flag"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"sluice.dev/sluice/limiter"
)

const tick = time.Microsecond

// A Factory returns an empty store that reads the given clock.
type Factory func(now func() time.Time) limiter.Store

// Conformance declares the specs in the enclosing container.
func Conformance(factory Factory) {
	Describe("known answers", func() { knownAnswers(factory) })
	Describe("stacked limits", func() { stackedLimits(factory) })
	Describe("edits", func() { edits(factory) })
	Describe("properties", func() { properties(factory) })
	Describe("costs and balances", func() { costsAndBalances(factory) })
	Describe("bad arguments", func() { badArguments(factory) })
}

// Start is when the clock of a spec starts: a midnight, so that slots align.
func Start() time.Time { return time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC) }

// EachAlgorithm returns a table entry for each algorithm.
func EachAlgorithm() []TableEntry {
	return []TableEntry{
		Entry("TokenBucket", limiter.TokenBucket),
		Entry("LeakyBucket", limiter.LeakyBucket),
		Entry("FixedWindow", limiter.FixedWindow),
		Entry("SlidingWindow", limiter.SlidingWindow),
	}
}

// Property checks a property with a fixed seed, unless -rapid.seed gives another.
func Property(property func(*rapid.T)) {
	GinkgoHelper()
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		Expect(seed.Set("1")).To(Succeed())
	}
	rapid.Check(GinkgoT(), property)
}

// A rig is a store and its clock.
type rig struct {
	Gomega
	store   limiter.Store
	elapsed time.Duration
}

func newRig(g Gomega, factory Factory) *rig {
	r := &rig{Gomega: g}
	r.store = factory(func() time.Time { return Start().Add(r.elapsed) })
	return r
}

func (r *rig) takeAll(checks []limiter.Check, cost int) limiter.Verdict {
	GinkgoHelper()
	verdict, err := r.store.Take(context.Background(), checks, cost)
	r.Expect(err).NotTo(HaveOccurred())
	return verdict
}

func (r *rig) take(limit limiter.Limit, cost int) limiter.Verdict {
	GinkgoHelper()
	return r.takeAll([]limiter.Check{{Group: "g", Key: "k", Limit: limit}}, cost)
}

// count sends n requests and returns how many were admitted.
func (r *rig) count(limit limiter.Limit, n int) int {
	GinkgoHelper()
	return r.countAll([]limiter.Check{{Group: "g", Key: "k", Limit: limit}}, n)
}

func (r *rig) countAll(checks []limiter.Check, n int) (admitted int) {
	GinkgoHelper()
	for range n {
		if r.takeAll(checks, 1).Admitted() {
			admitted++
		}
	}
	return admitted
}
