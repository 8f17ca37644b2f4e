package admission_test

import (
	"context"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/yaml"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/admission"
	"sluice.dev/sluice/internal/admission/lockout"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/testkit/policytest"
	"sluice.dev/sluice/internal/testkit/writes"
)

// A rig is one replica with one cluster policy.
type rig struct {
	*admission.Decider
	clock  *clocktesting.FakeClock
	policy *policy.Policy
	others []*policy.Policy
}

func newRig(spec string) *rig {
	r := &rig{clock: policytest.NewClock()}
	r.Decider = policytest.NewDecider(r.clock)
	r.edit(spec)
	return r
}

func (r *rig) edit(spec string, grants ...*policy.Grant) {
	GinkgoHelper()
	p := policytest.Compile("", "p", spec)
	Expect(p.Err).NotTo(HaveOccurred())
	r.policy = p.WithState(policy.RuntimeState{Grants: policy.GrantsOn(p, grants)})
}

func (r *rig) decide(changes ...writes.Change) admission.Decision {
	GinkgoHelper()
	decision, err := r.Decide(context.Background(), r.snapshot(), writes.New(changes...))
	Expect(err).NotTo(HaveOccurred())
	return decision
}

// within tries a write so many times, and returns how often it was within every limit, whatever the mode.
func (r *rig) within(tries int, changes ...writes.Change) (n int) {
	GinkgoHelper()
	for range tries {
		if !slices.ContainsFunc(r.decide(changes...).Charges, func(c admission.Charge) bool { return c.Throttled() }) {
			n++
		}
	}
	return n
}

func (r *rig) message(changes ...writes.Change) string {
	GinkgoHelper()
	return r.decide(changes...).Charges[0].Message()
}

// grant compiles a grant on the rig's policy. A reset takes effect in a second.
func (r *rig) grant(name, spec string) *policy.Grant {
	GinkgoHelper()
	return r.grantOnAll(name, "policy: {name: p}, "+spec)
}

// grantOnAll is grant for one that names no policy.
func (r *rig) grantOnAll(name, spec string) *policy.Grant {
	GinkgoHelper()
	text, err := yaml.YAMLToJSON([]byte("{" + spec + "}"))
	Expect(err).NotTo(HaveOccurred())
	now := metav1.NewTime(r.clock.Now())
	return policy.CompileGrant(&metav1.ObjectMeta{Name: name, UID: types.UID(name), CreationTimestamp: now}, text,
		&v1alpha1.GrantStatus{ResetTime: new(metav1.NewTime(now.Add(time.Second)))})
}

// stored returns the rig's lockouts as another replica would read them, once they are stored.
func (r *rig) stored() (all []*lockout.Lockout) {
	for _, p := range r.snapshot().Policies() {
		for _, l := range r.Lockouts.InForce(p, r.clock.Now()) {
			stored := &lockout.Lockout{Name: l.Name, UID: types.UID(l.Name + l.Since.String()), LockoutSpec: l.LockoutSpec}
			stored.Deleted = r.Lockouts.Deletes.Merged(l, p)
			all = append(all, stored)
		}
	}
	return all
}

// load tells the rig which lockouts are stored, and what its policy's status lists.
func (r *rig) load(stored []*lockout.Lockout, listed ...v1alpha1.Lockout) {
	r.Lockouts.Load(r.snapshot(), stored, map[*policy.Policy][]v1alpha1.Lockout{r.policy: listed}, r.clock.Now())
}

func (r *rig) snapshot() *policy.Snapshot {
	return policy.NewSnapshot(append([]*policy.Policy{r.policy}, r.others...))
}

// eachAlgorithmAndMode returns an entry with each of their combinations as a part of a spec.
func eachAlgorithmAndMode() (entries []TableEntry) {
	for _, algorithm := range []string{"TokenBucket", "LeakyBucket", "FixedWindow", "SlidingWindow"} {
		for _, mode := range []string{"Enforce", "Warn", "Audit"} {
			entries = append(entries, Entry(algorithm+" in "+mode, "algorithm: "+algorithm+", mode: "+mode))
		}
	}
	return entries
}
