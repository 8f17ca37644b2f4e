package e2e_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/test/internal/cluster"
)

// A budget is one policy's limit for one writer, in a namespace of its own.
type budget struct {
	name  string
	write func() error

	// before and after are how many writes it admits on each side of an upgrade.
	before, after int
}

// spend tries so many writes, and returns how many passed.
func (b budget) spend(tries int) (n int) {
	GinkgoHelper()
	for range tries {
		if passes(b.write()) {
			n++
		}
	}
	return n
}

// inNamespace is the part of a cluster policy's spec that keeps it to one namespace.
func inNamespace(ns string) string {
	return "namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: " + ns + "}}"
}

// applyBudgets applies policies that cover every algorithm, every dimension and
// an override. Their period is a day, so nothing refills during a spec.
func applyBudgets(ctx context.Context) (budgets []budget) {
	GinkgoHelper()
	const tenADay = "limit: 10, period: 24h, "
	creates := func(w *cluster.Writer) func() error { return func() error { return w.Create(ctx) } }
	halves := func(name string, write func() error) { budgets = append(budgets, budget{name, write, 5, 5}) }

	for _, spec := range []string{
		"algorithm: TokenBucket, per: [User, Namespace]",
		"algorithm: FixedWindow, per: [Namespace]",
		"algorithm: SlidingWindow, slots: 4, per: [User, Resource]",
	} {
		ns := newNamespace()
		apply(ns, tenADay+spec)
		halves(spec, creates(user(ns, "dev")))
	}

	// A leaky bucket admits one write at a time, so it has no half to spend. What
	// it has to remember is that the next write is not due for hours.
	leaky := newNamespace()
	apply(leaky, tenADay+"algorithm: LeakyBucket, per: [User]")
	budgets = append(budgets,
		budget{"a LeakyBucket that was used", creates(user(leaky, "early")), 1, 0},
		budget{"a LeakyBucket that was not used", creates(user(leaky, "late")), 0, 1})

	shared := newNamespace()
	apply("", tenADay+"per: [Policy], overrides: [{name: ops, subjects: [{kind: Group, name: ops}], limit: 14}], "+inNamespace(shared))
	halves("a cluster policy, per Policy", creates(user(shared, "dev")))
	budgets = append(budgets, budget{"an override", creates(user(shared, "operator", "ops")), 7, 7})

	edited := create(configMap(newNamespace(), "edited"))
	apply(edited.Namespace, tenADay+"per: [Object], resourceRules: [{resources: [configmaps], operations: [UPDATE]}]")
	halves("per Object", func() error {
		edited.Data = map[string]string{"previous": edited.ResourceVersion}
		return kube.Client.Update(ctx, edited)
	})

	owner := create(configMap(newNamespace(), "owner"))
	apply(owner.Namespace, tenADay+"per: [Owner]")
	halves("per Owner", func() error {
		return kube.Client.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
			Namespace: owner.Namespace, GenerateName: "owned-",
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(owner, corev1.SchemeGroupVersion.WithKind("ConfigMap"))},
		}})
	})
	return budgets
}
