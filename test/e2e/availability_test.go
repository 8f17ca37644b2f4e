package e2e_test

import (
	"context"
	"fmt"
	"syscall"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	. "sluice.dev/sluice/test/internal/harness"
)

var _ = Describe("The cluster keeps working", func() {
	var ns string
	BeforeEach(func() { ns = NewNamespace() })

	It("while Sluice hangs under a wildcard policy", func(ctx context.Context) {
		// The timeout is long, so that a slow machine does not pass for a call to the webhook.
		const timeout = 10 * time.Second
		replica, write := Running(fmt.Sprint("webhook.timeoutSeconds=", timeout.Seconds())), ProtectedWrites(ctx, ns)
		Apply("", "limit: 0, period: 1h, "+EveryWrite)
		replica.Signal(syscall.SIGSTOP)
		defer replica.Signal(syscall.SIGCONT)

		began := time.Now()
		write()
		Expect(time.Since(began)).To(BeNumerically("<", timeout), "no protected write may wait for the webhook")

		began = time.Now()
		Expect(User(ns, "dev").Create(ctx)).To(Succeed())
		Expect(time.Since(began)).To(BeNumerically(">=", timeout))
	})
})
