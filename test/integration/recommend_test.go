package integration_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"sluice.dev/sluice/internal/cli/builtin"
	. "sluice.dev/sluice/test/internal/harness"
)

var _ = Describe("Choosing limits:", func() {
	It("recommend sets them from a running Sluice's peaks, and the API server takes the result", func() {
		Running()
		ns := NewNamespace()
		policy := Apply(ns, "mode: Audit, limit: 5, period: 1h")
		Kubectl("annotate", "slp", policy.GetName(), "-n", ns, "sluice.dev/values-key=policies.creates")
		Expect(Admitted(User(ns, "dev"), 2) + Admitted(User(ns, "heavy"), 20)).To(Equal(22))

		Expect(Sluice("recommend", "--helm-values")).To(MatchYAML(
			"policies: {creates: {limit: 5, overrides: [{name: heavy, limit: 5, burst: 40, subjects: [{kind: User, name: heavy}]}]}}"))
		Must(Kube.Run(Sluice("recommend", "-n", ns), "kubectl", "apply", "-f", "-"))
		Expect(Kubectl("get", "slp", policy.GetName(), "-n", ns, "-o", "jsonpath={.spec.limit} {.spec.overrides[0].burst}")).To(Equal("5 40"))
	})

	It("recommend gives a janitor room in losses, but none to deletes that Sluice has stopped", func() {
		Running()
		ns := NewNamespace()
		policy := Apply("", "mode: Audit, unit: Losses, olderThan: 0s, limit: 3, period: 24h, per: [User], "+InNamespace(ns))
		Kubectl("annotate", "cslp", policy.GetName(), "sluice.dev/values-key=policies.losses")
		for i := range 5 {
			Kubectl("create", "secret", "generic", fmt.Sprint("old-", i), "-n", ns)
		}
		Must(KubectlAs("janitor", "", "delete", "secrets", "--all", "-n", ns))
		Expect(Sluice("recommend", "--helm-values")).To(And(ContainSubstring("name: janitor"), ContainSubstring("Keep this only if those deletes are routine")))

		Kubectl("patch", "cslp", policy.GetName(), "--type=merge", "-p", `{"spec": {"mode": "Enforce"}}`)
		Expect(Sluice("recommend")).To(And(ContainSubstring("Went over the limit: janitor"), Not(ContainSubstring("overrides"))))
	})

	It("recommend gives a writer whose deletes Sluice has stopped no room in its other budgets of losses", func() {
		Running()
		first, second := NewNamespace(), NewNamespace()
		const losses = "unit: Losses, olderThan: 0s, period: 24h, subjects: [{kind: User, name: pruner}], "
		Apply("", losses+"limit: 10, per: [User]")
		Apply("", losses+"limit: 4, per: [User, Namespace]")
		for ns, secrets := range map[string]int{first: 3, second: 5} {
			for i := range secrets {
				Kubectl("create", "secret", "generic", fmt.Sprint("old-", i), "-n", ns)
			}
		}
		Must(KubectlAs("pruner", "", "delete", "secrets", "--all", "-n", first))
		Expect(Sluice("recommend")).To(ContainSubstring("name: pruner"))
		Expect(ErrorOf(KubectlAs("pruner", "", "delete", "secrets", "--all", "-n", second))).To(MatchError(ContainSubstring("pruner")))
		Expect(Sluice("recommend")).To(And(ContainSubstring("Went over the limit: pruner"), Not(ContainSubstring("overrides"))))
	})

	It("validate knows every resource that the API server has built in", func() {
		// A line is as in internal/cli/builtin/resources.txt, so a failure shows what to add there.
		lines := func(lists []*metav1.APIResourceList, groups func(string) bool) (lines []string) {
			for _, list := range lists {
				group := schema.FromAPIVersionAndKind(list.GroupVersion, "").Group
				for _, r := range list.APIResources {
					scope := map[bool]string{true: "Namespaced", false: "Cluster"}[r.Namespaced]
					verbs := sets.List(sets.New(r.Verbs...).Intersection(sets.New("create", "delete", "patch", "update")))
					if groups(group) {
						lines = append(lines, strings.Join([]string{cmp.Or(group, "core"), r.Name, scope, cmp.Or(strings.Join(verbs, ","), "-"), r.Kind}, " "))
					}
				}
			}
			return lines
		}
		custom := strings.Fields(Kubectl("get", "crds", "-o", "jsonpath={.items[*].spec.group}"))
		_, served, _ := Kube.Core.Discovery().ServerGroupsAndResources() // another spec may have left a dead APIService
		actual := lines(served, func(group string) bool { return !slices.Contains(custom, group) })
		Expect(len(actual)).To(BeNumerically(">", 80))
		Expect(lines(builtin.Resources(), func(string) bool { return true })).To(ContainElements(sets.List(sets.New(actual...))))
	})
})
