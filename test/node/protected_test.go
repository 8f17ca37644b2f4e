//go:build linux && node

package node_test

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/test/internal/cluster"
	"sluice.dev/sluice/test/internal/node"
)

// banEveryResource bans every write by anybody, by naming each resource that a policy can match.
func banEveryResource() v1alpha1.PolicySpec {
	GinkgoHelper()
	neverLimited := []string{"authentication.k8s.io", "authorization.k8s.io", "admissionregistration.k8s.io", v1alpha1.GroupName}
	var names []string
	for _, list := range must(kube.Core.Discovery().ServerPreferredResources()) {
		group, _, _ := strings.Cut(list.GroupVersion, "/")
		for _, resource := range list.APIResources {
			if !slices.Contains(neverLimited, group) && slices.Contains(resource.Verbs, "create") {
				names = append(names, resource.Name+"/*")
			}
		}
	}
	slices.Sort(names)
	spec := v1alpha1.PolicySpec{Limit: 0, Period: "1h", IncludeProtected: true, Lockout: "UntilReset"}
	for some := range slices.Chunk(slices.Compact(names), 16) {
		spec.ResourceRules = append(spec.ResourceRules, v1alpha1.ResourceRule{Resources: some, Operations: []v1alpha1.Operation{"*"}})
	}
	return spec
}

// banMachinery bans every write by Sluice, and by the controllers that keep it and the node running.
func banMachinery() v1alpha1.PolicySpec {
	spec := v1alpha1.PolicySpec{
		Limit: 0, Period: "1h", IncludeProtected: true,
		Subjects:      []v1alpha1.Subject{{Kind: v1alpha1.SubjectServiceAccount, Namespace: cluster.Namespace, Name: cluster.Release}},
		ResourceRules: []v1alpha1.ResourceRule{{Resources: []string{"*/*"}, Operations: []v1alpha1.Operation{"*"}}},
	}
	for _, name := range []string{
		"deployment-controller", "replicaset-controller", "endpointslice-controller", "node-controller", "generic-garbage-collector",
	} {
		spec.Subjects = append(spec.Subjects, v1alpha1.Subject{Kind: v1alpha1.SubjectServiceAccount, Namespace: metav1.NamespaceSystem, Name: name})
	}
	return spec
}

// lead runs for leader as the control plane's programs do, which
// here run without an election. It returns whether the first term still lasts.
func lead(namespace, name string) (leading func() bool) {
	GinkgoHelper()
	var inOffice atomic.Bool
	elector := must(leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: &resourcelock.LeaseLock{
			LeaseMeta:  metav1.ObjectMeta{Namespace: namespace, Name: name},
			Client:     kube.Core.CoordinationV1(),
			LockConfig: resourcelock.ResourceLockConfig{Identity: name},
		},
		LeaseDuration: 6 * time.Second, RenewDeadline: 4 * time.Second, RetryPeriod: 500 * time.Millisecond,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(context.Context) { inOffice.Store(true) },
			OnStoppedLeading: func() { inOffice.Store(false) },
		},
	}))
	ctx, cancel := context.WithCancel(context.Background())
	DeferCleanup(cancel)
	go elector.Run(ctx)
	Eventually(inOffice.Load).Should(BeTrue())
	return inOffice.Load
}

func onlyReadyPod(ctx context.Context) corev1.Pod {
	GinkgoHelper()
	Eventually(ctx, sluicePods).Should(ConsistOf(haveContainer(HaveField("Ready", true))))
	return must(sluicePods(ctx))[0]
}

func replacePod(ctx context.Context, pod corev1.Pod) {
	GinkgoHelper()
	Expect(kube.Client.Delete(ctx, &pod, client.GracePeriodSeconds(1))).To(Succeed())
	Eventually(ctx, sluicePods).Should(ConsistOf(beAReadySuccessorOf(pod)))
}

