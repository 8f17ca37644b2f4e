package admission_test

import (
	"fmt"
	"math/rand/v2"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/testkit/policytest"
	"sluice.dev/sluice/internal/testkit/valkeytest"
	"sluice.dev/sluice/internal/testkit/writes"
	"sluice.dev/sluice/limiter/valkey"
)

const (
	deployments = "deployments.apps"
	claims      = "persistentvolumeclaims"
	crds        = "customresourcedefinitions.apiextensions.k8s.io"
)

// newLossesRig has the two starting policies on losses, and a cluster to fill in.
func newLossesRig() (*rig, *writes.Cluster) {
	const both = "unit: Losses, includeProtected: true, lockout: UntilReset, "
	r := newRig(both + "limit: 350, per: [User]")
	r.others = []*policy.Policy{policytest.Compile("", "q", both+"limit: 250, per: [User, Namespace]")}
	cluster := &writes.Cluster{Workloads: map[string]int{}, ClaimsIn: map[string]int{}, ClaimsOf: map[string]int{}, Counts: map[string]int{}}
	r.Cluster = cluster
	return r, cluster
}

// deleteMany deletes so many objects, which are named for their resource and a prefix. It returns how many went.
func (r *rig) deleteMany(count int, resource, prefix, object string, changes ...writes.Change) (gone int) {
	GinkgoHelper()
	for i := range count {
		gone += r.within(1, append([]writes.Change{writes.Deleting(resource, fmt.Sprint(prefix, resource, i), object)}, changes...)...)
	}
	return gone
}

var _ = Describe("A policy in Losses", func() {
	DescribeTable("admits its limit, and every free delete", func(spec string) {
		r := newRig("unit: Losses, limit: 32, period: 1s, lockout: UntilReset, " + spec)
		Expect([]int{r.deleteMany(2, "secrets", "", ""), r.deleteMany(5, deployments, "", ""), r.deleteMany(1, "services", "", "")}).To(Equal([]int{2, 3, 0}))
		Expect(r.deleteMany(50, deployments, "new-", "metadata: {creationTimestamp: '2029-12-31T12:00:00Z'}")).To(Equal(50))
		Expect(r.decide(writes.Deleting("secrets", "last", "")).Refusal != nil).To(Equal(r.policy.Enforces()))
		Expect(r.decide().Charges).To(BeEmpty(), "a create")
	}, eachAlgorithmAndMode())

	It("counts things in its message", func() {
		r, _ := newLossesRig()
		r.deleteMany(104, "secrets", "", "", writes.In("team-b"))
		r.clock.Step(time.Millisecond)
		r.deleteMany(30, deployments, "", "")
		Expect(r.decide(writes.Deleting("secrets", "a", "")).Refusal.Message()).To(Equal("ClusterRateLimitPolicy p: " + writes.Runner +
			" has deleted 24 workloads and 104 other objects that were older than 24h; the budget is shut until an operator reopens it. " +
			"If this is planned work, an operator can allow it with: sluice grant --serviceaccount team-a:runner-1 --for 1h --reason 'Planned work'"))
		Expect(r.stored()).To(HaveExactElements(HaveField("Deleted", And(HaveLen(100), ContainElement(HaveField("Name", "deployments.apps23"))))))
	})

	DescribeTable("charges an object once in a period, and lets no paid try past a lockout", func(shared bool) {
		r, _ := newLossesRig()
		if shared {
			store, err := valkey.New(valkey.Options{URL: valkeytest.Start().URL(), Installation: "a"})
			Expect(err).NotTo(HaveOccurred())
			Expect(store.Connect()).To(Succeed())
			DeferCleanup(store.Close)
			r.Store, r.StoreIsShared = store, true
		}
		retried := writes.Deleting("namespaces", "team-a", "")
		for range 100 {
			Expect(r.within(1, retried)).To(Equal(1))
			r.clock.Step(3 * time.Millisecond)
		}
		Expect(r.deleteMany(24, claims, "", "")).To(Equal(24), "the namespace was charged to itself")
		Expect(r.within(1, retried)).To(Equal(1), "though the budget is spent")
		Expect(r.deleteMany(1, claims, "one-more-", "")).To(BeZero())
		Expect(r.within(1, retried)).To(BeZero())
	}, Entry("in memory", false), Entry("on Valkey", true))

	It("never locks out a delete that is tried every 3 s for a day", func() {
		r, _ := newLossesRig()
		retried := writes.Deleting("namespaces", "team-a", "")
		for range 24 * 1200 {
			r.decide(retried)
			r.clock.Step(3 * time.Second)
		}
		Expect(r.stored()).To(BeEmpty())
	})

	It("refuses a delete that is larger than one budget, and locks out neither", func() {
		r, cluster := newLossesRig()
		cluster.ClaimsIn["shop"] = 29
		r.deleteMany(10, deployments, "", "")
		Expect(r.decide(writes.Deleting("namespaces", "shop", "")).Refusal.Message()).To(And(
			ContainSubstring("more than the whole budget of "+writes.Runner+" in namespace shop allows, because the namespace holds 0 workloads and 29 claims"),
			HaveSuffix("sluice grant --serviceaccount team-a:runner-1 --for 1h --reason 'Planned work'")))
		Expect(r.stored()).To(BeEmpty())
	})

	It("refuses a namespace whose contents are not known yet, and charges and locks nothing", func() {
		r, cluster := newLossesRig()
		cluster.IsLoading = true
		Expect(r.decide(writes.Deleting("namespaces", "team-a", "")).Refusal.Message()).To(HaveSuffix("has not yet learnt what the namespace holds; retry in 5s"))
		Expect(r.deleteMany(25, deployments, "", "")).To(Equal(25))
	})

	It("warns a dry run of what the real delete would meet, and charges it nothing", func() {
		r, _ := newLossesRig()
		dry := func(w *policy.Write) { w.DryRun = true }
		Expect(r.deleteMany(40, deployments, "dry-", "", dry) + r.deleteMany(25, deployments, "", "")).To(Equal(65))
		Expect(r.decide(writes.Deleting(claims, "a", ""), dry).Forecast.Message()).To(ContainSubstring("has deleted 25 workloads"))
		Expect(r.stored()).To(BeEmpty())
	})

	It("selects the delete of a namespace by that namespace's labels", func() {
		r := newRig("unit: Losses, limit: 0, namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: shop}}")
		Expect([]int{r.within(1, writes.Deleting("namespaces", "shop", "")), r.within(1, writes.Deleting("namespaces", "other", ""))}).To(Equal([]int{0, 1}))
	})
})

