package replay

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"sluice.dev/sluice/internal/admission"
	"sluice.dev/sluice/internal/admission/decisionflags"
	"sluice.dev/sluice/internal/cli/auditlog"
	"sluice.dev/sluice/internal/cli/policyfile"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/policy/condition"
	"sluice.dev/sluice/limiter"
)

// skipDuplicate is a further reason to skip an event.
const skipDuplicate auditlog.Skip = "duplicates"

// A logClock tells the time that the replay has reached in the log.
type logClock struct{ now time.Time }

func (c *logClock) Now() time.Time                  { return c.now }
func (c *logClock) Since(t time.Time) time.Duration { return c.now.Sub(t) }

// A replay is the webhook's decider, on the clock of a log.
type replay struct {
	logClock
	set         *policyfile.Set
	isBuiltIn   bool // whether the set is the starting policies
	policies    *policy.Snapshot
	decider     *admission.Decider
	policyIndex map[*policy.Policy]int // into set.Policies
	sorter      sorter
	previous    *pendingWrite
	retries     *retryDetector
	usage       *usage
	timeline    *timeline // nil unless every write is recorded

	events, writes, retried int
	skipped                 map[auditlog.Skip]int
	hours                   sets.Set[int64] // those with an event, since the Unix epoch
	gaps                    auditlog.Gaps
	failures                map[failure]int

	// These count what the replay could not know.
	withoutObject, withoutUser, unlabelledNamespace, collections, evicted int
}

func newReplay(set *policyfile.Set, flags *decisionflags.Flags) *replay {
	r := &replay{set: set, policies: policy.NewSnapshot(set.Policies), usage: newUsage(), skipped: map[auditlog.Skip]int{}, failures: map[failure]int{}}
	r.retries, r.policyIndex, r.hours = newRetryDetector(), map[*policy.Policy]int{}, sets.New[int64]()
	for i, p := range set.Policies {
		r.policyIndex[p] = i
	}
	store := limiter.NewMemory(limiter.MemoryOptions{Now: r.Now, OnEvict: func(_ string, n int) { r.evicted += n }})
	r.decider = flags.Decider(flags.Assessor(set.APIGroups, set.Labels), store, &r.logClock)
	return r
}

// add counts an event, and keeps its write if that costs a budget anything.
func (r *replay) add(e *auditlog.Event) error {
	r.events++
	r.hours.Insert(e.Received.Unix() / 3600)
	w, skip := e.Write()
	var assessment admission.Assessment
	if skip == "" {
		assessment = r.assess(w)
		skip = auditlog.Skip(assessment.Skip)
	}
	if skip != "" {
		r.skipped[skip]++
		if r.timeline == nil || w == nil || w.DryRun {
			return nil
		}
	}
	if r.timeline != nil {
		r.timeline.expect(w.At)
	}
	if e.Verb == "deletecollection" {
		r.collections++
	}
	a := newPendingWrite(e, w, &assessment, r.policyIndex)
	if a.isTooLarge() {
		return fmt.Errorf("the names in one write may be %d KiB at most", maxNamesSize>>10)
	}
	return r.sorter.add(a)
}

// assess also notes what the log lacked for matching a write, or for its cost.
func (r *replay) assess(w *policy.Write) admission.Assessment {
	assessment := r.decider.Assess(r.policies, w)
	for _, f := range assessment.Failures {
		r.failures[failureOf(f)]++
	}
	if skip := assessment.Skip; skip != admission.SkipDryRun && skip != admission.SkipExempt {
		if w.Object == nil {
			r.withoutObject++
		}
		if w.User == "" {
			r.withoutUser++
		}
		if w.Namespace != "" && r.set.Namespaces[w.Namespace] == nil {
			r.unlabelledNamespace++
		}
	}
	return assessment
}

// A failure is one way in which one policy could not be evaluated.
type failure struct {
	policy string
	note   string // a format with %d for the count
	// logLacksData is set if the cause is a gap in the log, and not a fault of the policy.
	logLacksData bool
}

func failureOf(f admission.Failure) failure {
	note := "writes that did not match because a condition failed on them: %d."
	switch {
	case errors.Is(f.Err, admission.ErrNoSize):
		note = "writes that are left out because the log does not have their size: %d. Level RequestResponse has it."
	case errors.Is(f.Err, admission.ErrNoPrice):
		note = "deletes that are left out because a log does not say how old their objects were, or what went with them: %d. Run the policy in mode Audit instead."
	case errors.Is(f.Err, condition.ErrNoObject):
		note = "writes that are left out because a condition reads an object that the log does not have: %d. No level has the old object of an update."
	case errors.Is(f.Err, condition.ErrTooCostly):
		note = "writes that matched because a condition ran over its cost limit: %d."
	}
	return failure{f.Policy.String(), note, f.IsUnknown()}
}

func (r *replay) decide(a *pendingWrite) error {
	if p := r.previous; p != nil && a.AuditID != "" && a.AuditID == p.AuditID && a.At.Equal(p.At) {
		r.skipped[skipDuplicate]++
		return nil
	}
	r.previous, r.now = a, a.At
	r.writes++
	retry := r.retries.isRetry(a)
	if retry {
		r.retried++
	}
	w, assessment := a.restore(r.set.Policies)
	decision, err := r.decider.Settle(context.Background(), w, assessment)
	for i := range decision.Charges {
		r.usage.add(&decision.Charges[i], r.now, retry)
	}
	if r.timeline != nil {
		r.timeline.add(w, &decision, a.Size)
	}
	return err
}
