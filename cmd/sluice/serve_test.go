package main

import (
	"log/slog"
	"math"
	"runtime/debug"
	"strings"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("sluice serve", func() {
	// Flags that pass their checks get as far as the kubeconfig, which is missing.
	const missing = "missing-kubeconfig"
	serve := func(flags string) error {
		_, err := run("", strings.Fields("serve --kubeconfig="+missing+" "+flags)...)
		return err
	}

	DescribeTable("refuses, naming the cause,", func(flags, cause string) {
		Expect(serve(flags)).To(MatchError(ContainSubstring(cause)))
	},
		func(flags, _ string) string { return flags },
		Entry(nil, "--webhook-timeout=3s --max-delay=3s", "does not fit in --webhook-timeout"),
		Entry(nil, "--webhook-timeout=3s --max-delay=1s --max-delay 2.501s", "does not fit in --webhook-timeout"),
		Entry(nil, "--webhook-timeout=1s", "does not fit in --webhook-timeout"),
		Entry(nil, "--webhook-timeout=-1s", "does not fit in --webhook-timeout"),
		Entry(nil, "--termination-grace-period=60s --drain-delay=31s", "does not fit in --termination-grace-period"),
		Entry(nil, "--log-level=-1", "--log-level is -1"),
		Entry(nil, "--log-level=6", "--log-level is 6"),
	)

	DescribeTable("accepts", func(flags string) {
		Expect(serve(flags)).To(MatchError(ContainSubstring(missing)))
	},
		EntryDescription("%s"),
		Entry(nil, "--webhook-timeout=3s --max-delay=2.5s"),
		Entry(nil, "--termination-grace-period=60s --drain-delay=30s"),
		Entry(nil, "--max-delay=29s --drain-delay=1h"),
		Entry(nil, "--log-level=5"),
	)

	DescribeTable("logs down to", func(flags string, level int) {
		Expect(serve(flags)).To(MatchError(ContainSubstring(missing)))
		log := logr.FromSlogHandler(slog.Default().Handler())
		Expect(log.V(level).Enabled()).To(BeTrue())
		Expect(log.V(level + 1).Enabled()).To(BeFalse())
	}, Entry("level 0 by default", "", 0), Entry("the level that is given", "--log-level=2", 2))

	Describe("Go's memory limit", func() {
		const before = int64(900 << 20)
		BeforeEach(func() { DeferCleanup(debug.SetMemoryLimit, debug.SetMemoryLimit(before)) })

		DescribeTable("is", func(containerLimit, goMemLimit string, want int64) {
			GinkgoT().Setenv("SLUICE_MEMORY_LIMIT", containerLimit)
			GinkgoT().Setenv("GOMEMLIMIT", goMemLimit)
			Expect(serve("")).To(MatchError(ContainSubstring(missing)))
			Expect(debug.SetMemoryLimit(-1)).To(BeNumerically("~", want, want/1e6))
		},
			Entry("60% of the container's", "1000000000", "", int64(600_000_000)),
			Entry("60% of the largest that Kubernetes can give", "9223372036854775807", "", int64(math.MaxInt64/10*6)),
			Entry("left alone if the container has none", "", "", before),
			Entry("left alone if the user has set GOMEMLIMIT", "1000000000", "900MiB", before),
		)

		DescribeTable("is not guessed from", func(containerLimit string) {
			GinkgoT().Setenv("SLUICE_MEMORY_LIMIT", containerLimit)
			GinkgoT().Setenv("GOMEMLIMIT", "")
			Expect(serve("")).To(MatchError(ContainSubstring("want a number of bytes")))
		}, Entry("a quantity", "256Mi"), Entry("zero", "0"))
	})
})
