package losses_test

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"sluice.dev/sluice/internal/losses"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/testkit/writes"
)

var _ = Describe("The count of a CRD's objects", func() {
	const widgets = "widgets.example.com"
	var (
		counts *losses.Counts
		now    time.Time
	)
	read := func(after time.Duration, objects int64) {
		now = now.Add(after)
		counts.Read(now, map[string]int64{widgets: objects})
	}
	observe := func(changes ...writes.Change) {
		counts.Observe(writes.New(append(changes, func(w *policy.Write) { w.At = now.Add(time.Second) })...))
	}
	remove := func(from, to int) {
		for i := from; i < to; i++ {
			observe(writes.Deleting(widgets, fmt.Sprint(i), ""))
		}
	}
	objects := func() int {
		n, ok := counts.Objects(widgets, now)
		return map[bool]int{true: n, false: -1}[ok]
	}
	BeforeEach(func() {
		counts, now = &losses.Counts{}, time.Unix(1e9, 0)
		read(0, 20)
	})

	It("follows the creates and deletes since the reading, but no repeat and no dry run", func() {
		remove(0, 15)
		remove(0, 15)
		observe(writes.To("CREATE", "example.com", "widgets"))
		observe(writes.Deleting(widgets, "dry", ""), func(w *policy.Write) { w.DryRun = true })
		Expect(objects()).To(Equal(6))
	})

	It("keeps those while the API server may not have counted again, and never takes them off twice", func() {
		remove(0, 15)
		read(100*time.Second, 20)
		Expect(objects()).To(Equal(5))
		read(20*time.Second, 5)
		Expect(objects()).To(Equal(5))
	})

	It("keeps the rest of those when the API server has counted in the middle of them", func() {
		remove(0, 20)
		read(30*time.Second, 19)
		Expect(objects()).To(BeZero())
		read(30*time.Second, 25)
		Expect(objects()).To(Equal(25), "a count that they do not explain")
	})

	It("does not drift under deletes whose objects are made again unseen", func() {
		for round := range 50 {
			remove(round, round+1)
			read(100*time.Second, 20)
		}
		Expect(objects()).To(Equal(19))
	})

	It("is not known if the API server does not know it, or has not said for ten minutes", func() {
		now = now.Add(11 * time.Minute)
		Expect(objects()).To(Equal(-1))
		read(0, -1)
		Expect(objects()).To(Equal(-1))
	})
})