var _ = Describe("The starting policies on losses", func() {
	const ownedBy = "metadata: {ownerReferences: [{kind: Provider, name: aws, uid: %s}]}"
	var (
		r       *rig
		cluster *writes.Cluster
	)
	BeforeEach(func() { r, cluster = newLossesRig() })
	collector := writes.By(writes.Collector)

	It("leave at least 60 of 100 Deployments to a prune, in any order", func() {
		for seed := range uint64(20) {
			r, _ = newLossesRig()
			resources, left := []string{deployments, "services", "secrets", "configmaps"}, 100
			for _, i := range rand.New(rand.NewPCG(seed, 0)).Perm(400) {
				if r.deleteMany(1, resources[i%4], fmt.Sprint(i), "", writes.In(fmt.Sprint("team-", i/20))) == 1 && i%4 == 0 {
					left--
				}
			}
			Expect(left).To(BeNumerically(">=", 60))
		}
	})

	It("let 7 of 40 namespaces go that each have 3 workloads and a claim", func() {
		for i := range 40 {
			cluster.Workloads[fmt.Sprint("namespaces", i)], cluster.ClaimsIn[fmt.Sprint("namespaces", i)] = 3, 1
		}
		Expect(r.deleteMany(40, "namespaces", "", "")).To(Equal(7))
	})

	It("leave at least 10 of 12 CRDs that hold 20 objects each", func() {
		for i := range 12 {
			cluster.Counts[fmt.Sprint(crds, i)] = 20
		}
		Expect(r.deleteMany(12, crds, "", "")).To(Equal(1))
	})

	It("leave at least 60 of 100 Ready nodes, and 85 of 100 databases with 3 claims each", func() {
		Expect(r.deleteMany(100, "nodes", "", "status: {conditions: [{type: Ready, status: 'True'}]}")).To(Equal(25))
		for i := range 100 {
			cluster.ClaimsOf[fmt.Sprint("databases.example.com", i)] = 3
		}
		gone := 0
		for i := range 100 {
			gone += r.within(1, writes.Deleting("databases.example.com", fmt.Sprint("databases.example.com", i), ""), writes.By("script"), writes.In(fmt.Sprint("team-", i)))
		}
		Expect(gone).To(Equal(11))
	})

	It("stop the garbage collector for one owner alone", func() {
		Expect(r.deleteMany(40, "namespaces", "", fmt.Sprintf(ownedBy, "first"), collector)).To(Equal(35))
		Expect(r.deleteMany(1, "namespaces", "other-", fmt.Sprintf(ownedBy, "second"), collector)).To(Equal(1))
		Expect(r.stored()).To(HaveExactElements(HaveField("Budget", writes.Collector+" on Provider aws")))
		Expect(r.message(writes.Deleting("namespaces", "a", fmt.Sprintf(ownedBy, "first")), collector)).
			To(HaveSuffix("kubectl delete sll "+r.stored()[0].Name), "a grant would let every owner's cascade go on")
	})

	It("list the claims that went, however many other objects followed", func() {
		r.deleteMany(10, claims, "", "")
		r.clock.Step(time.Millisecond)
		r.deleteMany(200, "configmaps", "", "")
		listed := r.stored()[0].Deleted
		Expect(listed).To(HaveLen(100))
		Expect(listed[:10]).To(HaveEach(HaveField("Resource", claims)))
	})

	It("stop one tenant's deletes through a shared account, and not another's", func() {
		Expect([]int{r.deleteMany(60, claims, "", ""), r.deleteMany(1, claims, "b-", "", writes.In("team-b"))}).To(Equal([]int{25, 1}))
	})

	It("let the garbage collector delete 60 empty CRDs of one owner, and 3 of another", func() {
		for i := range 60 {
			cluster.Counts[fmt.Sprint(crds, i)], cluster.Counts[fmt.Sprint("b-", crds, i)] = 0, 0
		}
		Expect(r.deleteMany(60, crds, "", fmt.Sprintf(ownedBy, "first"), collector) + r.deleteMany(3, crds, "b-", fmt.Sprintf(ownedBy, "second"), collector)).To(Equal(63))
	})

	It("let a pruner delete 500 finished runs, and the garbage collector their 50 claims", func() {
		for i := range 50 {
			cluster.ClaimsOf[fmt.Sprint("pipelineruns.tekton.dev", i)] = 1
		}
		Expect(r.deleteMany(500, "pipelineruns.tekton.dev", "", "status: {completionTime: '2020-01-01T01:00:00Z'}")).To(Equal(500))
		Expect(r.deleteMany(50, claims, "", fmt.Sprintf(ownedBy, "run"), collector)).To(Equal(50))
	})

	DescribeTable("refuse nothing of", func(count int, resource, object string, changes ...writes.Change) {
		Expect(r.deleteMany(count, resource, "", object, changes...)).To(Equal(count))
	},
		Entry("CI's new namespaces", 100, "namespaces", "metadata: {creationTimestamp: '2029-12-31T23:50:00Z'}"),
		Entry("a janitor's preview namespaces", 100, "namespaces", "metadata: {labels: {sluice.dev/disposable: 'true'}}"),
		Entry("the volume attachments of a node upgrade", 200, "volumeattachments.storage.k8s.io", "metadata: {finalizers: [external-attacher/ebs]}",
			writes.By("system:serviceaccount:kube-system:attachdetach-controller")),
		Entry("its cordoned nodes", 200, "nodes", "spec: {unschedulable: true}, status: {conditions: [{type: Ready, status: 'True'}]}"),
	)

	// The numbers are rounded up from the lists of each product's published manifests, in the order in which kubectl delete takes them.
	type part struct {
		count    int
		resource string
	}
	DescribeTable("refuse nothing of the uninstall of a product in the shape of", func(claimsLeft int, parts ...part) {
		cluster.ClaimsIn["team-a"] = claimsLeft
		for _, p := range parts {
			for i := range p.count {
				cluster.Counts[fmt.Sprint(crds, i)] = 0
			}
			if p.resource == "namespaces" {
				Expect(r.within(1, writes.Deleting("namespaces", "team-a", ""))).To(Equal(1))
			} else {
				Expect(r.deleteMany(p.count, p.resource, "", "")).To(Equal(p.count), p.resource)
			}
		}
	},
		Entry("kube-prometheus, with 5 claims", 5, part{6, deployments}, part{22, "servicemonitors.monitoring.coreos.com"}, part{16, "clusterroles.rbac.authorization.k8s.io"},
			part{75, "configmaps"}, part{10, crds}, part{1, "namespaces"}),
		Entry("Argo CD, with no Applications left", 0, part{3, crds}, part{6, "clusterroles.rbac.authorization.k8s.io"}, part{55, "configmaps"}, part{8, deployments}),
		Entry("8 workloads and 130 other objects", 0, part{8, deployments}, part{130, "secrets"}),
	)
})
