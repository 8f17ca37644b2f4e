package storage

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"sluice.dev/sluice/internal/apiservers"
	"sluice.dev/sluice/internal/testkit/policytest"
)

func TestStorage(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Storage")
}

var _ = It("reads only while it is wanted, takes the largest size, and says when that is stale", func(ctx context.Context) {
	var (
		clock   = policytest.NewClock()
		failure error
		reads   int
	)
	g := &Gauge{Clock: clock, Read: func(context.Context) ([]apiservers.Reading, string, error) {
		reads++
		return []apiservers.Reading{{StorageBytes: 7}, {StorageBytes: 9}}, "", failure
	}}
	sizeAfter := func(span time.Duration) int64 {
		for range span / tick {
			clock.Step(tick)
			g.step(ctx)
		}
		size, _ := g.Size()
		return size
	}
	Expect(sizeAfter(time.Minute)).To(BeZero())
	g.Follow(func() {})
	Expect(sizeAfter(time.Minute)).To(BeEquivalentTo(9))
	Expect(reads).To(Equal(3))

	failure = context.DeadlineExceeded
	Expect(sizeAfter(2 * interval)).To(BeEquivalentTo(9))
	Expect(g.Trouble()).To(BeEmpty())
	Expect(sizeAfter(interval)).To(BeZero())
	Expect(g.Trouble()).To(ContainSubstring("do not answer"))
})
