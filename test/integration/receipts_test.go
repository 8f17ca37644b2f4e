package integration_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"sluice.dev/sluice/internal/testkit/valkeytest"
	"sluice.dev/sluice/test/internal/cluster"
	. "sluice.dev/sluice/test/internal/harness"
)

var _ = It("charges a patch once when each of its tries goes to another of three replicas", func() {
	ns := NewNamespace()
	Install("store.url="+valkeytest.Start().URL(), "replicaCount=3", FailClosed)
	replicas, policy := Start(3), Apply(ns, "limit: 5, period: 24h, "+EveryWrite)
	var callers []*cluster.Caller
	for _, replica := range replicas {
		Eventually(replica.Metric).WithArguments("sluice_policy_ready", KeyOf(policy)).Should(BeEquivalentTo(1))
		callers = append(callers, CallerOf(replica))
	}

	try := fmt.Appendf(nil, `{"kind":"AdmissionReview","apiVersion":"admission.k8s.io/v1","request":{"uid":"1",`+
		`"resource":{"version":"v1","resource":"configmaps"},"namespace":%q,"name":"a","operation":"UPDATE","userInfo":{"username":"dev"},`+
		`"object":{"data":{"k":"v"}},"oldObject":{"metadata":{"uid":"u","resourceVersion":"1"}}}}`, ns)
	InParallel(len(callers), func(i int) { Expect(callers[i].Post(try)).To(BeTrue()) })
	Expect(Flood(callers[0], 10, func(int) []byte { return cluster.Review(ns, "dev", "") })).To(Equal(4))
})
