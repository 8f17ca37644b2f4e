package integration_test

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	. "sluice.dev/sluice/test/internal/harness"
)

var _ = Describe("A policy with includeProtected", func() {
	It("caps a Lease in a hot loop, and never refuses one that is renewed every 2s", Label("slow"), func(ctx context.Context) {
		Running()
		ns := NewNamespace()
		Apply("", "limit: 120, period: 1m, per: [Object], includeProtected: true, resourceRules: [{resources: [leases], operations: [UPDATE]}]")
		renewer := func(name string) func() bool {
			Create(&coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: ns, Name: name}})
			return func() bool {
				err := Kube.Core.CoordinationV1().RESTClient().Patch(types.MergePatchType).Namespace(ns).Resource("leases").Name(name).MaxRetries(0).
					Body(fmt.Appendf(nil, `{"spec":{"renewTime":%q}}`, time.Now().UTC().Format(metav1.RFC3339Micro))).Do(ctx).Error()
				Expect(err).To(Or(Succeed(), BeThrottled()))
				return err == nil
			}
		}
		hot, calm, began, renewals := renewer("hot"), renewer("calm"), time.Now(), 0
		countHot := func() bool {
			passed := hot()
			if passed {
				renewals++
			}
			return passed
		}

		// At ten a second the burst would last for 15s, so this spends it first.
		Eventually(countHot).WithPolling(time.Millisecond).Should(BeFalse())
		ticker := time.NewTicker(100 * time.Millisecond)
		defer ticker.Stop()
		for tick := range 41 {
			<-ticker.C
			countHot()
			if tick%20 == 0 {
				Expect(calm()).To(BeTrue())
			}
		}
		Expect(renewals).To(And(BeNumerically(">", 120), BeNumerically("<=", 120+2*time.Since(began).Seconds())))
	})
})
