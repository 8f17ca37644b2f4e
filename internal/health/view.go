package health

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/policy/diagnosis"
	"sluice.dev/sluice/internal/storageguard"
)

// A View is the records of the running replicas at one time.
type View struct {
	installation *Options
	now          time.Time

	own     Record
	records []Record // by ID, so that every replica has them in the same order
	// inherited has the latest of what one replica passes on to the next.
	inherited Record
	faults    []Fault // one for each episode, with the worst first
}

// NewView takes ownership of the records, of which the first is the viewer's own.
func NewView(installation *Options, now time.Time, records []Record) *View {
	v := &View{installation: installation, now: now, own: records[0], records: records}
	slices.SortFunc(records, func(a, b Record) int { return cmp.Compare(a.ID, b.ID) })
	for i := range records {
		v.inherited.inherit(&records[i])
		for _, f := range records[i].Faults {
			if !f.expired(now) {
				v.faults = withFault(v.faults, f)
			}
		}
	}
	slices.SortStableFunc(v.faults, compareFaults)
	return v
}

// Reachable reports whether this replica last saw the API servers call the webhook.
func (v *View) Reachable() bool { return v.own.Probe != nil && v.own.Probe.Failure == "" }

// Faults returns those that are shown, with the worst first. Do not change the slice.
func (v *View) Faults() []Fault { return v.faults }

// Has reports whether a fault of a cause is shown.
func (v *View) Has(cause Cause) bool { return v.find(cause) != nil }

func (v *View) find(cause Cause) *Fault {
	if i := slices.IndexFunc(v.faults, func(f Fault) bool { return f.Cause == cause }); i >= 0 {
		return &v.faults[i]
	}
	return nil
}

// Answering returns how many replicas can answer calls. That always includes the viewer.
func (v *View) Answering() (replicas int) {
	for i := range v.records {
		if r := &v.records[i]; r.ID == v.own.ID || r.Loaded != nil {
			replicas++
		}
	}
	return replicas
}

// StorageState returns the worst state of any replica's storage guard.
func (v *View) StorageState() (state v1alpha1.StorageState) {
	for i := range v.records {
		state = storageguard.Worse(state, v.records[i].Storage)
	}
	return state
}

// InRollout reports whether any replica has only just started. One with other settings,
// or of an older release, may then still be running beside it.
func (v *View) InRollout() bool {
	return slices.ContainsFunc(v.records, func(r Record) bool { return v.now.Sub(r.Started) < v.installation.Intervals.Rollout })
}

// A Change is the creation or the last edit of a policy or a grant.
type Change struct {
	// Versions is what a replica must have loaded to know of the change.
	Versions Versions
	// Seen is when this replica first saw it.
	Seen time.Time
}

// PolicyFacts are what a policy's conditions depend on, besides the records.
type PolicyFacts struct {
	Policy  *policy.Policy
	Created time.Time
	Change  Change
	// Diagnosis is what the policy would do if its writes reached every replica.
	Diagnosis diagnosis.Finding
	// Faults are those of the policy alone.
	Faults []v1alpha1.PolicyFault
}

// Conditions are what a policy's status should say. A finding is zero while it is too
// early to tell, and the status then keeps the one that it has.
type Conditions struct {
	Ready, Degraded diagnosis.Finding
	// DegradedAt is the time of the latest fault, in Unix seconds, or zero if the policy is not Degraded.
	DegradedAt int64
}

// Conditions returns those of a policy.
func (v *View) Conditions(facts *PolicyFacts) Conditions {
	c := Conditions{Ready: v.ready(facts)}
	c.Degraded, c.DegradedAt = v.degraded(facts)
	return c
}

func (v *View) ready(facts *PolicyFacts) diagnosis.Finding {
	if expiry, expired := diagnosis.Expiry(facts.Policy); expired {
		return expiry
	}
	var partial *Probe
	for i := range v.records {
		switch probe := v.records[i].Probe; {
		case probe == nil || v.records[i].Draining:
		case probe.Failure != "":
			return v.installation.DescribeProbe(probe)
		case !probe.Coverage.Complete() && (partial == nil || probe.Coverage.Seen < partial.Coverage.Seen):
			partial = probe
		}
	}
	finding := v.Confirm(facts.Diagnosis, facts.Change)
	if finding.Ready() && partial != nil {
		finding.Message += " Sluice could check this through only " + describeCoverage(partial.Coverage) + "."
	}
	return finding
}

// Confirm lets a finding say that a change is in force only once every replica that
// answers calls has loaded it, and answers at the registration's path.
func (v *View) Confirm(finding diagnosis.Finding, change Change) diagnosis.Finding {
	if !finding.Ready() {
		return finding
	}
	var behind []string
	for i := range v.records {
		r := &v.records[i]
		otherPath := !r.Draining && r.Token.Value != "" && r.Token.Value != v.own.Token.Value
		if r.Loaded != nil && (!r.Loaded.Includes(change.Versions) || otherPath) {
			behind = append(behind, r.name())
		}
	}
	switch {
	case len(behind) == 0:
		return finding
	case v.now.Sub(latest(change.Seen, v.own.Token.Since)) < v.installation.Intervals.Patience:
		return diagnosis.Finding{}
	}
	return v.describeBehind(behind)
}

func (v *View) degraded(facts *PolicyFacts) (_ diagnosis.Finding, at int64) {
	var reason string
	var sentences []string
	faults := v.faults
	for _, f := range facts.Faults {
		faults = append(slices.Clip(faults), Fault{Cause: Cause(f.Cause), Policies: []types.UID{facts.Policy.UID}, Detail: f.Condition, At: f.LastTime.Time})
		slices.SortStableFunc(faults, compareFaults)
	}
	for i := range faults {
		if f := &faults[i]; f.touches(facts) {
			reason, sentences = cmp.Or(reason, f.Cause.Reason()), append(sentences, v.installation.describeOn(f, facts.Policy))
			if f.Cause.degrades() {
				at = max(at, f.At.Unix())
			}
		}
	}
	switch {
	case at > 0:
	case reason == v1alpha1.ReasonUnverified:
		sentences = slices.Insert(sentences, 0, noKnownFault)
	case v.own.FailedOpen.At.After(v.own.Started):
		reason, sentences = v1alpha1.ReasonExact, slices.Insert(sentences, 0, noFault)
	default:
		return diagnosis.Finding{}, 0 // this replica has yet to look for unanswered calls
	}
	return diagnosis.Finding{Reason: reason, Message: strings.Join(sentences, " ")}, at
}

func (f *Fault) touches(facts *PolicyFacts) bool {
	switch p := facts.Policy; {
	case len(f.Policies) > 0:
		return slices.Contains(f.Policies, p.UID)
	case f.Cause.isOfGuard():
		return p.Guard != nil
	case p.Guard != nil && f.Cause.Reason() != v1alpha1.ReasonWritesUncounted && f.Cause.Reason() != v1alpha1.ReasonUnverified:
		return false // the guard has no counts in the store
	case f.Cause == StorageSizeUnknown:
		return p.StorageAbove > 0 && p.Err == nil
	}
	// An object's time of creation is rounded down to a second.
	return f.Ongoing || !facts.Created.Add(time.Second).After(f.At)
}
