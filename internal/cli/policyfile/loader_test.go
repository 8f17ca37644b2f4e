package policyfile

import (
	"maps"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"sluice.dev/sluice/internal/cli/progress"
	"sluice.dev/sluice/limiter"
)

// FuzzLoad checks that every problem is explained, and that the limiter accepts every policy that loads.
func FuzzLoad(f *testing.F) {
	const (
		inYAML = "apiVersion: sluice.dev/v1alpha1\nkind: RateLimitPolicy\nmetadata: {name: a}\nspec:\n  limit: 1000000\n  period: 1m\n"
		inJSON = `{"apiVersion": "sluice.dev/v1alpha1", "kind": "ClusterRateLimitPolicy", "metadata": {"name": "b"}, "spec": {"limit": 1, "period": "1s"}}`
	)
	f.Add(inYAML + "---\n" + inJSON)
	f.Add("\xff\xfe" + strings.Join(strings.Split(inYAML, ""), "\x00") + "\x00") // UTF-16
	f.Add(`{"apiVersion": "v1", "kind": "List", "items": [` + inJSON + `]}`)
	f.Add(inYAML + "  subjects: [&a {kind: User, name: a}, *a]\n  per: [Owner]\n")
	f.Add(inYAML + "  unit: KiB\n  burst: 9\n  lockout: 1h\n  resourceRules: [{resources: [pods/exec], operations: ['*']}]\n")

	// Compiling the CRDs takes far longer than reading an input, so each input gets a copy of one loader.
	empty, err := newLoader("team-a")
	NewWithT(f).Expect(err).NotTo(HaveOccurred())
	f.Fuzz(func(t *testing.T, text string) {
		l := *empty
		l.Manifests, l.Namespaces, l.seen = maps.Clone(l.Manifests), maps.Clone(l.Namespaces), maps.Clone(l.seen)
		l.CustomResources = slices.Clone(l.CustomResources)
		readFile(&l, "-", strings.NewReader(text), progress.Count(nil, "", 0))

		g := NewWithT(t)
		for _, problem := range l.problems {
			g.Expect(problem.Message).NotTo(BeEmpty())
		}
		for _, p := range l.Policies {
			g.Expect(limiter.Validate([]limiter.Check{{Limit: p.LimitUnder("")}}, 1)).To(Succeed())
		}
	})
}
