package main

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestCompat(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Compatibility with the release")
}

// release is a small tree with one of everything that the checks read.
const release = "testdata/release"

// edited returns a copy of the release. The edits are pairs of an old and a new
// text, which are replaced in the path and the content of every file.
func edited(edits ...string) string {
	GinkgoHelper()
	tree, replacer, differs := GinkgoT().TempDir(), strings.NewReplacer(edits...), false
	Expect(fs.WalkDir(os.DirFS(release), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(filepath.Join(release, path))
		Expect(err).NotTo(HaveOccurred())
		newPath, newContent := replacer.Replace(path), replacer.Replace(string(content))
		differs = differs || newPath != path || newContent != string(content)
		Expect(os.MkdirAll(filepath.Dir(filepath.Join(tree, newPath)), 0o700)).To(Succeed())
		return os.WriteFile(filepath.Join(tree, newPath), []byte(newContent), 0o600)
	})).To(Succeed())
	Expect(differs).To(BeTrue(), "the edits match nothing in the release")
	return tree
}

// reports returns the body of a table whose entries make one edit and expect exactly some breaks.
func reports(c check) func(from, to string, breaks ...string) {
	return func(from, to string, breaks ...string) {
		Expect(c(release, edited(from, to))).To(ConsistOf(breaks))
	}
}

var _ = DescribeTable("The Go API check", reports(checkGoAPI),
	Entry("passes a new field", "Key string", "Key string; Cost int"),
	Entry("passes a change to the webhook's package", "func NewHandler()", "func New()"),
	Entry("fails a new method of an interface", "cost int) error", "cost int) error\nReset()",
		"example.com/sluice/limiter: Store.Reset: added"),
	Entry("fails a changed signature", "cost int", "cost int64",
		"example.com/sluice/limiter: Store.Take: changed from func([]Check, int) error to func([]Check, int64) error"),
	Entry("fails a removed package", "limiter/valkey", "internal/valkey", "package example.com/sluice/limiter/valkey: removed"),
	Entry("fails a change to the Valkey store", "func Dial", "func Connect", "example.com/sluice/limiter/valkey: Dial: removed"),
	Entry("fails a change to the policy types", "Limit int", "Rate int", "example.com/sluice/api/v1: Policy.Limit: removed"),
)

var _ = DescribeTable("The CRD check", reports(checkCRDs),
	Entry("passes a new field with required fields of its own", "    mode:", "    cost: {type: object, required: [unit]}\n            mode:"),
	Entry("passes a new enum value", "Warn]", "Warn, Audit]"),
	Entry("passes a wider bound", "maximum: 100", "maximum: 101"),
	Entry("passes a field that becomes optional", "required: [limit]", "required: []"),
	Entry("fails a renamed plural", "plural: policies", "plural: rules", "Policy plural: changed from policies to rules"),
	Entry("fails a changed scope", "Namespaced", "Cluster", "Policy scope: changed from Namespaced to Cluster"),
	Entry("fails a removed short name", "[slp]", "[]", "Policy short name slp: removed"),
	Entry("fails a removed category", "[sluice]", "[]", "Policy category sluice: removed"),
	Entry("fails a version that is not served", "served: true", "served: false", "Policy/v1: removed"),
	Entry("fails a removed subresource", "{status: {}}", "{}", "Policy/v1 subresource status: removed"),
	Entry("fails a removed field in a list", "{name: {type", "{title: {type", "Policy/v1.subjects[].name: removed"),
	Entry("fails a changed type", "type: integer", "type: string", "Policy/v1.limit type: changed from integer to string"),
	Entry("fails a changed format", "int32", "int64", "Policy/v1.limit format: changed from int32 to int64"),
	Entry("fails a changed list type", "atomic", "set", "Policy/v1.subjects list type: changed from atomic to set"),
	Entry("fails a removed enum value", ", Warn]", "]", `Policy/v1.mode: no longer accepts "Warn"`),
	Entry("fails a new enum", "{type: string}", "{type: string, enum: [a]}", `Policy/v1.subjects[].name: newly limited to ["a"]`),
	Entry("fails a new pattern", "{type: string}", "{type: string, pattern: ^a}", "Policy/v1.subjects[].name pattern: changed from none to ^a"),
	Entry("fails a changed default", "default: Enforce", "default: Warn", `Policy/v1.mode default: changed from "Enforce" to "Warn"`),
	Entry("fails a newly required field", "[limit]", "[limit, mode]", "Policy/v1.mode: newly required"),
	Entry("fails a higher minimum", "minimum: 0", "minimum: 1", "Policy/v1.limit: minimum tightened to 1"),
	Entry("fails a new bound", "{type: string}", "{type: string, maxLength: 9}", "Policy/v1.subjects[].name: maxLength tightened to 9"),
)

