package harness

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/test/internal/cluster"
)

// A Budget is one policy's limit for one writer, in a namespace of its own.
type Budget struct {
	Name  string
	write func() error

	// Before and After are how many writes it admits on each side of an upgrade.
	Before, After int
}

// Spend tries so many writes, and returns how many passed.
func (b Budget) Spend(tries int) (n int) {
	GinkgoHelper()
	for range tries {
		if Passes(b.write()) {
			n++
		}
	}
	return n
}

// ApplyBudgets applies policies that cover every algorithm, every dimension and
// an override. Their period is a day, so nothing refills during a spec.
func ApplyBudgets(ctx context.Context) (budgets []Budget) {
	GinkgoHelper()
	const tenADay = "limit: 10, period: 24h, "
	creates := func(w *cluster.Writer) func() error { return func() error { return w.Create(ctx) } }
	halves := func(name string, write func() error) { budgets = append(budgets, Budget{name, write, 5, 5}) }

	for _, spec := range []string{
		"algorithm: TokenBucket, per: [User, Namespace]",
		"algorithm: FixedWindow, per: [Namespace]",
		"algorithm: SlidingWindow, slots: 4, per: [User, Resource]",
	} {
		ns := NewNamespace()
		Apply(ns, tenADay+spec)
		halves(spec, creates(User(ns, "dev")))
	}

	// A leaky bucket admits one write at a time, so it has no half to spend. What
	// it has to remember is that the next write is not due for hours.
	leaky := NewNamespace()
	Apply(leaky, tenADay+"algorithm: LeakyBucket, per: [User]")
	budgets = append(budgets,
		Budget{"a LeakyBucket that was used", creates(User(leaky, "early")), 1, 0},
		Budget{"a LeakyBucket that was not used", creates(User(leaky, "late")), 0, 1})

	shared := NewNamespace()
	Apply("", tenADay+"per: [Policy], overrides: [{name: ops, subjects: [{kind: Group, name: ops}], limit: 14}], "+InNamespace(shared))
	halves("a cluster policy, per Policy", creates(User(shared, "dev")))
	budgets = append(budgets, Budget{"an override", creates(User(shared, "operator", "ops")), 7, 7})

	edited := Create(ConfigMap(NewNamespace(), "edited"))
	Apply(edited.Namespace, tenADay+"per: [Object], resourceRules: [{resources: [configmaps], operations: [UPDATE]}]")
	halves("per Object", func() error {
		edited.Data = map[string]string{"previous": edited.ResourceVersion}
		return Kube.Client.Update(ctx, edited)
	})

	owner := Create(ConfigMap(NewNamespace(), "owner"))
	Apply(owner.Namespace, tenADay+"per: [Owner]")
	halves("per Owner", func() error {
		return Kube.Client.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
			Namespace: owner.Namespace, GenerateName: "owned-",
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(owner, corev1.SchemeGroupVersion.WithKind("ConfigMap"))},
		}})
	})
	return budgets
}
