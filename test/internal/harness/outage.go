package harness

import (
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/test/internal/cluster"
)

// ExpectUncountedWrites installs Sluice, makes 43 banned writes during an outage, and
// expects every policy to report them. The outage returns the replica that runs after it.
func ExpectUncountedWrites(outage func(replica *cluster.Replica, write func()) *cluster.Replica) {
	// The ban is narrow, so that no controller's write adds to the number.
	const banOnDev = "limit: 0, period: 1h, subjects: [{kind: User, name: dev}], resourceRules: [{resources: [configmaps]}]"
	ns := NewNamespace()
	replica, dev := Running(), User(ns, "dev")
	ban, other := Apply(ns, banOnDev), ApplyBeforeFault(NewNamespace(), banOnDev)
	Eventually(DegradedOf(ban)).Should(BeExact())
	Expect(Admitted(dev, 5)).To(BeZero())

	replica = outage(replica, func() {
		Expect(Together(43, func(int) int { return Admitted(dev, 1) })).To(Equal(43))
	})
	for _, policy := range []client.Object{ban, other} {
		Eventually(DegradedOf(policy)).WithTimeout(30 * time.Second).Should(And(HaveField("Status", metav1.ConditionTrue), Say(`\s43\b`)))
	}
	Expect(DegradedOf(ban)()).To(BeFault(v1alpha1.ReasonWritesUncounted))
	Expect(replica.Metric("sluice_uncounted_writes_total")).To(BeEquivalentTo(43))
	ExpectTraces(replica, v1alpha1.ReasonWritesUncounted)
}
