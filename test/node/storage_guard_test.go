//go:build linux && node

package node_test

import (
	"context"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/test/internal/cluster"
)

var _ = Describe("With the storage guard at Full, failing closed,", Ordered, func() {
	var (
		guard   *v1alpha1.StorageGuard
		quota   float64
		hoarder string // a namespace
	)
	etcdSize := func(ctx context.Context) float64 {
		return must(cluster.SumOf(string(must(kube.Core.CoreV1().RESTClient().Get().AbsPath("/metrics").DoRaw(ctx))), "apiserver_storage_size_bytes"))
	}
	store := func(ctx context.Context, user string, size int) error {
		return kube.Core.CoreV1().RESTClient().Post().Namespace(hoarder).Resource("configmaps").MaxRetries(0).
			SetHeader("Impersonate-User", user).SetHeader("Impersonate-Group", "system:masters").
			Body(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "large-"}, Data: map[string]string{"state": strings.Repeat("x", size)}}).Do(ctx).Error()
	}
	// In each round it stores half of what is missing, so the last ones are small.
	fill := func(ctx context.Context, part float64) {
		for missing := quota; missing > 0; missing = part*quota - etcdSize(ctx) {
			for range int(min(missing, quota/4)/2/300_000) + 1 {
				Expect(store(ctx, "filler", 300_000)).To(Succeed())
			}
		}
	}
	expectRefusing := func(ctx context.Context, size int) {
		GinkgoHelper()
		Eventually(ctx, func(ctx context.Context) error { return store(ctx, "dev", size) }).Should(MatchError(ContainSubstring("the cluster's storage is short")))
	}

	BeforeAll(func(ctx context.Context) {
		install(ctx, "webhook.failurePolicy=Fail")
		quota = max(64<<20, 2*etcdSize(ctx))
		hoarder, guard = newNamespace(ctx), &v1alpha1.StorageGuard{
			ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.StorageGuardName},
			Spec: v1alpha1.StorageGuardSpec{
				Quota: resource.NewQuantity(int64(quota), resource.BinarySI), ExcludeSubjects: []v1alpha1.Subject{{Kind: v1alpha1.SubjectUser, Name: "filler"}},
			},
		}
		Expect(kube.Client.Create(ctx, guard)).To(Succeed())
		DeferCleanup(func(ctx context.Context) error { return client.IgnoreNotFound(kube.Client.Delete(ctx, guard)) })
		kubectl(ctx, "wait", "ssg/cluster", "--for=condition=Ready", "--timeout=1m")

		fill(ctx, 0.905)
		kubectl(ctx, "wait", "ssg/cluster", "--for=jsonpath={.status.state}=Full", "--timeout=2m")
		AddReportEntry(kubectl(ctx, "get", "ssg", "--output=wide"))
		expectRefusing(ctx, 300_000)
	})

	It("the node stays Ready, leaders are elected and stay, and Sluice restarts", func(ctx context.Context) {
		inSystem, inTenant := lead(metav1.NamespaceSystem, "while-full"), lead(hoarder, "while-full")
		By("filling etcd until even a small write is refused")
		fill(ctx, 0.942)
		expectRefusing(ctx, 10)
		expectNodeAlive(ctx)
		replacePod(ctx, onlyReadyPod(ctx))
		expectRefusing(ctx, 300_000)
		Expect([]bool{inSystem(), inTenant()}).To(HaveEach(BeTrue()))
	})

	It("a person can delete an object and edit the guard, a namespace finishes terminating, and the guard can be deleted", func(ctx context.Context) {
		objects := strings.Fields(kubectl(ctx, "get", "configmaps", "--namespace", hoarder, "--output=name"))
		kubectl(ctx, "delete", objects[len(objects)-1], "--namespace", hoarder)
		kubectl(ctx, "patch", "ssg/cluster", "--type=merge", "--patch", `{"spec":{"message":"Ask us."}}`)
		Eventually(ctx, func(ctx context.Context) error { return store(ctx, "dev", 300_000) }).Should(MatchError(HaveSuffix("Ask us.")))

		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: hoarder}}
		Expect(kube.Client.Delete(ctx, namespace)).To(Succeed())
		Eventually(ctx, func(ctx context.Context) error {
			return kube.Client.Get(ctx, client.ObjectKeyFromObject(namespace), namespace)
		}).
			WithTimeout(2 * time.Minute).Should(MatchError(apierrors.IsNotFound, "not found"))
		kubectl(ctx, "delete", "ssg/cluster")
	})
})
