package harness

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/test/internal/cluster"
)

// StatusOf reads a policy again, and returns its status.
func StatusOf(policy client.Object) *v1alpha1.PolicyStatus {
	GinkgoHelper()
	Expect(Kube.Client.Get(context.Background(), client.ObjectKeyFromObject(policy), policy)).To(Succeed())
	return cluster.StatusOf(policy)
}

// AwaitCondition waits for a condition to have a reason, and returns its message.
func AwaitCondition(policy client.Object, kind, reason string) (message string) {
	GinkgoHelper()
	Eventually(func(g Gomega) {
		condition := meta.FindStatusCondition(StatusOf(policy).Conditions, kind)
		g.Expect(condition).To(And(Not(BeNil()), HaveField("Reason", reason)))
		message = condition.Message
	}).WithTimeout(map[string]time.Duration{"Ready": 30 * time.Second, "Degraded": time.Minute}[kind]).Should(Succeed())
	return message
}

// ConditionOf returns a function to poll. A missing condition is an empty one.
func ConditionOf(policy client.Object, kind string) func() metav1.Condition {
	return func() metav1.Condition {
		if condition := meta.FindStatusCondition(StatusOf(policy).Conditions, kind); condition != nil {
			return *condition
		}
		return metav1.Condition{}
	}
}

// DegradedOf is ConditionOf for the condition Degraded.
func DegradedOf(policy client.Object) func() metav1.Condition {
	return ConditionOf(policy, v1alpha1.ConditionDegraded)
}

// allClear is in each sentence with which the status says that it knows of no fault.
// BeExact requires it, so that BeFault cannot forbid words that Sluice no longer uses.
const allClear = `Sluice (has found|knows of) no `

// BeExact matches a Degraded condition that calls the count exact.
func BeExact() OmegaMatcher {
	return And(HaveField("Status", metav1.ConditionFalse), HaveField("Reason", v1alpha1.ReasonExact), Say(allClear))
}

// BeFault matches a Degraded condition that reports a fault, and does not also call the count exact.
func BeFault(reason string) OmegaMatcher {
	return And(HaveField("Status", metav1.ConditionTrue), HaveField("Reason", reason), Not(Say(allClear)))
}

// Say matches a condition whose message matches a regular expression.
func Say(pattern string) OmegaMatcher { return HaveField("Message", MatchRegexp(pattern)) }

// ExpectTraces expects the metrics and the one Event that a fault leaves.
func ExpectTraces(replica *cluster.Replica, reason string) {
	GinkgoHelper()
	Eventually(replica.Metric).WithArguments("sluice_fault", reason).Should(BeEquivalentTo(1))
	Expect(replica.Metric("sluice_faults_total", reason)).To(BeEquivalentTo(1))
	Eventually(func() (types []string) {
		for _, event := range EventsIn(cluster.Namespace) {
			if event.Reason == reason {
				types = append(types, event.Type)
			}
		}
		return types
	}).Should(HaveExactElements(corev1.EventTypeWarning))
}
