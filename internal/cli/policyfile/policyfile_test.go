package policyfile_test

import (
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/text/encoding/unicode"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/cli/policyfile"
	"sluice.dev/sluice/internal/testkit/policytest"
)

func TestPolicyFile(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "PolicyFile")
}

const (
	first  = "apiVersion: sluice.dev/v1alpha1\nkind: RateLimitPolicy\nmetadata: {name: a}\nspec:\n  limit: 1000000\n  period: 1m\n"
	second = `{"apiVersion": "sluice.dev/v1alpha1", "kind": "ClusterRateLimitPolicy", "metadata": {"name": "b"}, "spec": {"limit": 1, "period": "1s"}}`
	both   = first + "---\n" + second
)

func load(text string) (set *policyfile.Set, warnings []string, err error) {
	set, err = policyfile.Load(policyfile.Options{
		Paths: []string{"-"}, Stdin: strings.NewReader(text), Namespace: "team-a", Warn: func(w string) { warnings = append(warnings, w) },
	})
	return set, warnings, err
}

func utf16(text string) string {
	encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	return encoded
}

var _ = Describe("Load", func() {
	DescribeTable("gives the CRD's defaults to policies", func(text string) {
		set, _, err := load(text)
		Expect(err).NotTo(HaveOccurred())
		Expect(set.Policies).To(HaveExactElements(HaveField("Key()", "team-a/a"), HaveField("Key()", "b")))
		Expect(set.Policies[0].Spec).To(Equal(v1alpha1.PolicySpec{
			Algorithm: "TokenBucket", Limit: 1_000_000, Period: "1m", Per: []v1alpha1.Dimension{"User", "Namespace"}, Mode: "Enforce",
		}))
	},
		Entry("in two documents", both),
		Entry("among empty ones", "# none\n---\n---\n"+both+"\n---\n"),
		Entry("with CRLF and a byte-order mark", "\ufeff"+strings.ReplaceAll(both, "\n", "\r\n")),
		Entry("in UTF-16", utf16(both)),
		Entry("with a merge that an own key overrides", strings.Replace(both, "  limit: 1000000\n  period: 1m\n", "  <<: {period: 1m, limit: 5}\n  limit: 1000000\n", 1)),
		Entry("with a merge that overrides an earlier key, as it does for kubectl", strings.Replace(both, "  limit: 1000000\n", "  limit: 5\n  <<: {limit: 1000000}\n", 1)),
		Entry("with an empty field", first+"  subjects:\n---\n"+second),
		Entry("in a List, with a status", "apiVersion: v1\nkind: List\nitems:\n- "+strings.ReplaceAll(first, "\n", "\n  ")+"status: {throttled: 1}\n- "+second),
	)

	It("takes the labels of Namespaces, and warns of other objects", func() {
		set, warnings, err := load(first + "---\n{apiVersion: v1, kind: Namespace, metadata: {name: x, labels: {tier: gold}}}\n" +
			"---\n{apiVersion: kuadrant.io/v1, kind: RateLimitPolicy, metadata: {name: web}}")
		Expect(err).NotTo(HaveOccurred())
		Expect(set.Labels("x")).To(Equal(map[string]string{"tier": "gold", "kubernetes.io/metadata.name": "x"}))
		Expect(warnings).To(ConsistOf(ContainSubstring(`"web" of kuadrant.io/v1`)))
	})

	It("reads a directory", func() {
		Expect(policyfile.Load(policyfile.Options{Paths: []string{"../../../config/samples"}, Namespace: "a"})).To(HaveField("Policies", HaveLen(16)))
	})

	DescribeTable("refuses, naming the cause,", func(text, cause string) {
		Expect(load(text)).Error().To(MatchError(ContainSubstring(cause)))
	},
		policytest.Invalid(),
		Entry("nothing", "", "found no RateLimitPolicy"),
		Entry("a forgotten ---", first+first, `standard input:7: key "apiVersion" already set`),
		Entry("two objects with nothing between", second+"\n"+second, "not valid YAML"),
		Entry("a key twice in JSON", strings.Replace(second, `"1s"`, `"1s", "limit": 2`, 1), `key "limit" already set`),
		Entry("a key twice, after empty documents", "---\n---\n# none\n--- # next\n"+first+"  limit: 2\n", `standard input:11: key "limit" already set`),
		Entry("a tab in a later document", second+"\n---\n"+strings.Replace(first, "  period", "\tperiod", 1), "standard input:7: this is not valid YAML"),
		Entry("a manifest on the line of its ---", first+"--- "+second, "only a comment may follow ---"),
		Entry("documents that only carriage returns divide", strings.ReplaceAll(both, "\n", "\r"), "standard input:7: kubectl would not see this document"),
		Entry("a number that JSON lacks", first+"  burst: .inf\n", "unsupported value: +Inf"),
		Entry("a tab for an indent", strings.ReplaceAll(first, "  ", "\t"), "such as a tab"),
		Entry("a no-break space", strings.Replace(first, "limit: ", "limit:\u00a0", 1), "line 5 has a no-break space"),
		Entry("one policy twice", both+"\n---\n"+first, "RateLimitPolicy team-a/a is defined twice"),
		Entry("a misspelled kind", strings.Replace(first, "RateLimit", "Ratelimit", 1), `unknown kind "RatelimitPolicy"`),
		Entry("another version", strings.Replace(first, "v1alpha1", "v1", 1), "of sluice.dev/v1alpha1"),
		Entry("an unknown field of the metadata", strings.Replace(first, "name: a", "name: a, namepsace: b", 1), `unknown field "metadata.namepsace"`),
		Entry("a name that is none", strings.Replace(first, "name: a", "name: A/b", 1), "metadata.name"),
		Entry("a mistyped group", strings.Replace(second, "sluice.dev", "sluise.dev", 1), "of sluice.dev/v1alpha1"),
		Entry("a label that YAML 1.1 makes a boolean", first+"  objectSelector: {matchLabels: {a: yes}}\n", "must be of type string"),
		Entry("a Helm template", first+"  mode: {{ .Values.mode }}\n", "render it first"),
		Entry("an alias inside its own anchor", first+"  per: &a [*a]\n", "nested 500 deep"),
		Entry("900 aliases of a megabyte", first+"  message: &a "+strings.Repeat("x", 1<<20)+"\n  per: ["+strings.Repeat("*a,", 900)+"]", "aliases written out"),
		Entry("30 MB of small values", first+"  per: ["+strings.Repeat("a,", 15<<20)+"]", "a million lines and list items"),
		Entry("a spec of endless mistakes", first+"  subjects: ["+strings.Repeat("{kind: x},", 20_000)+"]", "10000 values at most"),
		Entry("a spec of megabytes", first+"  message: "+strings.Repeat("x", 3<<20), "2 MiB in their specs"),
		Entry("too large a file", strings.Repeat("#", 32<<20+1), "32 MiB"),
	)
})
