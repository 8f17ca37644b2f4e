package admission_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/testkit/writes"
)

var _ = Describe("A budget for each value of a key", func() {
	labelled := func(value string) writes.Change {
		return writes.Objects(&policy.Object{Labels: map[string]string{"app": value}}, nil)
	}
	withExtra := func(json string) writes.Change { return func(w *policy.Write) { w.Content.Extra = []byte(json) } }

	DescribeTable("is named by that value, or else by a namespace or a user", func(per, want string, changes ...writes.Change) {
		r := newRig(`per: ["` + per + `"]`)
		r.NamespaceLabels = func(name string) map[string]string {
			return map[string]map[string]string{"team-a": {"tenant": "acme"}, "team-b": {"tenant": "acme"}}[name]
		}
		m := r.decide(append(changes, writes.By("dev"))...).Charges[0]
		Expect(m.Budget.Describe(m.Policy)).To(Equal(want))
	},
		Entry(nil, "NamespaceLabel:tenant", "tenant=acme"),
		Entry(nil, "NamespaceLabel:tenant", "tenant=acme", writes.In("team-b")),
		Entry(nil, "NamespaceLabel:tenant", "namespace acme", writes.In("acme")),
		Entry(nil, "NamespaceLabel:tenant", "dev", writes.In("")),
		Entry(nil, "ObjectLabel:app", "app=web", labelled("web")),
		Entry(nil, "ObjectLabel:app", "dev", labelled("")),
		Entry(nil, "ObjectLabel:app", "app=old", labelled("new"), writes.Change(func(w *policy.Write) {
			w.OldObject = &policy.Object{Labels: map[string]string{"app": "old"}}
		})),
		Entry(nil, "UserExtra:example.com/repo", "example.com/repo=a,b", withExtra(`{"example.com/repo":["a","b"]}`)),
		Entry(nil, "UserExtra:repo", `repo="a\nb"`, withExtra(`{"repo":["a\nb"]}`)),
		Entry(nil, "UserExtra:repo", "dev", withExtra(`{"other":["a"]}`)),
		Entry(nil, "UserExtra:repo", "dev"),
	)

	DescribeTable("is kept apart from that of a user with the same name", func(spec string) {
		r := newRig(`per: ["ObjectLabel:app"], ` + spec)
		Expect([]int{r.within(2, labelled("a")), r.within(2, labelled("a"), writes.By("b")), r.within(2, writes.By("a"))}).To(Equal([]int{1, 0, 1}))
	}, eachAlgorithmAndMode())
})