var _ = DescribeTable("The values check", reports(checkValues),
	Entry("passes a new value", "port: 9443", "port: 9443\n  path: /"),
	Entry("passes a new property", `"resources":`, `"path": {"type": "string"}, "resources":`),
	Entry("passes a further type", `"string"]`, `"string", "null"]`),
	Entry("fails a removed value", "  annotations: {}\n", "", "sluice/values.yaml .webhook.annotations: removed"),
	Entry("fails a changed default", "9443", "8443", "sluice/values.yaml .webhook.port: changed from 9443 to 8443"),
	Entry("fails a map that becomes a list", "annotations: {}", "annotations: []", "sluice/values.yaml .webhook.annotations: changed from a map to []"),
	Entry("fails a removed property", `"resources"`, `"limits"`, "sluice/values.schema.json .resources: removed"),
	Entry("fails a lost type", `["integer", "string"]`, `"integer"`,
		"sluice/values.schema.json .maxUnavailable type: changed from integer or string to integer"),
	Entry("fails a tighter definition", "65535", "1024", "sluice/values.schema.json .port: maximum tightened to 1024"),
	Entry("fails a broken reference", "definitions/port", "definitions/gone", "sluice/values.schema.json .port: no longer accepted"),
	Entry("fails an open map that is closed", `{"type": "object"}`, `{"type": "object", "additionalProperties": false}`,
		"sluice/values.schema.json .resources.*: no longer accepted"),
	Entry("passes a new revision of the defaults", "defaultsRevision: 7", "defaultsRevision: 8"),
	Entry("passes a further alternative", `{"type": "null"}`, `{"type": "null"}, {"type": "boolean"}`),
	Entry("fails a changed default of the policies", "mode: Audit", "mode: Warn", `sluice-policies/values.yaml .mode: changed from "Audit" to "Warn"`),
	Entry("fails a tighter part", "976", "900", "sluice-policies/values.schema.json .bytes: maximum tightened to 900"),
	Entry("fails a further part", "976}", `976}, {"minimum": 1}`, "sluice-policies/values.schema.json .bytes: minimum tightened to 1"),
	Entry("fails a lost alternative", `, {"type": "null"}`, "", "sluice-policies/values.schema.json .names: anyOf accepts less"),
	Entry("fails a tighter alternative", `{"type": "array"}`, `{"type": "array", "maxItems": 3}`,
		"sluice-policies/values.schema.json .names: maxItems tightened to 3"),
	Entry("fails new alternatives", `"maxLength": 200`, `"anyOf": [{"maxLength": 1}]`, "sluice-policies/values.schema.json .message: maxLength tightened to 1"),
	Entry("passes a new alternative after the old schema", `"maxLength": 200`, `"anyOf": [{"maxLength": 200}, {"type": "null"}]`),
)

var _ = DescribeTable("The command line check", reports(checkCommands),
	Entry("passes a new flag", "  -A,", "      --quiet   say less\n  -A,"),
	Entry("passes a new shorthand", "    --name", "-n, --name"),
	Entry("passes new wording", "(default: in-cluster)", "if there is one"),
	Entry("fails a renamed command", "  version ", "  about ", "sluice version: removed"),
	Entry("fails a renamed flag", "--max-delay", "--max-hold", "sluice serve --max-delay: removed"),
	Entry("fails a renamed global flag", "--kubeconfig", "--config", "sluice serve --kubeconfig: removed"),
	Entry("fails a removed shorthand", "-A,", "   ", "sluice serve -A: removed"),
	Entry("fails a changed type", "--all       ", "--all string", "sluice serve --all: changed from bool to string"),
	Entry("fails a changed default", `(default "sluice")`, `(default "gate")`,
		`sluice serve --name: changed from string with default "sluice" to string with default "gate"`),
)

