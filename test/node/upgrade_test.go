//go:build linux && node

package node_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/timing"
	"sluice.dev/sluice/test/internal/cluster"
)

// documentedUpgrade matches a command of the manual, with its continued lines.
var documentedUpgrade = regexp.MustCompile(`(?m)^helm upgrade (?:.*\\\n)*.*$`)

// upgradeUnderFlood upgrades a 0.2.0 that is in use to what the registry has.
func upgradeUnderFlood(ctx context.Context, registry string) {
	const hotObjectRate = 2 // a second, in both releases
	installOldRelease(ctx)
	ca := func() string {
		return kubectl(ctx, "get", "validatingwebhookconfiguration", cluster.Release, "--output=jsonpath={.webhooks[0].clientConfig.caBundle}")
	}

	By("spending half of a budget, some of a grant, and all of a budget with a lockout")
	daily, strict := newNamespace(ctx), newNamespace(ctx)
	half, granted, locked := &account{namespace: daily, name: "half"}, &account{namespace: daily, name: "granted"}, &account{namespace: strict, name: "locked"}
	grant := &v1alpha1.RateLimitGrant{ObjectMeta: metav1.ObjectMeta{Name: "migration"}, Spec: v1alpha1.GrantSpec{
		Policy: v1alpha1.PolicyReference{Name: limitDaily(ctx, daily, 20).Name}, Limit: new(int32(30)), ExpiresAt: new(metav1.NewTime(time.Now().Add(time.Hour))),
		Subjects: []v1alpha1.Subject{{Kind: v1alpha1.SubjectServiceAccount, Namespace: daily, Name: granted.name}},
	}}
	Expect(kube.Client.Create(ctx, grant)).To(Succeed())
	DeferCleanup(func(ctx context.Context) { kubectl(ctx, "delete", "slg,sll", "--all") })
	kubectl(ctx, "wait", "slg/migration", "--for=condition=Ready", "--timeout=1m")
	enforce(ctx, v1alpha1.PolicySpec{ // The budget itself refills during the upgrade.
		Limit: 2, Period: "20s", Lockout: "UntilReset", Per: []v1alpha1.Dimension{v1alpha1.PerUser},
		Subjects: []v1alpha1.Subject{{Kind: v1alpha1.SubjectServiceAccount, Namespace: strict, Name: locked.name}},
	})
	Expect([]int{half.tryInTurn(ctx, 10), granted.tryInTurn(ctx, 25), locked.tryInTurn(ctx, 5)}).To(Equal([]int{10, 25, 2}))

	By("flooding beside ordinary work")
	flood, bystander := &hotLoop{namespace: newNamespace(ctx)}, &account{namespace: newNamespace(ctx), name: "bystander"}
	kubectl(ctx, "create", "configmap", "hot", "--namespace", flood.namespace)
	stop := keepDoing(
		func() { flood.try(ctx) },
		func() { Expect(bystander.try(ctx)).To(BeTrue()); time.Sleep(250 * time.Millisecond) },
	)
	DeferCleanup(stop)
	Eventually(flood.refused.Load).Should(BeNumerically(">", 0))
	Consistently(ctx, locked.try).WithTimeout(timing.Default().Checkpoint).WithPolling(time.Second).Should(BeFalse())

	old, oldCA, began, admitted, refused := must(sluicePods(ctx))[0], ca(), time.Now(), flood.admitted.Load(), flood.refused.Load()
	commands := documentedUpgrade.FindAllString(string(must(os.ReadFile(filepath.Join(kube.Root, "docs/upgrading.md")))), -1)
	Expect(commands).To(HaveLen(2))
	for _, command := range commands {
		By(command)
		must(kube.RunIn(ctx, GinkgoT().TempDir(), "helm", strings.Fields(strings.NewReplacer("$REGISTRY", registry, `\`, "").Replace(command) + " --plain-http")[1:]...))
	}
	Eventually(ctx, sluicePods).Should(ConsistOf(beAReadySuccessorOf(old)))
	kubectl(ctx, "wait", "ssg,cslp,slg", "--all", "--for=condition=Ready", "--timeout=1m")
	stop()

	took := time.Since(began)
	admitted, refused = flood.admitted.Load()-admitted, flood.refused.Load()-refused
	AddReportEntry(fmt.Sprintf("in %.0f s, %d writes of the flood passed and %d were refused, and all %d of the bystander passed", took.Seconds(), admitted, refused, bystander.total()))
	// Both pods count for a while, and the new one starts from a checkpoint.
	Expect(admitted).To(BeNumerically("<=", hotObjectRate*(2*took+timing.Default().Checkpoint).Seconds()))
	Expect(refused).To(BeNumerically(">", 3*admitted), "the flood must be fast enough to show a gap")

	Expect([]int{half.tryInTurn(ctx, 25), granted.tryInTurn(ctx, 25), locked.tryInTurn(ctx, 5)}).To(Equal([]int{10, 5, 0}))
	Expect(kubectl(ctx, "get", "sll", "--output=yaml")).To(ContainSubstring(strict + ":" + locked.name))
	Expect(kubectl(ctx, "get", "ssg,cslp", "--output=jsonpath={.items[*].spec.mode}")).To(MatchRegexp(`^Enforce( Enforce)+$`))
	Expect(ca()).To(And(Equal(oldCA), Not(BeEmpty())))
	Expect(must(sluicePods(ctx))[0].Spec.Containers[0].Ports).To(ContainElement(HaveField("ContainerPort", BeEquivalentTo(9443))))
}

// installOldRelease installs 0.2.0 with its own image and CRDs, and enforces its starting policies.
func installOldRelease(ctx context.Context) {
	GinkgoHelper()
	release := GinkgoT().TempDir()
	must(kube.Run(ctx, "hack/extract-release.sh", release, "0.2.0"))
	Expect(kube.LoadImage(ctx, "docker.io/library/sluice:0.2.0", release)).To(Succeed())
	for crd := range strings.FieldsSeq(kubectl(ctx, "get", "crds", "--output=name")) {
		if strings.HasSuffix(crd, ".sluice.dev") {
			kubectl(ctx, "delete", crd)
		}
	}
	DeferCleanup(uninstall)
	must(kube.Run(ctx, "helm", "install", cluster.Release, filepath.Join(release, "charts/sluice"), "--namespace", cluster.Namespace, "--create-namespace", "--wait"))
	DeferCleanup(func(ctx context.Context) {
		must(kube.Run(ctx, "helm", "uninstall", "sluice-policies", "--namespace", cluster.Namespace, "--ignore-not-found"))
	})
	must(kube.Run(ctx, "helm", "install", "sluice-policies", filepath.Join(release, "charts/sluice-policies"), "--namespace", cluster.Namespace, "--set=mode=Enforce"))
	kubectl(ctx, "wait", "cslp/hot-object", "--for=condition=Ready", "--timeout=1m")
}

// A hotLoop keeps changing one ConfigMap.
type hotLoop struct {
	namespace         string
	admitted, refused atomic.Int64
}

func (h *hotLoop) try(ctx context.Context) {
	err := kube.Core.CoreV1().RESTClient().Patch(types.MergePatchType).Namespace(h.namespace).Resource("configmaps").Name("hot").MaxRetries(0).
		SetHeader("Impersonate-User", "system:serviceaccount:"+h.namespace+":runaway").SetHeader("Impersonate-Group", "system:masters").
		Body(fmt.Appendf(nil, `{"data":{"at":%q}}`, time.Now())).Do(ctx).Error()
	if apierrors.IsTooManyRequests(err) {
		h.refused.Add(1)
	} else {
		Expect(err).NotTo(HaveOccurred())
		h.admitted.Add(1)
	}
	time.Sleep(10 * time.Millisecond)
}

// keepDoing repeats each step in a goroutine of its own.
func keepDoing(steps ...func()) (stop func()) {
	var (
		stopped atomic.Bool
		group   sync.WaitGroup
	)
	for _, step := range steps {
		group.Go(func() {
			defer GinkgoRecover()
			for !stopped.Load() {
				step()
			}
		})
	}
	return func() {
		stopped.Store(true)
		group.Wait()
	}
}
