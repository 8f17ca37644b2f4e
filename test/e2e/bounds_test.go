package e2e_test

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"runtime"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/test/internal/cluster"
)

func callerOf(replica *cluster.Replica) *cluster.Caller {
	GinkgoHelper()
	caller := must(kube.NewCaller(context.Background(), replica))
	DeferCleanup(caller.Close)
	return caller
}

// flood posts reviews from 8 clients, and returns how many were allowed.
func flood(caller *cluster.Caller, reviews int, review func(i int) []byte) int {
	const clients = 8
	return together(clients, func(first int) (allowed int) {
		for i := first; i < reviews; i += clients {
			if must(caller.Post(review(i))) {
				allowed++
			}
		}
		return allowed
	})
}

var _ = Describe("Under load", Serial, func() {
	var ns string
	BeforeEach(func() { ns = newNamespace() })

	It("a flood of keys takes buckets from its own policy only, which says so", func() {
		caller, quiet := callerOf(running("maxBuckets=100")), newNamespace()
		large, small := apply(ns, "limit: 1, period: 1h"), apply(quiet, "limit: 1, period: 1h")
		Expect(admitted(user(quiet, "dev"), 1)).To(Equal(1))
		Expect(admitted(user(ns, "offender"), 2)).To(Equal(1))

		flood(caller, 2000, func(i int) []byte { return cluster.Review(ns, fmt.Sprint("user-", i), "") })

		Expect(admitted(user(quiet, "dev"), 1) + admitted(user(ns, "offender"), 1)).To(BeZero())
		Expect(kube.replicas[0].Metric("sluice_buckets")).To(And(BeNumerically(">", 0), BeNumerically("<=", 100)))
		Expect(awaitCondition(large, "Degraded", v1alpha1.ReasonBucketsEvicted)).To(ContainSubstring("raise maxBuckets"))
		awaitCondition(small, "Degraded", v1alpha1.ReasonExact)
	})

	It("memory stays under the chart's limit with the table full and 64 reviews of 12 MB at once", func() {
		if runtime.GOOS != "linux" {
			Skip("reading a process's memory needs Linux")
		}
		killReplicas()
		replica := running()
		for range 9 {
			submit(ns, "algorithm: SlidingWindow, limit: 100, period: 24h")
		}
		apply(ns, "algorithm: SlidingWindow, limit: 100, period: 24h")
		caller := callerOf(replica)
		flood(caller, 20_000, func(i int) []byte { return cluster.Review(ns, fmt.Sprint("user-", i), "") })
		Expect(replica.Metric("sluice_buckets")).To(BeNumerically("~", 196_500, 3500), "the table must be full, but for one eviction")

		large := cluster.Review(ns, "user-0", strings.Repeat("x", 12_000_000))
		together(64, func(int) int {
			Expect(caller.Post(large)).To(BeTrue())
			return 0
		})
		peak := must(replica.PeakMemory()) >> 20
		AddReportEntry(fmt.Sprintf("peak memory %d MiB", peak))
		Expect(peak).To(BeNumerically("<", 256))
	})

	It("a replica holds 8 requests for a namespace and 32 in all", func() {
		// Each user's second request is held until 25s after their first. So no hold
		// ends, and makes room for another, while requests are still arriving.
		const namespaces, users = 5, 12
		replica := running("maxDelay=29s", "webhook.timeoutSeconds=30")
		policy := apply("", "algorithm: LeakyBucket, limit: 1, period: 25s, burst: 2, subjects: [{kind: User, name: 'dev-*'}]")
		caller := callerOf(replica)
		post := func(namespace, user int) int {
			if must(caller.Post(cluster.Review(fmt.Sprint("held-", namespace), fmt.Sprint("dev-", user), ""))) {
				return 1
			}
			return 0
		}
		for i := range namespaces * users {
			Expect(post(i/users, i%users)).To(Equal(1), "the first has no wait")
		}

		var held [namespaces]int
		together(namespaces, func(namespace int) int {
			// A namespace starts once Sluice has decided on every request of those before it.
			Eventually(replica.Metric).WithArguments("sluice_decisions_total", keyOf(policy)).
				Should(BeNumerically(">=", (namespaces+namespace)*users))
			held[namespace] = together(users, func(user int) int { return post(namespace, user) })
			return 0
		})
		Expect(held).To(Equal([namespaces]int{8, 8, 8, 8, 0}))
	})

	It("stalled connections time out, and hold up nobody", func() {
		replica := running()
		apply(ns, "limit: 1, period: 1h")
		caller := callerOf(replica)
		stall := func(sent string) net.Conn {
			connection := must(tls.Dial("tcp", caller.Address, caller.TLS))
			DeferCleanup(func() { _ = connection.Close() })
			must(io.WriteString(connection, sent))
			Expect(connection.SetReadDeadline(time.Now().Add(45 * time.Second))).To(Succeed())
			return connection
		}
		request := "POST " + caller.Path + " HTTP/1.1\r\nHost: sluice\r\nContent-Type: application/json\r\n"
		inHeaders := stall(request)
		inBodies := []net.Conn{stall(request + "Content-Length: 100\r\n\r\n{"), stall(request + "Content-Length: 30000000\r\n\r\n{")}

		Expect(admitted(user(ns, "dev"), 2)).To(Equal(1))
		for _, connection := range inBodies {
			Expect(bufio.NewReader(connection).ReadString('\n')).To(ContainSubstring("408"))
		}
		Expect(io.ReadAll(inHeaders)).Error().NotTo(HaveOccurred(), "the server must close the connection")
	})
})
