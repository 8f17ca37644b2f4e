package losses_test

import (
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/losses"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/testkit/policytest"
	"sluice.dev/sluice/internal/testkit/writes"
)

var _ = Describe("A delete", func() {
	const (
		deployments = "deployments.apps"
		claims      = "persistentvolumeclaims"
		crds        = "customresourcedefinitions.apiextensions.k8s.io"
		widgets     = "widgets.example.com"
		owned       = "metadata: {ownerReferences: [{kind: Provider, name: aws, uid: p}]}"
		finalizer   = "metadata: {finalizers: [example.com/clean-up]}, "
		readyNode   = "status: {conditions: [{type: MemoryPressure, status: 'False'}, {type: Ready, status: 'True'}]}"
	)
	var cluster *writes.Cluster
	BeforeEach(func() {
		cluster = &writes.Cluster{
			Workloads: map[string]int{"shop": 3}, ClaimsIn: map[string]int{"shop": 1}, ClaimsOf: map[string]int{"postgres": 3}, Terminating: "doomed",
			Counts: map[string]int{widgets: 20, "empty.example.com": 0, "huge.example.com": 1 << 30},
		}
	})
	priceUnder := func(olderThan time.Duration, changes ...writes.Change) losses.Price {
		w := writes.New(changes...)
		w.At = time.Date(2030, 1, 2, 0, 0, 0, 0, time.UTC)
		return losses.PriceOf(&losses.Delete{
			Write: w, OlderThan: olderThan, Cluster: cluster, ByProtectedWriter: policytest.Exemptions().ForWriter(w.User, w.Groups) != "",
			NamespaceLabels: func(name string) map[string]string {
				return map[string]string{v1alpha1.DisposableLabel: map[bool]string{true: "true", false: "no"}[name == "preview"]}
			},
		})
	}
	of, collector := writes.Deleting, writes.By(writes.Collector)

	DescribeTable("costs", func(cost int, why string, changes ...writes.Change) {
		Expect(priceUnder(24*time.Hour, changes...)).To(And(HaveField("Cost", cost), HaveField("Why", ContainSubstring(why)), HaveField("Unknown", false)))
	},
		Entry("nothing for a young workload", 0, "younger than 24h", of(deployments, "a", "metadata: {creationTimestamp: '2030-01-01T00:00:01Z'}")),
		Entry("10 for one that is just old", 10, "workload", of(deployments, "a", "metadata: {creationTimestamp: '2030-01-01T00:00:00Z'}")),
		Entry("nothing for one from the future", 0, "younger", of(deployments, "a", "metadata: {creationTimestamp: '2999-01-01T00:00:00Z'}")),
		Entry("10 for one that does not say its age", 10, "workload", of(deployments, "a", "metadata: {creationTimestamp: null}")),
		Entry("nothing for a young namespace", 0, "younger", of("namespaces", "shop", "metadata: {creationTimestamp: '2030-01-01T23:00:00Z'}")),
		Entry("nothing for a terminating claim", 0, "already terminating", of(claims, "a", "metadata: {deletionTimestamp: '2030-01-01T00:00:00Z'}")),
		Entry("nothing in a terminating namespace", 0, "namespace is already", of(claims, "a", ""), writes.In("doomed")),
		Entry("the namespace controller nothing", 0, "namespace is already", of(claims, "a", ""), writes.By(policy.NamespaceController)),

		Entry("nothing if it is disposable", 0, "it is labelled", of("namespaces", "shop", "metadata: {labels: {sluice.dev/disposable: 'true'}}")),
		Entry("nothing if its namespace is", 0, "its namespace is labelled", of(claims, "a", ""), writes.In("preview")),
		Entry("10 if the label says otherwise", 10, "claim", of(claims, "a", "metadata: {labels: {sluice.dev/disposable: 'false'}}")),

		Entry("nothing for a pod", 0, "come and go", of("pods", "postgres", finalizer)),
		Entry("nothing for an Event", 0, "come and go", of("events.events.k8s.io", "a", "")),
		Entry("nothing for a Lease", 0, "come and go", of("leases.coordination.k8s.io", "a", "")),
		Entry("nothing for a certificate request", 0, "come and go", of("certificatesigningrequests.certificates.k8s.io", "a", "")),
		Entry("nothing for one of cert-manager", 0, "come and go", of("certificaterequests.cert-manager.io", "a", "")),
		Entry("nothing for a volume attachment", 0, "come and go", of("volumeattachments.storage.k8s.io", "a", finalizer)),
		Entry("nothing for a Helm record", 0, "Helm", of("secrets", "sh.helm.release.v1.web.v3", "")),
		Entry("1 for another resource of that name", 1, "ordinary", of(widgets, "sh.helm.release.v1.web.v3", "")),
		Entry("1 for another group's pods", 1, "ordinary", of("pods.example.com", "a", "")),
		Entry("nothing for a cordoned node", 0, "cordoned", of("nodes", "a", "spec: {unschedulable: true}, "+readyNode)),
		Entry("nothing for a node that is not Ready", 0, "not Ready", of("nodes", "a", "status: {conditions: [{type: Ready, status: Unknown}]}")),
		Entry("10 for a Ready node", 10, "node", of("nodes", "a", readyNode)),

		Entry("nothing with a completionTime", 0, "finished", of(widgets, "postgres", "status: {completionTime: '2020-01-02T00:00:00Z'}")),
		Entry("nothing with a completionTimestamp", 0, "finished", of(widgets, "a", finalizer+"status: {phase: Deleting, completionTimestamp: '2020-01-02T00:00:00Z'}")),
		Entry("nothing with finishedAt", 0, "finished", of(widgets, "a", "status: {finishedAt: '2020-01-02T00:00:00Z'}")),
		Entry("nothing in the phase Succeeded", 0, "finished", of(widgets, "a", "status: {phase: Succeeded}")),
		Entry("nothing in the phase Failed", 0, "finished", of(widgets, "a", "status: {phase: Failed}")),
		Entry("nothing in the phase Completed", 0, "finished", of(widgets, "a", "status: {phase: Completed}")),
		Entry("nothing for a released volume", 0, "finished", of("persistentvolumes", "a", finalizer+"status: {phase: Released}")),
		Entry("nothing for a backup of CloudNativePG", 0, "finished", of("backups.postgresql.cnpg.io", "a", "status: {phase: completed}")),
		Entry("nothing for a backup of Percona", 0, "finished", of("perconaxtradbclusterbackups.pxc.percona.com", "a", finalizer+"status: {state: Succeeded}")),
		Entry("nothing for a failed Job", 0, "finished", of("jobs.batch", "a", "status: {conditions: [{type: Failed, status: 'True'}]}")),
		Entry("1 for a run whose finishedAt is null", 1, "ordinary", of(widgets, "a", "status: {phase: Running, finishedAt: null}")),

		Entry("10 for each object of a CRD, whoever owns it", 200, "holds 20 objects", of(crds, widgets, owned), collector),
		Entry("nothing for an empty CRD", 0, "holds 0 objects", of(crds, "empty.example.com", finalizer)),
		Entry("100 for a CRD with no count", 100, "no count", of(crds, "new.example.com", "")),
		Entry("no more than a limit can be", 1_000_000, "holds", of(crds, "huge.example.com", "")),
		Entry("10 for a namespace and each old workload and claim, whoever owns it", 50, "3 workloads and 1 claim older than 24h", of("namespaces", "shop", owned), collector),
		Entry("10 for an empty namespace", 10, "0 workloads", of("namespaces", "empty", "")),
		Entry("10 for each claim that it owns, though a machine made it", 30, "owns 3 claims", of(widgets, "postgres", owned), collector),
		Entry("1 if those claims are orphaned", 1, "ordinary", of(widgets, "postgres", ""), writes.Propagating("Orphan")),

		Entry("nothing if it has an owner", 0, "machine", of(deployments, "a", owned)),
		Entry("nothing if it has a generateName", 0, "machine", of(widgets, "a", "metadata: {generateName: a-, finalizers: [example.com/a]}")),
		Entry("10 for a claim that has an owner", 10, "claim", of(claims, "a", owned)),
		Entry("the garbage collector nothing for that claim", 0, "machine", of(claims, "a", owned), collector),
		Entry("1 for a volume snapshot", 1, "snapshot", of("volumesnapshots.snapshot.storage.k8s.io", "a", finalizer)),
		Entry("1 for its content", 1, "snapshot", of("volumesnapshotcontents.snapshot.storage.k8s.io", "a", finalizer)),
		Entry("10 for a StatefulSet", 10, "workload", of("statefulsets.apps", "a", "")),
		Entry("10 for a DaemonSet", 10, "workload", of("daemonsets.apps", "a", "")),
		Entry("10 if it has a finalizer", 10, "finalizer", of("services", "a", finalizer)),
		Entry("1 for anything else", 1, "ordinary", of("secrets", "a", "metadata: {finalizers: [], ownerReferences: []}")),

		Entry("a protected writer nothing for a Ready node", 0, "routine", of("nodes", "a", readyNode), writes.By("system:serviceaccount:kube-system:node-controller")),
		Entry("a protected writer nothing for an address lease", 0, "routine", of("ipaddresses.networking.k8s.io", "a", finalizer), writes.By("system:apiserver")),
		Entry("a protected writer 10 for a workload", 10, "workload", of(deployments, "a", ""), writes.By("system:serviceaccount:kube-system:add-on")),
		Entry("an ordinary writer 1 in a protected namespace", 1, "ordinary", of("secrets", "a", ""), writes.In("kube-system")),

		Entry("10 with a status that is a text", 10, "finalizer", of(widgets, "a", finalizer+"status: Failed")),
		Entry("10 with a status that is a list", 10, "finalizer", of(widgets, "a", finalizer+"status: [phase, Failed]")),
		Entry("10 for a cloud resource whose provisioning has succeeded", 10, "finalizer", of("postgresqlservers.azure.microsoft.com", "a", finalizer+"status: {state: Succeeded}")),
		Entry("10 with fields of strange types", 10, "finalizer", of(widgets, "a", finalizer+"status: {phase: {name: Failed}, completionTime: 7, finishedAt: [], state: true}")),
		Entry("nothing if one field among those is sound", 0, "finished", of(widgets, "a", "status: {completionTime: {}, phase: Failed}")),
		Entry("10 whatever its spec imitates", 10, "finalizer", of(widgets, "a", finalizer+"spec: {unschedulable: true, status: {phase: Failed}, metadata: {generateName: a}}")),
		Entry("nothing with thousands of owners", 0, "machine", of(widgets, "a", "metadata: {ownerReferences: ["+strings.Repeat("{uid: p}, ", 5000)+"]}")),
	)

	It("of an object from the future counts if every age does", func() {
		Expect(priceUnder(0, of(deployments, "a", "metadata: {creationTimestamp: '2999-01-01T00:00:00Z'}")).Cost).To(Equal(10))
	})

	It("of a namespace has no price until its contents are known", func() {
		cluster.IsLoading = true
		Expect(priceUnder(time.Hour, of("namespaces", "shop", "")).Unknown).To(BeTrue())
	})
})

var _ = DescribeTable("A summary counts things", func(want string, resources ...string) {
	var deleted []policy.Resource
	for _, resource := range resources {
		name, group, _ := strings.Cut(resource, ".")
		deleted = append(deleted, policy.Resource{Group: group, Name: name})
	}
	Expect(losses.Summarize(deleted)).To(Equal(want))
},
	Entry(nil, ""),
	Entry(nil, "2 objects", "secrets", "services"),
	Entry(nil, "1 claim", "persistentvolumeclaims"),
	Entry(nil, "1 namespace, 2 workloads and 1 other object", "secrets", "deployments.apps", "namespaces", "daemonsets.apps"),
)
