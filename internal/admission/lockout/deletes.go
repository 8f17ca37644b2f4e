package lockout

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/losses"
	"sluice.dev/sluice/internal/policy"
)

// Past either bound, the tenant with the most deletes forgets the older half of them.
const (
	maxDeletes          = 20_000
	maxDeletesPerTenant = 2000
)

// Deletes remembers the deletes that this replica has lately charged to each budget, so that a
// refusal can count them and a lockout can list them. It is safe for concurrent use, and the zero value is empty.
type Deletes struct {
	mu       sync.Mutex
	byTenant map[string][]deletion // oldest first
	total    int
}

type deletion struct {
	// lockout is the name that the budget's lockout would have.
	lockout         string
	resource        policy.Resource
	namespace, name string
	at              time.Time
}

// Add notes a delete that a budget has paid for.
func (d *Deletes) Add(m *policy.Match, w *policy.Write) {
	name, tenant := nameOf(m.Policy.Name, idOf(m.Policy, m.WithoutGrant().Key)), m.Budget.Tenant(w)
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.byTenant == nil {
		d.byTenant = map[string][]deletion{}
	}
	tenant = display.Shorten(tenant)
	d.byTenant[tenant] = append(d.byTenant[tenant], deletion{name, w.Resource, w.TargetNamespace(), display.Shorten(w.Name), w.At})
	if d.total++; d.total > maxDeletes {
		d.halve(d.largestTenant())
	} else if len(d.byTenant[tenant]) > maxDeletesPerTenant {
		d.halve(tenant)
	}
}

func (d *Deletes) largestTenant() (largest string) {
	for tenant, deletes := range d.byTenant {
		if len(deletes) > len(d.byTenant[largest]) {
			largest = tenant
		}
	}
	return largest
}

func (d *Deletes) halve(tenant string) {
	deletes := d.byTenant[tenant]
	dropped := (len(deletes) + 1) / 2
	if d.total -= dropped; dropped == len(deletes) {
		delete(d.byTenant, tenant)
	} else {
		d.byTenant[tenant] = slices.Clone(deletes[dropped:])
	}
}

// Summary counts the deletes that still weigh on the budget of a write, as in "2 workloads
// and 1 other object". It returns "" if it knows of none.
func (d *Deletes) Summary(m *policy.Match, w *policy.Write) string {
	name, from := nameOf(m.Policy.Name, idOf(m.Policy, m.WithoutGrant().Key)), w.At.Add(-m.Policy.LongestRefill())
	d.mu.Lock()
	defer d.mu.Unlock()
	var resources []policy.Resource
	for _, one := range d.byTenant[display.Shorten(m.Budget.Tenant(w))] {
		if one.lockout == name && one.at.After(from) {
			resources = append(resources, one.resource)
		}
	}
	return losses.Summarize(resources)
}

// Merged returns a lockout's list of deleted objects, with those that this replica charged before it began.
// If those are too many, it leaves out the oldest of the ones that are easier to restore.
func (d *Deletes) Merged(l *Lockout, p *policy.Policy) []v1alpha1.DeletedObject {
	from, to := l.Since.Add(-p.LongestRefill()), l.Since.Add(time.Second)
	all := slices.Clone(l.Deleted)
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, deletes := range d.byTenant {
		for _, one := range deletes {
			if one.lockout == l.Name && one.at.After(from) && one.at.Before(to) {
				all = append(all, v1alpha1.DeletedObject{
					Resource: display.Shorten(one.resource.Qualified()), Namespace: one.namespace, Name: one.name, Time: metav1.NewMicroTime(one.at.Truncate(time.Microsecond)),
				})
			}
		}
	}
	order := func(a, b v1alpha1.DeletedObject) int {
		return cmp.Or(a.Time.Compare(b.Time.Time), cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	}
	slices.SortFunc(all, order)
	all = slices.CompactFunc(all, func(a, b v1alpha1.DeletedObject) bool { return order(a, b) == 0 })
	excess := len(all) - v1alpha1.MaxDeletedObjects
	all = slices.DeleteFunc(all, func(o v1alpha1.DeletedObject) bool {
		name, group, _ := strings.Cut(o.Resource, ".")
		if excess <= 0 || slices.Contains(losses.MajorKinds(), losses.KindOf(policy.Resource{Group: group, Name: name})) {
			return false
		}
		excess--
		return true
	})
	return all[max(0, len(all)-v1alpha1.MaxDeletedObjects):]
}
