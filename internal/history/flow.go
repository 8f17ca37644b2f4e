package history

import (
	"cmp"
	"slices"
)

// Others stands for all the names that there was no room for.
const Others = "(others)"

// A Key says which writes are counted together.
type Key struct {
	Writer string `json:"writer,omitempty"`
	// Namespace is where the writes went. It is empty for cluster-scoped objects.
	Namespace string `json:"namespace,omitempty"`
	// Resource is spelled as in deployments.apps.
	Resource string `json:"resource,omitempty"`
	// Policy is set for the writes that it refused, or would have.
	Policy string `json:"policy,omitempty"`
}

// IsFolded reports whether the key stands for several writers, namespaces or resources.
func (k Key) IsFolded() bool {
	return k.Writer == Others || k.Namespace == Others || k.Resource == Others
}

// Counts add up writes.
type Counts struct {
	// Writes are those that Sluice admitted. Bytes is the JSON of their objects, and Added is that less
	// the objects that they replaced or deleted. Sluice is not told if a write fails after admission.
	Writes int64 `json:"writes,omitempty"`
	Bytes  int64 `json:"bytes,omitempty"`
	Added  int64 `json:"added,omitempty"`

	Refused int64 `json:"refused,omitempty"`
	// WouldRefuse counts those among Writes that were over a limit in mode Audit or Warn.
	WouldRefuse int64 `json:"wouldRefuse,omitempty"`
}

// Over returns the writes that were over a limit, in any mode.
func (c Counts) Over() int64 { return c.Refused + c.WouldRefuse }

// Plus returns a sum.
func (c Counts) Plus(d Counts) Counts {
	return Counts{c.Writes + d.Writes, c.Bytes + d.Bytes, c.Added + d.Added, c.Refused + d.Refused, c.WouldRefuse + d.WouldRefuse}
}

// A Flow is the writes of one key.
type Flow struct {
	Key
	Counts
}

// Fields chooses some of those of a Key.
type Fields struct {
	Writer    bool `json:"writer,omitempty"`
	Namespace bool `json:"namespace,omitempty"`
	Resource  bool `json:"resource,omitempty"`
	Policy    bool `json:"policy,omitempty"`
}

func wholeKey(k Key) Key { return k }

// Of returns a key with only the chosen fields.
func (by Fields) Of(k Key) Key {
	keep := func(chosen bool, name string) string {
		if chosen {
			return name
		}
		return ""
	}
	return Key{keep(by.Writer, k.Writer), keep(by.Namespace, k.Namespace), keep(by.Resource, k.Resource), keep(by.Policy, k.Policy)}
}

// Sum adds up the flows for which keyOf returns the same.
func Sum(flows []Flow, keyOf func(Key) Key) (sums []Flow) {
	index := map[Key]int{}
	for _, f := range flows {
		f.Key = keyOf(f.Key)
		if i, ok := index[f.Key]; ok {
			sums[i].Counts = sums[i].Plus(f.Counts)
		} else {
			index[f.Key], sums = len(sums), append(sums, f)
		}
	}
	return sums
}

// Total adds up all of the flows.
func Total(flows []Flow) (total Counts) {
	for i := range flows {
		total = total.Plus(flows[i].Counts)
	}
	return total
}

// SortBy puts the flows with the most of a figure first.
func SortBy[T cmp.Ordered](flows []Flow, figure func(Counts) T) {
	slices.SortFunc(flows, func(a, b Flow) int {
		if order := cmp.Compare(figure(b.Counts), figure(a.Counts)); order != 0 {
			return order
		}
		return cmp.Or(cmp.Compare(a.Writer, b.Writer), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.Policy, b.Policy))
	})
}

// Weight returns a figure that adds up a flow's shares of a total. Whoever stands out
// in writes, in bytes, in growth, in clean-up or in refusals has a high one.
func Weight(total Counts) func(Counts) float64 {
	share := func(part, whole int64) float64 { return float64(part) / float64(max(1, whole)) }
	// Deletes can cancel out the total of what was added.
	added := max(total.Added, total.Bytes/100)
	return func(c Counts) float64 {
		return share(c.Writes, total.Writes) + share(c.Bytes, total.Bytes) + share(max(c.Added, -c.Added), added) + share(c.Over(), total.Over())
	}
}
