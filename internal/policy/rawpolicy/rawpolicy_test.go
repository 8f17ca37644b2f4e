package rawpolicy_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/policy/rawpolicy"
)

func TestRawPolicy(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "RawPolicy")
}

var _ = Describe("Decoding", func() {
	DescribeTable("takes almost no memory for metadata that is padded", func(field, item string) {
		items := make([]string, 120_000)
		for i := range items {
			items[i] = fmt.Sprintf(item, i)
		}
		text := fmt.Appendf(nil, `{"metadata":{"name":"a",`+field+`},"spec":{"limit":1}}`, strings.Join(items, ","))

		for _, object := range []metav1.Object{&rawpolicy.RateLimitPolicy{}, &rawpolicy.ClusterRateLimitPolicy{}, &rawpolicy.RateLimitGrant{}} {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			Expect(utiljson.Unmarshal(text, object)).To(Succeed())
			runtime.ReadMemStats(&after)
			Expect(after.TotalAlloc - before.TotalAlloc).To(BeNumerically("<", len(text)/2))
			Expect(object.GetName()).To(Equal("a"))
		}
	},
		Entry("with labels", `"labels":{%s}`, `"%d":""`),
		Entry("with annotations", `"annotations":{%s}`, `"%d":""`),
		Entry("with finalizers", `"finalizers":[%s]`, `"a/%d"`),
		Entry("with owners", `"ownerReferences":[%s]`, `{"name":"%d"}`),
		Entry("with managed fields", `"managedFields":[{"fieldsV1":{%s}}]`, `"f:%d":{}`),
	)

	It("keeps all that Sluice and its informers read", func() {
		text := fmt.Sprintf(`{"apiVersion":"sluice.dev/v1alpha1","kind":"RateLimitPolicy","metadata":{
			"name":"a","namespace":"b","uid":"c","resourceVersion":"4","generation":5,
			"creationTimestamp":"2030-01-01T00:00:00Z","deletionTimestamp":"2030-01-02T00:00:00Z",
			"labels":{%q:"true"},"annotations":{%q:"true"}},"spec":{"unknown":1},"status":{"throttled":6,"refused":7}}`,
			v1alpha1.FreezeLabel, metav1.InitialEventsAnnotationKey)
		var object rawpolicy.RateLimitPolicy
		Expect(utiljson.Unmarshal([]byte(text), &object)).To(Succeed())
		Expect(utiljson.Marshal(&object)).To(MatchJSON(text))
	})
})
