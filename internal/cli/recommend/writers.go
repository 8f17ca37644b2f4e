package recommend

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/history"
	"sluice.dev/sluice/internal/policy"
)

const (
	// Up to maxHeavy writers are heavy if the peak of each is heavyFactor times that of all the rest.
	maxHeavy, heavyFactor = 5, 3
	// A limit is too low for everybody if it is for most of the writers, and for at least so many.
	fewestForEverybody = 3
)

// A target is whom an override can name: a user, the namespaces with a label, or both.
type target struct{ user, labelKey, labelValue string }

// A writer is a target with its demands, of which the first has the highest peak.
type writer struct {
	target
	demands []*history.Demand
	need    need
}

// splitWriters returns the writers that get an override, and the demands that the policy's own limit is for.
// The demands must be sorted with the highest peak first.
func (a *advice) splitWriters(demands []*history.Demand) (own []*writer, usual []*history.Demand) {
	now, room := sizeOf(a.spec.Limit, a.spec.Burst), maxOverrides-len(a.spec.Overrides)
	writers, all, short := a.writersOf(demands), 0, 0
	for _, w := range writers {
		count := max(1, w.demands[0].Folded)
		if w.need, all = a.needOf(w.demands, now), all+count; !now.covers(w.need.size) {
			short++
		}
	}
	if short < fewestForEverybody || 2*short <= all {
		writers = slices.DeleteFunc(writers, func(w *writer) bool {
			takes := w.target != target{} && !now.covers(w.need.size) && len(own) < room
			if takes {
				own = append(own, w)
			}
			return takes
		})
	}

	heavy := 0
	for n := 1; n <= min(maxHeavy, len(writers)/2, room-len(own)) && writers[n-1].target != (target{}); n++ {
		if writers[n-1].demands[0].Peak >= heavyFactor*writers[n].demands[0].Peak {
			heavy = n
		}
	}
	for _, w := range writers[heavy:] {
		usual = append(usual, w.demands...)
	}
	return append(own, writers[:heavy]...), usual
}

// writersOf makes each demand that no override could name a writer of its own.
func (a *advice) writersOf(demands []*history.Demand) (writers []*writer) {
	byTarget := map[target]*writer{}
	for _, d := range demands {
		t := a.targetOf(d.Budget.Fields())
		if byTarget[t] == nil || t == (target{}) {
			byTarget[t] = &writer{target: t}
			writers = append(writers, byTarget[t])
		}
		byTarget[t].demands = append(byTarget[t].demands, d)
	}
	return writers
}

// targetOf returns the zero value if no override could name the writers of a budget.
func (a *advice) targetOf(k v1alpha1.ThrottledKey) (t target) {
	// An override's * matches any text, and a long name may have been cut short.
	if !strings.Contains(k.User, policy.Wildcard) && len(k.User) < display.MaxName-4 && display.Name(k.User) == k.User {
		t.user = k.User
	}
	// A workload controller writes for every tenant, so its override is for one namespace only.
	if a.Namespace != "" || k.User != "" && !policy.IsWorkloadController(k.User) {
		return t
	}
	key, value, _ := strings.Cut(k.Values, "=")
	switch {
	case k.Namespace != "" && len(validation.IsValidLabelValue(k.Namespace)) == 0:
		t.labelKey, t.labelValue = corev1.LabelMetadataName, k.Namespace
	case slices.Contains(a.spec.Per, v1alpha1.PerNamespaceLabel+v1alpha1.Dimension(key)) && len(validation.IsValidLabelValue(value)) == 0:
		t.labelKey, t.labelValue = key, value
	}
	return t
}

// addOverrides puts the new overrides last, where they take only the writes that had none. A write
// that several of them match takes the first, so each is at least as large as those after it that it overlaps.
func (a *advice) addOverrides(writers []*writer) {
	before, base := sizeOf(a.Spec.Limit, a.Spec.Burst), sizeOf(a.spec.Limit, a.spec.Burst)
	writers = slices.DeleteFunc(writers, func(w *writer) bool { return base.covers(w.need.size) })
	for i, w := range writers {
		s := w.need.atLeast(base)
		for _, later := range writers[i+1:] {
			if w.overlaps(later.target) {
				s = s.atLeast(later.need.size)
			}
		}
		o := v1alpha1.Override{Name: a.nameFor(w.target), Limit: s.limit}
		if s.burst != s.limit {
			o.Burst = &s.burst
		}
		if w.user != "" {
			o.Subjects = []v1alpha1.Subject{policy.SubjectOf(w.user)}
		}
		if w.labelKey != "" {
			o.NamespaceSelector = &v1alpha1.LabelSelector{MatchLabels: map[string]v1alpha1.LabelValue{w.labelKey: v1alpha1.LabelValue(w.labelValue)}}
		}
		a.spec.Overrides = append(a.spec.Overrides, o)
		a.reasons = append(a.reasons, "The override "+o.Name+" is new: "+a.because(w.need, before))
		if a.InLosses() {
			a.reasons = append(a.reasons, "Keep this only if those deletes are routine. It would also let that writer destroy so much by accident.")
		}
	}
}

func (t target) overlaps(other target) bool {
	return (t.user == "" || other.user == "" || t.user == other.user) && (t.labelKey != other.labelKey || t.labelValue == other.labelValue)
}

// nameFor returns a valid name that no other override of the policy has.
func (a *advice) nameFor(t target) string {
	words := regexp.MustCompile(`[A-Za-z0-9]+`).FindAllString(t.labelValue+" "+strings.TrimPrefix(t.user, "system:serviceaccount:"), -1)
	base := cmp.Or(strings.TrimSuffix(fmt.Sprintf("%.58s", strings.Join(words, "-")), "-"), "heavy")
	name := base
	for n := 2; slices.ContainsFunc(a.spec.Overrides, func(o v1alpha1.Override) bool { return o.Name == name }); n++ {
		name = fmt.Sprint(base, "-", n)
	}
	return name
}
