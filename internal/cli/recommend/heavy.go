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
	"sluice.dev/sluice/internal/policy"
)

// Up to maxHeavy writers are heavy if the peak of each is heavyFactor times that of all the rest.
const (
	maxHeavy    = 5
	heavyFactor = 3
)

// A target is whom an override can name: a user, the namespaces with a label, or both.
type target struct{ user, labelKey, labelValue string }

// A writer is a target with the highest peak of its budgets.
type writer struct {
	target
	peak peak
}

// splitHeavy returns the heavy writers, and the highest peak of the rest. The peaks must be
// sorted with the highest first.
func (a *advice) splitHeavy(peaks []peak) (heavy []writer, usual peak) {
	var writers []writer
	listed := map[target]bool{}
	for _, k := range peaks {
		if t := a.targetOf(k); !listed[t] {
			writers, listed[t] = append(writers, writer{t, k}), t != target{}
		}
	}
	count := 0
	for n := 1; n <= min(maxHeavy, len(writers)/2, maxOverrides-len(a.spec.Overrides)) && writers[n-1].target != (target{}); n++ {
		if writers[n-1].peak.amount >= heavyFactor*writers[n].peak.amount {
			count = n
		}
	}
	return writers[:count], writers[count].peak
}

// targetOf returns the zero value if no override could name the writers of a budget.
func (a *advice) targetOf(k peak) (t target) {
	// An override's * matches any text, and a long name may have been cut short.
	if !strings.Contains(k.user, policy.Wildcard) && len(k.user) < display.MaxName-4 && display.Name(k.user) == k.user {
		t.user = k.user
	}
	// A workload controller writes for every tenant, so its override is for one namespace only.
	if a.Namespace != "" || k.user != "" && !policy.IsWorkloadController(k.user) {
		return t
	}
	key, value, _ := strings.Cut(k.values, "=")
	switch {
	case k.namespace != "" && len(validation.IsValidLabelValue(k.namespace)) == 0:
		t.labelKey, t.labelValue = corev1.LabelMetadataName, k.namespace
	case slices.Contains(a.spec.Per, v1alpha1.PerNamespaceLabel+v1alpha1.Dimension(key)) && len(validation.IsValidLabelValue(value)) == 0:
		t.labelKey, t.labelValue = key, value
	}
	return t
}

// addOverrides puts the new overrides last, where they take only the writes that had
// none. The heaviest comes first, so a write that two of them match gets the higher limit.
func (a *advice) addOverrides(heavy []writer) {
	for _, w := range heavy {
		o := v1alpha1.Override{Name: a.nameFor(w.target), Limit: a.limitFor(w.peak)}
		if o.Limit <= a.spec.Limit {
			continue
		}
		if a.spec.Burst != nil && *a.spec.Burst > o.Limit {
			o.Burst = new(a.allowedBurst(o.Limit, *a.spec.Burst))
		}
		if w.user != "" {
			o.Subjects = []v1alpha1.Subject{subjectOf(w.user)}
		}
		if w.labelKey != "" {
			o.NamespaceSelector = &v1alpha1.LabelSelector{MatchLabels: map[string]v1alpha1.LabelValue{w.labelKey: v1alpha1.LabelValue(w.labelValue)}}
		}
		a.spec.Overrides = append(a.spec.Overrides, o)
		a.reasons = append(a.reasons, fmt.Sprintf("The override %s is new, with %s: %s peaked at %s in one %s.",
			o.Name, a.inUnit(o.Limit), w.peak.budget, a.Amount(w.peak.amount), a.spec.Period))
	}
}

func subjectOf(user string) v1alpha1.Subject {
	if namespace, name, ok := policy.ServiceAccount(user); ok && len(validation.IsDNS1123Label(namespace))+len(validation.IsDNS1123Subdomain(name)) == 0 {
		return v1alpha1.Subject{Kind: v1alpha1.SubjectServiceAccount, Namespace: namespace, Name: name}
	}
	return v1alpha1.Subject{Kind: v1alpha1.SubjectUser, Name: user}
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
