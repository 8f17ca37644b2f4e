package informers

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"

	"sluice.dev/sluice/internal/policy"
)

var _ = Describe("The labels of a namespace that the watch has yet to bring", func() {
	var (
		namespaces          *Namespaces
		lookups, arrivingAt int
	)
	BeforeEach(func() {
		namespaces, lookups = &Namespaces{}, 0
		namespaces.current.Store(&namespaceInformer{store: &toolscache.FakeCustomStore{GetByKeyFunc: func(string) (any, bool, error) {
			lookups++
			return &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"tenant": "a"}}}, lookups == arrivingAt, nil
		}}})
	})

	It("are waited for", func() {
		arrivingAt = 2
		Expect(namespaces.Labels("new")).To(HaveKeyWithValue("tenant", "a"))
	})

	It("are not waited for just after a wait in vain", func() {
		arrivingAt = -1
		Expect(namespaces.Labels("never")).To(BeEquivalentTo(policy.BareNamespace("never")))
		lookups = 0
		namespaces.Labels("other")
		Expect(lookups).To(Equal(1))
	})
})
