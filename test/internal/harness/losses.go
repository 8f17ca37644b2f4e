package harness

import (
	"context"
	"slices"
	"strconv"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/rand"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/test/internal/cluster"
)

// StoreOld stores lists of objects that are a month old.
func StoreOld(manifests ...[]string) {
	GinkgoHelper()
	Expect(Kube.StoreOld(context.Background(), slices.Concat(manifests...)...)).To(Succeed())
}

// OldNamespaces stores so many namespaces that are a month old, and returns their names.
func OldNamespaces(count int) (names []string) {
	GinkgoHelper()
	prefix := "old-" + rand.String(5)
	StoreOld(cluster.Manifests(count, cluster.NamespaceManifest, prefix))
	for i := range count {
		names = append(names, prefix+"-"+strconv.Itoa(i))
	}
	return names
}

// KubectlAs runs kubectl as an administrator of some name.
func KubectlAs(user, stdin string, args ...string) (string, error) {
	return Kube.Run(stdin, "kubectl", append(args, "--as", user, "--as-group", "system:masters")...)
}

// Living counts the objects that kubectl get lists, less those that are terminating.
func Living(args ...string) int {
	GinkgoHelper()
	return strings.Count(Kubectl(append([]string{"get", "-o", `jsonpath={range .items[*]}[{.metadata.deletionTimestamp}]{end}`}, args...)...), "[]")
}

// Lockouts returns every RateLimitLockout.
func Lockouts() []v1alpha1.RateLimitLockout {
	GinkgoHelper()
	var list v1alpha1.RateLimitLockoutList
	Expect(Kube.Client.List(context.Background(), &list)).To(Succeed())
	return list.Items
}

// PasteGrant runs the command with which a refusal ends, in a real shell, and returns its output.
// The grant lasts for the spec.
func PasteGrant(refusal error) string {
	GinkgoHelper()
	Expect(refusal).To(MatchError(ContainSubstring("can allow it with: sluice grant")))
	_, command, _ := strings.Cut(refusal.Error(), "can allow it with: ")
	command, _, _ = strings.Cut(command, "\n")
	DeferCleanup(func() { Kubectl("delete", "slg", "--all") })
	return Must(Kube.Run("", "bash", "-c", `sluice() { "$0" "$@"; }; `+command, Kube.Binary))
}

// ManifestsOf returns the objects that kubectl get lists, for StoreOld.
func ManifestsOf(args ...string) []string {
	GinkgoHelper()
	return strings.Split(strings.TrimSpace(Kubectl(append([]string{"get", "-o", `jsonpath={range .items[*]}{@}{"\n"}{end}`}, args...)...)), "\n")
}
