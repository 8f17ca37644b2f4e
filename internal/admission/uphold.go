package admission

import (
	"bytes"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/admission/lockout"
	"sluice.dev/sluice/internal/policy"
)

// Uphold answers the webhook entry that fails closed. It refuses a write that a lockout stops, even
// if the call that Decide answers has timed out. That entry's path is no secret, so it changes nothing.
func (d *Decider) Uphold(policies *policy.Snapshot, w *policy.Write) Decision {
	w.At = d.Clock.Now()
	if w.DryRun {
		return Decision{}
	}
	if refusal := d.keepLockout(policies, w); refusal != nil {
		return Decision{Refusal: refusal}
	}
	charges := d.Assess(policies, w).Charges
	for i := range charges {
		if c := &charges[i]; c.Policy.Lockout > 0 {
			c.setLockout(d.Lockouts.Find(&c.Match, w), w)
		}
	}
	return Decision{Refusal: refusalAmong(charges)}
}

// keepLockout refuses a write by which a service account could end its own lockout. A prune
// goes on after a refusal, and would otherwise come to the policy that has stopped it.
func (d *Decider) keepLockout(policies *policy.Snapshot, w *policy.Write) *Charge {
	if w.Resource.Group != v1alpha1.GroupName || !lockout.IsKeptFromEnding(w.User) || !couldEndLockout(policies, w) {
		return nil
	}
	for _, p := range policies.Over("") {
		for _, l := range d.Lockouts.InForce(p, w.At) {
			if l.User == w.User && p.Enforces() {
				c := &Charge{Match: policy.Match{Policy: p}, kept: l}
				c.setLockout(l, w)
				return c
			}
		}
	}
	return nil
}

// couldEndLockout takes in every policy that has a lockout, since one often backs up another.
func couldEndLockout(policies *policy.Snapshot, w *policy.Write) bool {
	switch w.Resource.String() {
	case "ratelimitgrants." + v1alpha1.GroupName:
		return w.Operation == v1alpha1.OperationCreate || w.Operation == v1alpha1.OperationUpdate && changesSpec(w)
	case "ratelimitlockouts." + v1alpha1.GroupName:
		return w.Operation != v1alpha1.OperationCreate
	case "clusterratelimitpolicies." + v1alpha1.GroupName:
		p := policies.Named(w.Name)
		return p != nil && p.Lockout > 0 && (w.Operation == v1alpha1.OperationDelete || w.Operation == v1alpha1.OperationUpdate && changesSpec(w))
	}
	return false
}

// changesSpec can compare bytes, because the API server writes a custom resource with its keys in order.
func changesSpec(w *policy.Write) bool {
	var before, after struct {
		Spec jsontext.Value `json:"spec"`
	}
	return json.Unmarshal(w.Content.OldObject, &before) != nil || json.Unmarshal(w.Content.Object, &after) != nil || !bytes.Equal(before.Spec, after.Spec)
}
