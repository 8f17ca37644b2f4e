package e2e_test

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	. "sluice.dev/sluice/test/internal/harness"
)

var _ = It("stays under the chart's memory limit through 20 updates at once of an object with 150,000 labels", Serial, func() {
	replica := Running()
	Apply("", `limit: 1000, period: 1s, per: ["ObjectLabel:a"], `+ConfigMapUpdates)
	labels := make([]string, 150_000)
	for i := range labels {
		labels[i] = fmt.Sprintf(`"%x":""`, i)
	}
	object := `{"metadata":{"labels":{` + strings.Join(labels, ",") + `}}}`
	// Each review has a user and a namespace of its own, so that the queue lets in as many as it can.
	var reviews [][]byte
	for i := range 20 {
		reviews = append(reviews, fmt.Appendf(nil, `{"kind":"AdmissionReview","apiVersion":"admission.k8s.io/v1","request":{"uid":"1",`+
			`"resource":{"version":"v1","resource":"configmaps"},"namespace":"team-%d","name":"a","operation":"UPDATE","userInfo":{"username":"dev-%[1]d"},`+
			`"object":%s,"oldObject":%[2]s}}`, i, object))
	}

	caller := CallerOf(replica)
	for range 3 {
		Together(len(reviews), func(i int) int {
			Expect(caller.Post(reviews[i])).To(BeTrue())
			return 0
		})
	}
	ExpectMemoryUnder(1, replica)
})
