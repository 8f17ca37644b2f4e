package e2e_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"

	"sluice.dev/sluice/internal/testkit/testproc"
	. "sluice.dev/sluice/test/internal/harness"
	"sluice.dev/sluice/test/internal/incident"
)

var _ = Describe("The starting policies, in a flood,", Serial, Ordered, ContinueOnFailure, func() {
	const mib = 1 << 20
	var policies startingPolicies

	BeforeAll(func() {
		Running()
		DeferCleanup(func() {
			removeStartingPolicies()
			Kubectl("delete", "--raw", "/apis/certificates.k8s.io/v1/certificatesigningrequests?labelSelector="+incident.Label)
		})
		// The chart's own bursts for these two would take minutes to spend.
		policies = enforceStartingPolicies("policies.creates.burst=2000", "policies.pod-churn.burst=1000")
	})

	// allowance is the most that one budget of a policy admits in a time, in the policy's unit.
	allowance := func(policy string, within time.Duration) float64 {
		spec := policies[policy].Spec
		return float64(*spec.Burst) + float64(spec.Limit)*within.Seconds()/Must(time.ParseDuration(spec.Period)).Seconds()
	}
	refusalBy := func(policy string) OmegaMatcher {
		return MatchError(ContainSubstring("ClusterRateLimitPolicy " + policy + ":"))
	}
	replay := func(ctx context.Context, i incident.Incident, bounds incident.Bounds) incident.Result {
		GinkgoHelper()
		result := Must(i.Replay(ctx, Kube.Cluster, bounds))
		GinkgoWriter.Printf("%s: %d passed and %d were refused in %s\n", i.Name, result.Passed, result.Refused, result.Took)
		Expect(result.Failure).NotTo(HaveOccurred())
		return result
	}
	untilRefused := func(clients int) incident.Bounds {
		return incident.Bounds{Clients: clients, Attempts: 5000, Refusals: 20, Time: 5 * time.Minute}
	}

	DescribeTable("admit the burst and then only the rate:", func(ctx context.Context, i incident.Incident, clients, burst int) {
		result := replay(ctx, i, untilRefused(clients))
		Expect(result.Refusal).To(refusalBy(i.Policy))
		Expect(result.Passed).To(And(BeNumerically(">=", burst), BeNumerically("<=", allowance(i.Policy, result.Took))))
		Expect(Admitted(User(NewNamespace(), "bystander"), 5)).To(Equal(5))
	},
		func(i incident.Incident, _, _ int) string { return i.Name },
		Entry(nil, incident.Creates, 8, 2000),
		Entry(nil, incident.HotObject, 1, 300),
		Entry(nil, incident.HotLease, 1, 120),
		Entry(nil, incident.PodChurn, 8, 1000),
		Entry(nil, incident.NodeEvents, 8, 2000),
		Entry(nil, incident.CertificateRequests, 4, 100),
	)

	It("let the rewriter of a 1 MB object store under 100 MiB in its first minute", func(ctx context.Context) {
		result := replay(ctx, incident.RewriteOne, incident.Bounds{Clients: 1, Attempts: 100_000, Time: time.Minute})
		Expect(result.Refusal).To(refusalBy("object-bytes"))
		Expect(result.Passed * incident.LargeObject).To(BeNumerically("<=", 100*mib))
	})

	DescribeTable("shut the budget of a mass deletion:", func(ctx context.Context, i incident.Incident, attempts, gone int) {
		result := replay(ctx, i, incident.Bounds{Clients: 1, Attempts: attempts, Time: time.Minute})
		Expect(result).To(And(HaveField("Passed", gone), HaveField("Refused", attempts-gone), HaveField("Refusal", refusalBy(i.Policy))))
		Eventually(StatusOf).WithArguments(policies[i.Policy]).Should(HaveField("Lockouts", HaveLen(1)))
	},
		func(i incident.Incident, _, _ int) string { return i.Name },
		Entry(nil, incident.NamespaceDeletions, 40, 7),
		Entry(nil, incident.ClaimDeletions, 60, 25),
	)

	It("hold a real ReplicaSet whose pods keep being deleted, and not its neighbour", func(ctx context.Context) {
		testproc.Require("kube-controller-manager")
		// At its 20 requests a second, the controller would need minutes for the default burst.
		policies = enforceStartingPolicies("policies.pod-churn.burst=20")
		namespace := NewNamespace()
		ReplicaSets.Launch(namespace, "churning", 10)
		Eventually(func() []auditv1.Event {
			Expect(Kube.Core.CoreV1().Pods(namespace).DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{})).To(Succeed())
			return AuditEvents("pod-churn: ReplicaSet churning")
		}).WithPolling(250 * time.Millisecond).ShouldNot(BeEmpty())
		Expect(ReplicaSets.TimeToFirstPod(namespace, "healthy")).To(BeNumerically("<", 10*time.Second))
	})
})
