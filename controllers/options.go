package controllers

import (
	"sync/atomic"
	"time"

	"k8s.io/utils/clock"

	"sluice.dev/sluice/internal/admission/lockout"
	"sluice.dev/sluice/internal/apiservers"
	"sluice.dev/sluice/internal/certs"
	"sluice.dev/sluice/internal/exemption"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/registration/webhookpath"
	"sluice.dev/sluice/internal/server/faults"
	"sluice.dev/sluice/internal/server/peers"
	"sluice.dev/sluice/internal/server/readiness"
	"sluice.dev/sluice/internal/server/storage"
	"sluice.dev/sluice/internal/server/tally"
)

// Options wires the controllers into the sluice command. Setup hands each
// reconciler only the parts that it needs.
type Options struct {
	// Namespace is Sluice's own, and Configuration names its
	// ValidatingWebhookConfiguration.
	Namespace, Configuration string

	Protection      exemption.Protection
	NamespaceLabels policy.NamespaceLabels
	Routes          *webhookpath.Table
	Tally           *tally.Tally
	Readiness       *readiness.Board
	Journal         *faults.Journal
	Peers           *peers.Table
	Lockouts        *lockout.Table
	Storage         *storage.Gauge
	APIServers      *apiservers.Pool

	// Exemptions is where the controllers keep the table for Protection. It is
	// set before State has any policies.
	Exemptions *atomic.Pointer[exemption.Table]

	// Now replaces the real clock, if it is set.
	Now func() time.Time

	// Certs is nil when another party keeps the caBundle.
	Certs *certs.Keeper

	// Forget drops the buckets of a policy that was deleted.
	Forget func(group string)

	// StoreFailedWithin is not used.
	//
	// Deprecated: Faults of the store come through Journal.
	StoreFailedWithin func(time.Duration) bool

	// Draining reports whether this replica is shutting down. It then leaves
	// the registration and the Ready condition to its successors.
	Draining func() bool
}

func (o *Options) clock() clock.PassiveClock {
	if o.Now == nil {
		return clock.RealClock{}
	}
	return funcClock(o.Now)
}

// funcClock makes a clock of Options.Now.
type funcClock func() time.Time

func (now funcClock) Now() time.Time                  { return now() }
func (now funcClock) Since(t time.Time) time.Duration { return now().Sub(t) }
