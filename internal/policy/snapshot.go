package policy

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"
)

// A Snapshot is every policy at one moment. It is immutable.
type Snapshot struct {
	policies    []*Policy
	byUID       map[types.UID]*Policy
	byNamespace map[string][]*Policy // cluster policies under ""
	cluster     *index               // indexes the cluster policies
	grants      []*Grant
	guard       *Policy
}

// NewSnapshot takes ownership of the slices. The grants are all that there are, in force or not.
func NewSnapshot(policies []*Policy, grants ...*Grant) *Snapshot {
	slices.SortFunc(policies, func(a, b *Policy) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	slices.SortFunc(grants, func(a, b *Grant) int { return cmp.Compare(a.Name, b.Name) })
	s := &Snapshot{
		policies:    policies,
		grants:      grants,
		byUID:       make(map[types.UID]*Policy, len(policies)),
		byNamespace: map[string][]*Policy{},
	}
	for _, p := range policies {
		s.byUID[p.UID] = p
		if p.Err == nil && p.Guard != nil {
			s.guard = p
		} else if p.Err == nil {
			s.byNamespace[p.Namespace] = append(s.byNamespace[p.Namespace], p)
		}
	}
	s.cluster = newIndex(s.byNamespace[""])
	return s
}

// Policies returns the policies and the storage guard, by namespace and name. Do not change the slice.
func (s *Snapshot) Policies() []*Policy { return s.policies }

// Guard returns the storage guard, or nil if there is no valid one.
func (s *Snapshot) Guard() *Policy { return s.guard }

// Find returns the given generation of a policy, or nil. A nil snapshot has none.
func (s *Snapshot) Find(uid types.UID, generation int64) *Policy {
	if p := s.FindAny(uid); p != nil && p.Generation == generation {
		return p
	}
	return nil
}

// FindAny is Find for any generation.
func (s *Snapshot) FindAny(uid types.UID) *Policy {
	if s == nil {
		return nil
	}
	return s.byUID[uid]
}

// Equal reports whether another snapshot, which may be nil, has the very same policies and grants.
func (s *Snapshot) Equal(other *Snapshot) bool {
	return other != nil && slices.Equal(s.policies, other.policies) && slices.Equal(s.grants, other.grants)
}

// Named returns the policy that has a Key, or nil.
func (s *Snapshot) Named(key string) *Policy {
	if i := slices.IndexFunc(s.policies, func(p *Policy) bool { return strings.HasSuffix(key, p.Name) && p.Key() == key && p.Guard == nil }); i >= 0 {
		return s.policies[i]
	}
	return nil
}

// Under returns the policies that a grant IsOn.
func (s *Snapshot) Under(g *Grant) []*Policy {
	return slices.DeleteFunc(slices.Clone(s.policies), func(p *Policy) bool { return !g.IsOn(p) })
}

// FindGrant returns a grant, or nil. A nil snapshot has none.
func (s *Snapshot) FindGrant(uid types.UID) *Grant {
	if s == nil {
		return nil
	}
	if i := slices.IndexFunc(s.grants, func(g *Grant) bool { return g.UID == uid }); i >= 0 {
		return s.grants[i]
	}
	return nil
}

// Over returns the valid policies that can see writes to a namespace: the cluster's, and then its own.
func (s *Snapshot) Over(namespace string) []*Policy {
	if namespace == "" {
		return s.byNamespace[""]
	}
	return slices.Concat(s.byNamespace[""], s.byNamespace[namespace])
}

// Candidates yields those of the policies Over a write that may match it, in the same order.
func (s *Snapshot) Candidates(w *Write, labelsOf NamespaceLabels) iter.Seq[*Policy] {
	return func(yield func(*Policy) bool) {
		var few [32]int
		cluster := s.byNamespace[""]
		for _, i := range s.cluster.find(few[:0], w, labelsOf) {
			if !yield(cluster[i]) {
				return
			}
		}
		if namespace := w.TargetNamespace(); namespace != "" {
			for _, p := range s.byNamespace[namespace] {
				if !yield(p) {
					return
				}
			}
		}
	}
}