var _ = DescribeTable("The metrics check", reports(checkMetrics),
	Entry("passes a new label", `{"code"}`, `{"code", "path"}`),
	Entry("passes a moved package", "internal/metrics", "internal/telemetry"),
	Entry("fails a renamed metric", "sluice_errors_total", "sluice_faults_total",
		"sluice_errors_total: removed", "sluice_errors_total label code: removed"),
	Entry("fails a renamed label", `= "result"`, `= "outcome"`, "sluice_decisions_total label result: removed"),
	Entry("fails a renamed label in a map", `"reason":`, `"cause":`, "sluice_fault label reason: removed"),
	Entry("fails metrics that the command no longer imports", `_ "example.com/sluice/internal/metrics"`, "",
		"sluice_errors_total: removed", "sluice_errors_total label code: removed", "sluice_fault: removed", "sluice_fault label reason: removed",
		"sluice_decisions_total: removed", "sluice_decisions_total label policy: removed", "sluice_decisions_total label result: removed"),
)

var _ = Describe("The command", func() {
	var out strings.Builder
	BeforeEach(func() { out.Reset() })

	It("passes a tree that is the same as the release", func() {
		Expect(run(&out, release, release)).To(Succeed())
	})

	It("fails, and names the breaks of every kind at once", func() {
		tree := edited("Key string", "ID string", "kind: Policy", "kind: Rule", "9443", "1", "--all ", "--any ", `"code"`, `"status"`)
		Expect(run(&out, release, tree)).To(MatchError(ContainSubstring("breaks the release")))
		Expect(strings.Split(out.String(), "\n")).To(ContainElements(
			"Go API: example.com/sluice/limiter: Check.Key: removed",
			"CRDs: Policy/v1: removed",
			"chart values: sluice/values.yaml .webhook.port: changed from 9443 to 1",
			"command line: sluice serve --all: removed",
			"metrics: sluice_errors_total label code: removed"))
	})

	Describe("given a list of intended breaks", func() {
		const movedPort = "chart values: sluice/values.yaml .webhook.port: changed from 9443 to 1"
		listing := func(step string, edits ...string) string {
			tree := edited(edits...)
			list := fmt.Sprintf("[{break: %q, step: %q}]", movedPort, step)
			Expect(os.WriteFile(filepath.Join(tree, intendedBreaksFile), []byte(list), 0o600)).To(Succeed())
			return tree
		}
		const step = "Open the new port in your firewall."

		It("passes a listed break that has its step in the changelog", func() {
			Expect(run(&out, release, listing(step, "9443", "1"))).To(Succeed())
		})

		DescribeTable("fails a listed break whose step is", func(step string) {
			Expect(run(&out, release, listing(step, "9443", "1"))).To(MatchError(ContainSubstring("is not in the newest section")))
		}, Entry("missing", "Close the old port."), Entry("empty", " "), Entry("under an older release", "Install it."))

		It("fails a break that is not listed", func() {
			Expect(run(&out, release, listing(step, "9443", "1", "--max-delay", "--max-hold"))).
				To(MatchError("this tree breaks the release: command line: sluice serve --max-delay: removed"))
		})

		It("takes a pattern for the breaks that it matches, and for no others", func() {
			tree := edited("9443", "1", "--max-delay", "--max-hold")
			list := fmt.Sprintf(`[{break: "chart values: sluice/* .webhook.*", step: %q}]`, step)
			Expect(os.WriteFile(filepath.Join(tree, intendedBreaksFile), []byte(list), 0o600)).To(Succeed())
			Expect(run(&out, release, tree)).To(MatchError("this tree breaks the release: command line: sluice serve --max-delay: removed"))
		})

		It("fails an entry that is no break", func() {
			Expect(run(&out, release, listing(step, "longest hold", "longest delay"))).To(MatchError(ContainSubstring("not a break of this tree")))
		})
	})

	It("fails a tree that does not compile", func() {
		Expect(run(&out, release, edited("Key string", "Key text"))).To(MatchError(ContainSubstring("undefined: text")))
	})

	It("fails when it finds nothing to compare in the release", func() {
		Expect(run(&out, edited(`"sluice_`, `"other_`), release)).To(MatchError("cannot compare the metrics: found nothing in the release"))
	})
})
