package apiservers

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"
	clocktesting "k8s.io/utils/clock/testing"

	"sluice.dev/sluice/internal/timing"
)

var _ = Describe("The observer", func() {
	var (
		clock         *clocktesting.FakeClock
		o             *Observer
		reads, status atomic.Int64
	)
	BeforeEach(func() {
		reads.Store(0)
		status.Store(http.StatusOK)
		mux := http.NewServeMux()
		mux.HandleFunc("/metrics", func(rw http.ResponseWriter, _ *http.Request) {
			reads.Add(1)
			rw.WriteHeader(int(status.Load()))
			fmt.Fprintln(rw, "apiserver_storage_size_bytes{id=\"a\"} 9\napiserver_storage_size_bytes{id=\"b\"} 7")
		})
		server := httptest.NewServer(mux)
		DeferCleanup(server.Close)

		var err error
		clock = clocktesting.NewFakeClock(time.Unix(1e9, 0))
		o, err = NewObserver(&rest.Config{Host: server.URL, QPS: -1}, clock, timing.Default())
		Expect(err).NotTo(HaveOccurred())
		o.OnChange = func() {}
	})

	It("reads the metrics once for all who need them", func(ctx context.Context) {
		for range 100 {
			o.Metrics(ctx, 20*time.Second)
			o.Metrics(ctx, 100*time.Second)
			clock.Step(time.Second)
		}
		Expect(reads.Load()).To(BeEquivalentTo(5))
	})

	It("gives the largest size of etcd while that is wanted, and says when it is stale", func(ctx context.Context) {
		after := func(readings int) string {
			for range readings {
				clock.Step(o.intervals.Storage)
				o.Metrics(ctx, o.intervals.Storage)
			}
			bytes, problem := o.StorageSize()
			return fmt.Sprint(bytes, " ", problem)
		}
		Expect(after(1)).To(Equal("0 "))
		o.WantStorageSize(true)
		Expect(after(0)).To(Equal("9 "))
		status.Store(http.StatusForbidden)
		Expect(after(2)).To(Equal("9 "))
		Expect(after(1)).To(Equal("0 forbidden"))
	})
})
