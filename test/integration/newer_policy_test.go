package integration_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	. "sluice.dev/sluice/test/internal/harness"
)

// newerCRD gives the policies a field and a value that this binary does not know.
const newerCRD = `[
	{"op": "add", "path": "SPEC/colour", "value": {"type": "string"}},
	{"op": "add", "path": "SPEC/unit/enum/-", "value": "GiB"}]`

var _ = Describe("A policy that is written for a newer Sluice", Ordered, func() {
	const crd = "ratelimitpolicies.sluice.dev"
	BeforeAll(func() {
		Running()
		original := Kubectl("get", "crd", crd, "-o", "jsonpath={.spec.versions}")
		DeferCleanup(func() {
			Kubectl("patch", "crd", crd, "--type=merge", "--field-manager=helm", "--patch", `{"spec":{"versions":`+original+`}}`)
		})
		Kubectl("patch", "crd", crd, "--type=json", "--field-manager=helm", "--patch",
			strings.ReplaceAll(newerCRD, "SPEC", "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties"))
	})

	DescribeTable("is Invalid and not enforced, and keeps its spec", func(newer, older, cause string) {
		Running()
		ns := NewNamespace()
		w, policy := User(ns, "dev"), Apply(ns, "limit: 1, period: 1h")
		Apply(ns, "limit: 3, period: 1h")
		Expect(Admitted(w, 2)).To(Equal(1))

		Eventually(Kube.Run).WithArguments("", "kubectl", "patch", "slp", policy.GetName(), "-n", ns, "--type=merge", "--warnings-as-errors",
			"--patch", `{"spec":{`+newer+`}}`).Should(HaveSuffix("patched\n"))
		Expect(AwaitCondition(policy, "Ready", "Invalid")).To(ContainSubstring(cause))
		Expect(Admitted(w, 5)).To(Equal(2), "only the other policy may apply")
		Expect(Kubectl("get", "slp", policy.GetName(), "-n", ns, "-o", "jsonpath={.spec}")).To(ContainSubstring(newer))
		Expect(Sluice("explain", "--as", "dev", "create", "configmaps", "-n", ns)).To(MatchRegexp(KeyOf(policy) + ` +Enforce +no .*` + cause))

		Edit(policy, `{"spec":{`+older+`}}`)
		Expect(Admitted(User(ns, "other"), 2)).To(Equal(1))
	},
		Entry("with a new field", `"colour":"red"`, `"colour":null`, `unknown field "colour"`),
		Entry("with a new value", `"unit":"GiB"`, `"unit":"Requests"`, `"GiB"`),
	)
})
