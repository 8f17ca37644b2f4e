package explain

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"sluice.dev/sluice/internal/admission"
	"sluice.dev/sluice/internal/losses"
	"sluice.dev/sluice/internal/policy"
)

// An unknownCluster is a losses.Cluster that knows nothing. Only a running Sluice can do better.
type unknownCluster struct{}

func (unknownCluster) IsTerminating(string) bool                     { return false }
func (unknownCluster) Contents(string, time.Time) (_, _ int, _ bool) { return 0, 0, false }
func (unknownCluster) Claims(string, time.Time) (int, bool)          { return 0, false }
func (unknownCluster) Objects(string) (int, bool)                    { return 0, false }

// A price is what a delete costs under a policy in Losses.
type price struct {
	// Losses is left out if the cost is not known.
	Losses *int   `json:"losses,omitempty"`
	Why    string `json:"why"`
	// Partial is set if only the object itself was looked at.
	Partial bool `json:"partial,omitempty"`
}

// priceOf returns what the object alone shows. It returns nil for a write that a grant makes free.
func priceOf(p *policy.Policy, w *policy.Write, assessment *admission.Assessment) *price {
	if slices.ContainsFunc(assessment.Failures, func(f admission.Failure) bool { return f.Policy == p && errors.Is(f.Err, admission.ErrNoPrice) }) {
		return &price{Why: "that depends on the object: name one that is in the cluster, or give it with --object"}
	}
	for _, c := range slices.Concat(assessment.Charges, assessment.Free) {
		switch kind := losses.KindOf(w.Resource); {
		case c.Policy != p || c.Price.Why == "":
		case c.Cost > 0 && (kind == losses.Namespace || kind == losses.Definition):
			return &price{Why: "that depends on what the " + string(kind) + " holds, which only a running Sluice knows"}
		default:
			return &price{Losses: &c.Cost, Why: c.Price.Why, Partial: !c.Price.IsFinal}
		}
	}
	return nil
}

func (p *price) String() string {
	if p.Losses == nil {
		return "What the delete costs is not known, because " + p.Why + "."
	}
	text := fmt.Sprintf("The delete costs %d, because %s.", *p.Losses, p.Why)
	if *p.Losses == 0 {
		text = "The delete costs nothing, because " + p.Why + "."
	}
	if p.Partial {
		text += " That leaves out its namespace and any claims that it owns, which only a running Sluice knows."
	}
	return text
}
