package webhook

import (
	"bytes"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/utils/clock"

	"sluice.dev/sluice/internal/admission"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/registration/webhookpath"
	"sluice.dev/sluice/internal/testkit/policytest"
)

// discard is a ResponseWriter that allocates nothing.
type discard struct{ header http.Header }

func (d *discard) Header() http.Header            { return d.header }
func (*discard) Write(p []byte) (int, error)      { return len(p), nil }
func (*discard) WriteHeader(status int)           { panic(status) }
func (*discard) SetReadDeadline(time.Time) error  { return nil }
func (*discard) SetWriteDeadline(time.Time) error { return nil }

// serving returns a function that has the handler answer a review once more.
func serving(spec string, review []byte) func() {
	token, routes := webhookpath.NewToken(), webhookpath.NewRouter(clock.RealClock{})
	routes.Open(token)
	policies := policy.NewSnapshot([]*policy.Policy{policytest.Compile("team-a", "p", spec)})
	handler := NewHandler(Options{
		Routes: routes, Decider: policytest.NewDecider(clock.RealClock{}), Policies: func() *policy.Snapshot { return policies },
		Observe: func(*policy.Write, *admission.Decision, time.Duration) {}, ObserveFault: func(int) {},
	})
	body, rw := bytes.NewReader(review), &discard{http.Header{}}
	r := httptest.NewRequest(http.MethodPost, token.LimitPath(), body)
	r.Header.Set("Content-Type", jsonType)
	return func() {
		_, _ = body.Seek(0, io.SeekStart)
		handler.ServeHTTP(rw, r)
	}
}

const admitting, refusing = "limit: 1000000, period: 1s", "limit: 0"

var _ = DescribeTable("A Pod's review takes few allocations", func(spec string, most int) {
	// The race detector empties each sync.Pool at random, so take the best of many runs.
	serve, fewest := serving(spec, podReview), math.Inf(1)
	for range 500 {
		fewest = min(fewest, testing.AllocsPerRun(1, serve))
	}
	Expect(fewest).To(BeNumerically("<=", most))
}, Entry("to admit", admitting, 30), Entry("to refuse", refusing, 33))

func BenchmarkHandler(b *testing.B) {
	RegisterTestingT(b)
	for name, spec := range map[string]string{"admit": admitting, "refuse": refusing} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for serve := serving(spec, podReview); b.Loop(); {
				serve()
			}
		})
	}
}
