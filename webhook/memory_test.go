package webhook

import (
	"bytes"
	"fmt"
	"math"
	"runtime"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/testkit/policytest"
)

// The queue bounds the bytes of the reviews that are decided at once. That bounds
// memory only if deciding takes no more than a small multiple of those bytes.
var _ = Describe("A review with 150,000 small entries", func() {
	many := func(format string) string {
		items := make([]string, 150_000)
		for i := range items {
			items[i] = fmt.Sprintf(format, i)
		}
		return strings.Join(items, ",")
	}
	replaced := func(review []byte, from, to string) []byte {
		GinkgoHelper()
		Expect(string(review)).To(ContainSubstring(from))
		return bytes.Replace(review, []byte(from), []byte(to), 1)
	}
	create := func(metadata string) []byte { return withObject(`{"metadata":{` + metadata + `}}`) }
	update := func(metadata string) []byte {
		review := replaced(create(metadata), `"CREATE"`, `"UPDATE"`)
		return replaced(review, `"oldObject":null`, `"oldObject":{"metadata":{"uid":"u",`+metadata+`}}`)
	}
	labels := func() string { return `"labels":{` + many(`"%x":""`) + `,"app":"web"}` }
	owners := func() string {
		return `"ownerReferences":[` + many(`{"uid":"%x"}`) + `,{"kind":"Job","name":"last","controller":true}]`
	}
	withGroups := func(review []byte) []byte { return replaced(review, `"groups":[`, `"groups":[`+many(`"group-%x"`)+`,`) }

	DescribeTable("allocates less than three times its size", func(spec, budget string, makeReview func() []byte) {
		review := makeReview()
		p := policytest.Compile("", "p", `resourceRules: [{resources: ["*/*"], operations: ["*"]}], `+spec)
		policies, assessor := policy.NewSnapshot([]*policy.Policy{p}), policytest.NewAssessor(policytest.Exemptions())

		// Other goroutines allocate too, and the first run fills pools, so take the best of a few.
		least := uint64(math.MaxUint64)
		for range 2 {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			_, w, err := decodeReview(review)
			Expect(err).NotTo(HaveOccurred())
			w.DryRun = false // so that the eviction is assessed too
			charges := assessor.Assess(policies, w).Charges
			runtime.ReadMemStats(&after)
			least = min(least, after.TotalAlloc-before.TotalAlloc)
			Expect(charges).To(HaveLen(1))
			Expect(charges[0].Budget.Describe(p)).To(ContainSubstring(budget))
		}
		Expect(float64(least) / float64(len(review))).To(BeNumerically("<", 3))
	},
		Entry("for the labels of an update", "per: [User]", "admin", func() []byte { return update(labels()) }),
		Entry("for the labels of an update that a policy reads", `per: ["ObjectLabel:app"], objectSelector: {matchLabels: {app: web}}`, "app=web",
			func() []byte { return update(labels()) }),
		Entry("for the labels of a create that a policy reads", `per: ["ObjectLabel:app"]`, "app=web", func() []byte { return create(labels()) }),
		Entry("for labels that a condition reads", `matchConditions: [{name: c, expression: "'app' in object.metadata.labels"}]`, "admin",
			func() []byte { return update(labels()) }),
		Entry("for finalizers", "per: [User]", "admin", func() []byte { return update(`"finalizers":[` + many(`"%x"`) + `]`) }),
		Entry("for the owners of an update", "per: [Owner]", "Job last", func() []byte { return update(owners()) }),
		Entry("for the owners of a create", "per: [Owner]", "Job last", func() []byte { return create(owners()) }),
		Entry("for the groups in a create", "subjects: [{kind: Group, name: group-ff}]", "admin", func() []byte { return withGroups(create(`"name":"a"`)) }),
		Entry("for the groups in an update", "subjects: [{kind: Group, name: group-ff}]", "admin", func() []byte { return withGroups(update(`"name":"a"`)) }),
		Entry("for one group that is repeated", "subjects: ["+strings.Repeat("{kind: Group, name: ops}, ", 32)+"]", "admin", func() []byte {
			return replaced(create(`"name":"a"`), `"groups":[`, `"groups":[`+strings.Repeat(`"ops","and-another-one",`, 75_000))
		}),
		Entry("for the user's extras", `per: ["UserExtra:repo"]`, "repo=a,b", func() []byte {
			return replaced(create(`"name":"a"`), `"extra":{`, `"extra":{`+many(`"%x":["a"]`)+`,"repo":["a","b"],`)
		}),
		Entry("for the options of an eviction", "per: [User]", "admin", func() []byte {
			review := withObject(`{"deleteOptions":{"dryRun":[` + many(`"%x"`) + `]}}`)
			return replaced(review, `"requestKind"`, `"subResource":"eviction","requestKind"`)
		}),
	)
})
