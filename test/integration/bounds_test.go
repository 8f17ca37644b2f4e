package integration_test

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/test/internal/cluster"
	. "sluice.dev/sluice/test/internal/harness"
)

var _ = Describe("Under load", Serial, func() {
	var ns string
	BeforeEach(func() { ns = NewNamespace() })

	It("a flood of keys takes buckets from its own policy only, which says so", func() {
		caller, quiet := CallerOf(Running("maxBuckets=100")), NewNamespace()
		large, small := Apply(ns, "limit: 1, period: 1h"), Apply(quiet, "limit: 1, period: 1h")
		Expect(Admitted(User(quiet, "dev"), 1)).To(Equal(1))
		Expect(Admitted(User(ns, "offender"), 2)).To(Equal(1))

		Flood(caller, 2000, func(i int) []byte { return cluster.Review(ns, fmt.Sprint("user-", i), "") })

		Expect(Admitted(User(quiet, "dev"), 1) + Admitted(User(ns, "offender"), 1)).To(BeZero())
		Expect(Kube.Replicas[0].Metric("sluice_buckets")).To(And(BeNumerically(">", 0), BeNumerically("<=", 100)))
		Expect(AwaitCondition(large, "Degraded", v1alpha1.ReasonBucketsEvicted)).To(ContainSubstring("raise maxBuckets"))
		AwaitCondition(small, "Degraded", v1alpha1.ReasonExact)
	})

	It("a replica holds 8 requests for a namespace and 32 in all", Label("slow"), func() {
		// Each user's second request is held until 25s after their first. So no hold
		// ends, and makes room for another, while requests are still arriving.
		const namespaces, users = 5, 12
		replica := Running("maxDelay=29s", "webhook.timeoutSeconds=30")
		policy := Apply("", "algorithm: LeakyBucket, limit: 1, period: 25s, burst: 2, subjects: [{kind: User, name: 'dev-*'}]")
		caller := CallerOf(replica)
		post := func(namespace, user int) int {
			if Must(caller.Post(cluster.Review(fmt.Sprint("held-", namespace), fmt.Sprint("dev-", user), ""))) {
				return 1
			}
			return 0
		}
		for i := range namespaces * users {
			Expect(post(i/users, i%users)).To(Equal(1), "the first has no wait")
		}

		var held [namespaces]int
		Together(namespaces, func(namespace int) int {
			// A namespace starts once Sluice has decided on every request of those before it.
			Eventually(replica.Metric).WithArguments("sluice_decisions_total", KeyOf(policy)).
				Should(BeNumerically(">=", (namespaces+namespace)*users))
			held[namespace] = Together(users, func(user int) int { return post(namespace, user) })
			return 0
		})
		Expect(held).To(Equal([namespaces]int{8, 8, 8, 8, 0}))
	})

	It("stalled connections time out, and hold up nobody", Label("slow"), func() {
		replica := Running()
		Apply(ns, "limit: 1, period: 1h")
		caller := CallerOf(replica)
		stall := func(sent string) net.Conn {
			connection := Must(tls.Dial("tcp", caller.Address, caller.TLS))
			DeferCleanup(func() { _ = connection.Close() })
			Must(io.WriteString(connection, sent))
			Expect(connection.SetReadDeadline(time.Now().Add(45 * time.Second))).To(Succeed())
			return connection
		}
		request := "POST " + caller.Path + " HTTP/1.1\r\nHost: sluice\r\nContent-Type: application/json\r\n"
		inHeaders := stall(request)
		inBodies := []net.Conn{stall(request + "Content-Length: 100\r\n\r\n{"), stall(request + "Content-Length: 30000000\r\n\r\n{")}

		Expect(Admitted(User(ns, "dev"), 2)).To(Equal(1))
		for _, connection := range inBodies {
			Expect(bufio.NewReader(connection).ReadString('\n')).To(ContainSubstring("408"))
		}
		Expect(io.ReadAll(inHeaders)).Error().NotTo(HaveOccurred(), "the server must close the connection")
	})
})