func expectNodeAlive(ctx context.Context) {
	GinkgoHelper()
	since := time.Now()
	Eventually(ctx, func(ctx context.Context) time.Time {
		return must(kube.Core.CoordinationV1().Leases(corev1.NamespaceNodeLease).Get(ctx, node.Name, metav1.GetOptions{})).Spec.RenewTime.Time
	}).WithTimeout(15*time.Second).Should(BeTemporally(">", since), "the kubelet renews its Lease every 10s")

	// The kubelet writes its status only every five minutes, unless it finds that status wrong.
	Expect(kube.Core.CoreV1().RESTClient().Patch(types.MergePatchType).Resource("nodes").Name(node.Name).SubResource("status").
		SetHeader("Impersonate-User", "system:node:"+node.Name).SetHeader("Impersonate-Group", "system:nodes").
		Body([]byte(`{"status":{"nodeInfo":{"osImage":"wrong"}}}`)).Do(ctx).Error()).To(Succeed())
	Eventually(ctx, func(ctx context.Context) (*corev1.Node, error) {
		return kube.Core.CoreV1().Nodes().Get(ctx, node.Name, metav1.GetOptions{})
	}).Should(And(
		HaveField("Status.NodeInfo.OSImage", Not(Equal("wrong"))),
		HaveField("Status.Conditions", ContainElement(And(HaveField("Type", corev1.NodeReady), HaveField("Status", corev1.ConditionTrue)))),
		HaveField("Spec.Taints", BeEmpty())))
}

var _ = Describe("Under the harshest policies with includeProtected, failing closed,", Ordered, func() {
	var policies []*v1alpha1.ClusterRateLimitPolicy

	// createIn is a write by the administrator.
	createIn := func(namespace string) func(context.Context) error {
		return func(ctx context.Context) error {
			return kube.Core.CoreV1().RESTClient().Post().Namespace(namespace).Resource("configmaps").MaxRetries(0).
				Body(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "written-"}}).Do(ctx).Error()
		}
	}
	beRefusedAsProtected := MatchError(ContainSubstring(`"protected.sluice.dev" denied`))
	freeze := func(ctx context.Context) corev1.Pod {
		GinkgoHelper()
		pod := onlyReadyPod(ctx)
		must(kube.Exec(ctx, "kill", "-STOP", must(kube.PID(&pod))))
		Expect(createIn(metav1.NamespaceDefault)(ctx)).To(MatchError(ContainSubstring(`failed calling webhook "limit.sluice.dev"`)))
		return pod
	}

	BeforeAll(func(ctx context.Context) {
		install(ctx, "webhook.failurePolicy=Fail")
		for _, spec := range []v1alpha1.PolicySpec{banEveryResource(), banMachinery()} {
			policy := &v1alpha1.ClusterRateLimitPolicy{ObjectMeta: metav1.ObjectMeta{GenerateName: "harsh-"}, Spec: spec}
			Expect(kube.Client.Create(ctx, policy)).To(Succeed())
			DeferCleanup(func(ctx context.Context) error { return client.IgnoreNotFound(kube.Client.Delete(ctx, policy)) })
			kubectl(ctx, "wait", "clusterratelimitpolicy/"+policy.Name, "--for=condition=Ready", "--timeout=1m")
			policies = append(policies, policy)
		}
		Expect(createIn(metav1.NamespaceSystem)(ctx)).To(beRefusedAsProtected)
	})

	It("the node stays Ready, a leader is elected and stays, and Sluice restarts", func(ctx context.Context) {
		leading := lead(metav1.NamespaceSystem, "while-answering")
		expectNodeAlive(ctx)
		replacePod(ctx, onlyReadyPod(ctx))
		Eventually(ctx, createIn(metav1.NamespaceSystem)).Should(beRefusedAsProtected)
		Expect(leading()).To(BeTrue())
	})

	It("all of that holds while Sluice is frozen", func(ctx context.Context) {
		frozen := freeze(ctx)
		leading := lead(metav1.NamespaceSystem, "while-frozen")
		Expect(createIn(metav1.NamespaceSystem)(ctx)).To(Succeed(), "a protected write fails open")
		expectNodeAlive(ctx)
		Expect(current(&frozen)(ctx)).To(haveContainer(HaveField("RestartCount", BeZero())), "Sluice must have been frozen all along")
		replacePod(ctx, frozen)
		Eventually(ctx, createIn(metav1.NamespaceSystem)).Should(beRefusedAsProtected)
		Expect(leading()).To(BeTrue())
	})

	It("the policies can be deleted, whether Sluice answers or is frozen", func(ctx context.Context) {
		Expect(kube.Client.Delete(ctx, policies[1])).To(Succeed())
		frozen := freeze(ctx)
		Expect(kube.Client.Delete(ctx, policies[0])).To(Succeed())
		must(kube.Exec(ctx, "kill", "-CONT", must(kube.PID(&frozen))))
		Eventually(ctx, createIn(metav1.NamespaceDefault)).Should(Succeed())
		Expect(createIn(metav1.NamespaceSystem)(ctx)).To(Succeed())
	})
})
