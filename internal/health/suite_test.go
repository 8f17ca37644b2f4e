package health_test

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	clocktesting "k8s.io/utils/clock/testing"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/apiservers"
	"sluice.dev/sluice/internal/health"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/policy/diagnosis"
	"sluice.dev/sluice/internal/testkit/healthtest"
	"sluice.dev/sluice/internal/testkit/policytest"
)

func TestHealth(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Health")
}

// An installation is some replicas, their records and their clock.
type installation struct {
	healthtest.Cluster
	clock   *clocktesting.FakeClock
	created time.Time // of the policies
}

func newInstallation() *installation {
	clock := policytest.NewClock()
	return &installation{clock: clock, created: clock.Now().Add(-time.Hour)}
}

// start returns a replica that serves, with a checkpoint, and has found nothing wrong.
func (i *installation) start(pod string) *health.Replicas {
	GinkgoHelper()
	i.clock.Step(time.Second)
	r := i.NewReplica(pod, i.clock)
	r.Restarted = len(i.Records) > 0
	r.Update(func(own *health.Record) {
		own.Ready, own.Loaded, own.Store.Checkpoint = i.clock.Now(), &health.Versions{}, true
		own.Probe = &health.Probe{Coverage: apiservers.Coverage{Seen: 1, Total: 1}}
	})
	Expect(r.Join(context.Background())).To(Succeed())
	return r
}

// verified is start, for a replica that has also read the API servers' counters.
func (i *installation) verified(pod string) *health.Replicas {
	GinkgoHelper()
	r := i.start(pod)
	r.Update(func(own *health.Record) {
		own.Store = health.Store{Shared: true}
		own.FailedOpen = health.FailedOpen{At: i.clock.Now().Add(1), Calls: map[int64]int64{}}
	})
	r.Tick(i.Records)
	return r
}

// run lets some seconds pass for the replicas that can reach the API server.
func (i *installation) run(span time.Duration, replicas ...*health.Replicas) {
	for range span / time.Second {
		i.clock.Step(time.Second)
		for _, r := range replicas {
			r.Tick(i.Records)
		}
	}
}

func (i *installation) stop(r *health.Replicas) {
	r.Update(func(own *health.Record) { own.Draining, own.Stopped = true, true })
	r.Tick(i.Records)
}

func (i *installation) facts(p *policy.Policy) *health.PolicyFacts {
	return &health.PolicyFacts{Policy: p, Created: i.created, Diagnosis: diagnosis.Finding{Reason: v1alpha1.ReasonActive, Message: "Counted."}}
}

// degraded returns what a replica wants the condition of an old cluster policy to say.
func (i *installation) degraded(r *health.Replicas) diagnosis.Finding {
	return r.View().Conditions(i.facts(policytest.Compile("", "p", ""))).Degraded
}

func finding(reason, pattern string) OmegaMatcher {
	return And(HaveField("Reason", reason), HaveField("Message", MatchRegexp(pattern)))
}
