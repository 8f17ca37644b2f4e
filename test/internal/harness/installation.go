package harness

import (
	"context"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/test/internal/cluster"
)

// Values of the chart that many specs set.
const (
	// FailClosed makes a write that does not reach Sluice fail.
	FailClosed = "webhook.failurePolicy=Fail"
	// NoDrain lets a replica stop as soon as it is told to.
	NoDrain = "drainDelay=0s"
)

// Running is Install, followed by the start of one replica.
func Running(values ...string) *cluster.Replica {
	GinkgoHelper()
	Install(values...)
	return Start(1)[0]
}

// Install applies the rendered chart, for the rest of the spec. The installation is a
// new one: it has no saved counts, no records of replicas, no lockouts, no CA and no Events. The
// replicas stop at once when they are told to, unless the values set drainDelay.
func Install(values ...string) {
	GinkgoHelper()
	Uninstall()
	DeferCleanup(Uninstall)
	Expect(Kube.Client.DeleteAllOf(context.Background(), &corev1.Event{}, client.InNamespace(cluster.Namespace))).To(Succeed())
	Reapply(values...)
}

// Reapply applies the rendered chart over the installation, as an upgrade does. That
// brings back what a spec has deleted, and keeps what Sluice has stored.
func Reapply(values ...string) {
	GinkgoHelper()
	Expect(Kube.ApplyChart(context.Background(), slices.Concat(Kube.Values, values)...)).To(Succeed())
}

// Uninstall kills the replicas, and deletes all that Install made but the CRDs.
func Uninstall() {
	GinkgoHelper()
	KillReplicas()
	Expect(Kube.DeleteChart(context.Background())).To(Succeed())
	Expect(Kube.Client.DeleteAllOf(context.Background(), &v1alpha1.RateLimitLockout{})).To(Or(Succeed(), MatchError(isMissingKind, "a missing CRD")))
	// The API server learns a moment later that a webhook which fails closed is gone.
	Eventually(func() error {
		return Kube.Client.Create(context.Background(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "dry-"}}, client.DryRunAll)
	}).Should(Succeed())
}

// HelmInstall kills the replicas, and installs or upgrades the chart with a Helm
// program. The release stays until HelmUninstall.
func HelmInstall(helm string, values ...string) {
	GinkgoHelper()
	KillReplicas()
	Expect(Kube.Install(helm, values...)).To(Succeed())
}

// HelmUninstall leaves the CRDs, as Helm does. It also leaves the replicas running.
func HelmUninstall(helm string) {
	GinkgoHelper()
	Must(Kube.Run("", helm, "uninstall", cluster.Release, "--namespace", cluster.Namespace, "--ignore-not-found"))
}

func isMissingKind(err error) bool { return meta.IsNoMatchError(err) || apierrors.IsNotFound(err) }
