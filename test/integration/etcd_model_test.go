package integration_test

import (
	"context"
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"sluice.dev/sluice/internal/testkit/etcdmodel"
	"sluice.dev/sluice/test/internal/cluster"
	. "sluice.dev/sluice/test/internal/harness"
)

var _ = Describe("A real etcd's file", Label("slow"), Ordered, func() {
	BeforeAll(func() { UseOwnCluster(256 << 20) })
	store := func(ctx context.Context, w *cluster.Writer, name string, size int) error {
		object := ConfigMap(w.Namespace, name)
		object.Data = map[string]string{"state": strings.Repeat("x", size)}
		return w.CoreV1().RESTClient().Post().Namespace(w.Namespace).Resource("configmaps").MaxRetries(0).Body(object).Do(ctx).Error()
	}

	It("grows and is used again as the model says", func(ctx context.Context) {
		w, model := User(NewNamespace(), "dev"), etcdmodel.New(clock.Now(), 0)
		before := Must(Kube.EtcdSize())
		agree := func(step string) {
			GinkgoHelper()
			Eventually(func() float64 { return Must(Kube.EtcdSize()) - before }).Should(BeNumerically("~", model.Size(), model.Size()/6), step)
			AddReportEntry(fmt.Sprintf("%s: etcd grew by %.1f MiB, and the model by %.1f", step, (Must(Kube.EtcdSize())-before)/(1<<20), float64(model.Size())/(1<<20)))
		}
		create := func(prefix string, count, size int) {
			InParallel(count, func(i int) { Expect(store(ctx, w, fmt.Sprint(prefix, i), size)).To(Succeed()) })
			for range count {
				model.Write("configmaps", 0, size+300) // with its metadata
			}
		}
		create("small-", 1000, 2100)
		agree("small creates")
		create("large-", 200, 200_000) // so many that the few which a commit copies do not matter
		agree("large creates")
		Create(ConfigMap(w.Namespace, "state"))
		Expect(rewritten(w, "state", 900_000, 30)).To(Equal(30))
		model.Write("configmaps", 0, 900_000)
		for range 29 {
			model.Write("configmaps", 900_000, 900_000)
		}
		agree("rewrites")

		Expect(Kube.CompactEtcd(ctx)).To(Succeed())
		model.Compact()
		size := Must(Kube.EtcdSize())
		create("again-", 200, 100_000)
		agree("creates after a compaction")
		Expect(Must(Kube.EtcdSize())).To(BeNumerically("~", size, 1<<20), "free pages are used first")
	})
})
