package replay

import (
	"net/http"
	"slices"
	"time"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/admission"
	"sluice.dev/sluice/internal/cli/auditlog"
	"sluice.dev/sluice/internal/exemption"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/limiter"
)

// maxNamesSize bounds what is kept of one write for each policy. Real names are a few hundred bytes.
const maxNamesSize = 64 << 10

// A pendingWrite is what is kept of a write between its assessment and its turn to be
// charged. Its fields are exported for gob.
type pendingWrite struct {
	At      time.Time
	AuditID string
	Number  int // in the order of reading

	User, Namespace, Name string
	Operation             v1alpha1.Operation
	Resource              policy.Resource
	Owner                 policy.Owner
	// Eviction has one entry for an eviction. It is not a pointer, because gob drops a pointer to zero.
	Eviction []eviction

	// Size is that of the object that was stored, if the log has it.
	Size int

	// Unnamed marks a request that left the name to the API server.
	Unnamed bool
	// Throttled and RetryAfter are what Sluice answered when the log was taken.
	Throttled  bool
	RetryAfter time.Duration

	Exemption exemption.Reason
	Charges   []charge
}

type eviction struct {
	UID                  string
	Grace                int64
	HasGrace, Propagates bool
}

type charge struct {
	Policy        int // an index into the set's policies
	Budget        policy.Budget
	Override, Key string
	Limit         limiter.Limit
	Cost          int
}

func newPendingWrite(e *auditlog.Event, w *policy.Write, assessment *admission.Assessment, policyIndex map[*policy.Policy]int) *pendingWrite {
	a := &pendingWrite{
		At: w.At.UTC(), AuditID: e.AuditID, User: w.User, Namespace: w.Namespace, Name: w.Name, Operation: w.Operation, Resource: w.Resource,
		Owner: w.Owner(), Unnamed: e.Object.Name == "", Exemption: assessment.Exemption,
	}
	if a.RetryAfter, a.Throttled = e.Throttled(); w.Object != nil && e.Status.Code < http.StatusBadRequest {
		a.Size = w.Object.Size
	}
	if v := w.Eviction; v != nil {
		if a.Eviction = []eviction{{UID: v.UID, HasGrace: v.GracePeriod != nil, Propagates: v.Propagates}}; v.GracePeriod != nil {
			a.Eviction[0].Grace = *v.GracePeriod
		}
	}
	for i := range assessment.Charges {
		c := &assessment.Charges[i]
		a.Charges = append(a.Charges, charge{policyIndex[c.Policy], c.Budget, c.Override, c.Key, c.Limit, c.Cost})
	}
	return a
}

// restore returns the write and its assessment, as far as charging needs them.
func (a *pendingWrite) restore(policies []*policy.Policy) (*policy.Write, *admission.Assessment) {
	w := &policy.Write{
		At: a.At, User: a.User, Namespace: a.Namespace, Name: a.Name, Operation: a.Operation, Resource: a.Resource, Object: &policy.Object{Owner: a.Owner},
	}
	for _, v := range a.Eviction {
		if w.Eviction = (&policy.Eviction{UID: v.UID, Propagates: v.Propagates}); v.HasGrace {
			w.Eviction.GracePeriod = &v.Grace
		}
	}
	assessment := &admission.Assessment{Exemption: a.Exemption}
	for _, c := range a.Charges {
		match := policy.Match{Policy: policies[c.Policy], Budget: c.Budget, Override: c.Override, Limit: c.Limit, Key: c.Key}
		assessment.Charges = append(assessment.Charges, admission.Charge{Match: match, Cost: c.Cost})
	}
	return w, assessment
}

// namesSize is the length of the text that the write's client and its log chose.
func (a *pendingWrite) namesSize() int {
	size := len(a.AuditID) + len(a.User) + len(a.Namespace) + len(a.Name) + len(a.Owner.Kind) + len(a.Owner.Name) +
		len(a.Resource.Group) + len(a.Resource.Name) + len(a.Resource.Subresource)
	for _, v := range a.Eviction {
		size += len(v.UID)
	}
	return size
}

func (a *pendingWrite) isTooLarge() bool {
	return a.namesSize() > maxNamesSize || slices.ContainsFunc(a.Charges, func(c charge) bool { return len(c.Key) > maxNamesSize })
}

// size is roughly the memory that the pendingWrite takes.
func (a *pendingWrite) size() int {
	const perCharge = 200
	size := a.namesSize()
	for _, c := range a.Charges {
		size += perCharge + 2*len(c.Key)
	}
	return size
}
