package admission

import (
	"errors"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/exemption"
	"sluice.dev/sluice/internal/losses"
	"sluice.dev/sluice/internal/policy"
)

// maxFreeFinalizers bounds free clean-up: an object can carry thousands of
// finalizers, and each removal stores a revision. It is under policy.MaxFinalizers.
const maxFreeFinalizers = 8

const kib = 1024

// ErrNoSize means that a policy in bytes cannot be charged, as for a write from an audit log without objects.
var ErrNoSize = errors.New("the size of the object is not known here")

// ErrNoPrice means that a policy in Losses cannot be charged, because the object that is deleted is not known.
var ErrNoPrice = errors.New("the object that is deleted is not known here")

func (a *Assessor) setCost(c *Charge, table *exemption.Table, w *policy.Write) (err error) {
	switch p := c.Policy; {
	case c.IsUnlimited():
	case !p.InLosses():
		c.Cost, err = cost(p, w)
	case w.Operation != v1alpha1.OperationDelete: // only the CRD keeps such a rule out
	case (a.Cluster == nil || !w.KnowsDeleted()) && losses.KindOf(w.Resource) != losses.Transient:
		return ErrNoPrice
	default:
		c.Price = losses.PriceOf(&losses.Delete{
			Write: w, OlderThan: p.OlderThan, ByProtectedWriter: table.ForWriter(w.User, w.Groups) != "", NamespaceLabels: a.NamespaceLabels, Cluster: a.Cluster,
		})
		c.Cost = c.Price.Cost
	}
	return err
}

// cost returns what a write costs a budget of a policy that matches it. A write is
// free only if it finishes what a paid write began, and so cannot be repeated for nothing.
func cost(p *policy.Policy, w *policy.Write) (int, error) {
	free := isCleanUp(w) || endsHelmOperation(w) || p.ChargesOnlyGrowth(w)
	switch {
	case free && p.InBytes() && w.Object != nil && w.OldObject != nil:
		// This rounds down, because every update adds a few bytes to the managed fields.
		return max(0, w.Object.Size-w.OldObject.Size) / kib, nil
	case free, p.SparesAsBrake(w):
		return 0, nil
	case p.InBytes() && w.Rewrites():
		return max(1, (w.OldObject.Size+kib-1)/kib), nil
	case !p.InBytes() || !storesObject(w):
		return 1, nil
	case w.Object == nil || w.Object.Size == 0:
		return 0, ErrNoSize
	}
	// etcd stores a whole revision, however small the change.
	return (w.Object.Size + kib - 1) / kib, nil
}

func storesObject(w *policy.Write) bool {
	return w.Operation == v1alpha1.OperationCreate && !w.Resource.IsEviction() || w.Operation == v1alpha1.OperationUpdate && !w.Unchanged
}

// endsHelmOperation reports whether w takes the record of a Helm release out of a
// state such as pending-install. Helm does not retry that write, and refuses to
// upgrade a release that is left pending.
func endsHelmOperation(w *policy.Write) bool {
	isPending := func(l labels.Labels) bool { return strings.HasPrefix(l.Get("status"), "pending-") }
	return w.Operation == v1alpha1.OperationUpdate && strings.HasPrefix(w.Name, "sh.helm.release.v1.") &&
		(w.Resource == policy.Resource{Name: "secrets"} || w.Resource == policy.Resource{Name: "configmaps"}) &&
		w.OldLabels().Get("owner") == "helm" && isPending(w.OldLabels()) && w.Object != nil && !isPending(w.Labels())
}

// isCleanUp reports whether w only helps to remove an object that is already terminating.
func isCleanUp(w *policy.Write) bool {
	old := w.OldObject
	switch {
	case old == nil || !old.Terminating:
		return false
	case w.Operation == v1alpha1.OperationDelete:
		// A deletion of one of these that names no propagation gets a default that adds a finalizer.
		orphansByDefault := w.Resource == policy.Resource{Group: "batch", Name: "jobs"} || w.Resource == policy.Resource{Name: "replicationcontrollers"}
		return !w.Rewrites() && (old.Finalizers == 0 || w.Propagation != "" || !orphansByDefault)
	default:
		return old.Finalizers <= maxFreeFinalizers && w.Object != nil && w.Object.Finalizers < old.Finalizers
	}
}
