package e2e_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	. "sluice.dev/sluice/test/internal/harness"
)

var _ = Describe("The registration", func() {
	var ns string
	BeforeEach(func() { ns = NewNamespace() })

	// The watch of namespaces may be only a moment slower than the next request, so nothing else may load the cores.
	It("has a namespace that was made just now counted from its first write", Serial, func() {
		Running()
		Apply("", "limit: 1, period: 1h, per: [Namespace], namespaceSelector: {matchLabels: {made-by: "+ns+"}}")
		w := User("", "dev")
		for range 20 {
			w.Namespace = Create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "new-", Labels: map[string]string{"made-by": ns}}}).Name
			Expect(Admitted(w, 2)).To(Equal(1))
		}
	})

	It("keeps a tenant's wildcard to that tenant, beside a cluster policy on Jobs", func(ctx context.Context) {
		replica, theirs, ours := Running(FailClosed), Create(ConfigMap(NewNamespace(), "a")), Create(ConfigMap(ns, "a"))
		Apply("", "limit: 100, period: 1h, resourceRules: [{resources: [jobs]}]")
		Apply(ns, "limit: 100, period: 1h, "+EveryWrite)
		whileFrozen(replica, func() {
			Expect(Kube.Client.Update(ctx, theirs)).To(Succeed())
			Expect(Kube.Client.Update(ctx, ours)).To(BeUnanswered())
		})
	})
})
