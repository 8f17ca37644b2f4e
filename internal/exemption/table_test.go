package exemption_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"pgregory.net/rapid"

	"sluice.dev/sluice/internal/exemption"
	"sluice.dev/sluice/internal/testkit/admissiontest"
	"sluice.dev/sluice/internal/testkit/policytest"
	"sluice.dev/sluice/internal/testkit/storetest"
	"sluice.dev/sluice/internal/testkit/writes"
)

var _ = Describe("The table", func() {
	DescribeTable("protects", func(want exemption.Reason, changes ...writes.Change) {
		Expect(policytest.Exemptions().Reason(writes.New(changes...))).To(Equal(want))
	},
		Entry("the scheduler", exemption.ReasonUser, writes.By("system:kube-scheduler")),
		Entry("the garbage collector", exemption.ReasonUser, writes.By("system:serviceaccount:kube-system:generic-garbage-collector")),
		Entry("GKE's user", exemption.ReasonUser, writes.By("service-1@container-engine-robot.iam.gserviceaccount.com")),
		Entry("a node", exemption.ReasonGroup, writes.By("system:node:a", "system:nodes")),
		Entry("kube-system", exemption.ReasonNamespace, writes.In("kube-system")),
		Entry("a Lease's renewal", exemption.ReasonResource, writes.To("UPDATE", "coordination.k8s.io", "leases")),
		Entry("a token review", exemption.ReasonResource, writes.To("CREATE", "authentication.k8s.io", "tokenreviews")),
		Entry("a policy", exemption.ReasonResource, writes.To("DELETE", "sluice.dev", "ratelimitpolicies")),
		Entry("no Lease's creation", exemption.Reason(""), writes.To("CREATE", "coordination.k8s.io", "leases")),
		Entry("no administrator", exemption.Reason(""), writes.By("admin", "system:masters")),
		Entry("no workload controller", exemption.Reason(""), writes.By(writes.ReplicaSets)),
	)

	const limited = exemption.Reason("")
	calicoPlugin := writes.By("system:serviceaccount:calico-system:calico-cni-plugin")
	DescribeTable("follows the products that the cluster runs", func(given, apiGroups []string, want exemption.Reason, change writes.Change) {
		Expect(exemption.NewTable(exemption.Protection{Infrastructure: given}, apiGroups).Reason(writes.New(change))).To(Equal(want))
	},
		Entry("for Calico's plugin", nil, []string{"crd.projectcalico.org"}, exemption.ReasonInfrastructureAccount, calicoPlugin),
		Entry("for Calico with its newer API alone", nil, []string{"projectcalico.org"}, exemption.ReasonInfrastructure, writes.In("tigera-operator")),
		Entry("for Cilium", nil, []string{"cilium.io"}, exemption.ReasonInfrastructure, writes.In("cilium")),
		Entry("for OpenShift", nil, []string{"config.openshift.io"}, exemption.ReasonInfrastructure, writes.In("openshift-dns")),
		Entry("so that the name alone gains nothing", nil, []string{"cilium.io"}, limited, writes.In("openshift-x")),
		Entry("unless an empty list is given", []string{}, []string{"crd.projectcalico.org"}, limited, calicoPlugin),
		Entry("or another list", []string{"calico-*"}, nil, exemption.ReasonInfrastructureAccount, calicoPlugin),
		Entry("and still limits the workload controllers", []string{"kube-system"}, nil, limited, writes.By(writes.ReplicaSets)),
	)

	csr, clusterRole := writes.To("CREATE", "certificates.k8s.io", "certificatesigningrequests"), writes.To("DELETE", "rbac.authorization.k8s.io", "clusterroles")
	DescribeTable("with the default lists replaced, protects", func(want exemption.Reason, changes ...writes.Change) {
		table := exemption.NewTable(exemption.Protection{
			ExtraUsers: []string{"backup", writes.ReplicaSets}, ExtraGroups: []string{"rescue"}, ExtraNamespaces: []string{"valkey"},
			OwnNamespace: "sluice-system", OwnName: "sluice",
		}, nil)
		Expect(table.Reason(writes.New(changes...))).To(Equal(want))
	},
		Entry("an extra user", exemption.ReasonExtraUser, writes.By("backup")),
		Entry("a workload controller that is an extra user", exemption.ReasonExtraUser, writes.By(writes.ReplicaSets)),
		Entry("an extra group", exemption.ReasonExtraGroup, writes.By("dev", "rescue")),
		Entry("an extra namespace", exemption.ReasonExtraNamespace, writes.In("valkey")),
		Entry("a node with a bootstrap token", exemption.ReasonJoiningNode, writes.By("system:bootstrap:abcdef", "system:bootstrappers"), csr),
		Entry("a node that joins GKE", exemption.ReasonJoiningNode, writes.By("kubelet"), csr),
		Entry("no other write of a user called kubelet", limited, writes.By("kubelet")),
		Entry("OpenShift's network plugin", exemption.ReasonNetworkPlugin, writes.By("system:ovn-node:a", "system:ovn-nodes"), writes.To("UPDATE", "", "pods/status")),
		Entry("its Multus", exemption.ReasonNetworkPlugin, writes.By("system:multus:a", "system:multus"), writes.To("UPDATE", "", "pods/status")),
		Entry("Flannel", exemption.ReasonInfrastructureAccount, writes.By("system:serviceaccount:kube-flannel:flannel"), writes.To("UPDATE", "", "nodes/status")),
		Entry("the pods of Flannel", exemption.ReasonInfrastructure, writes.By("system:serviceaccount:kube-system:daemon-set-controller"), writes.In("kube-flannel")),
		Entry("GKE's metrics", exemption.ReasonControlPlane, writes.By("system:clustermetrics")),
		Entry("GKE's collector", exemption.ReasonControlPlane, writes.By("system:kubestore-collector")),
		Entry("GKE's tracker", exemption.ReasonControlPlane, writes.By("system:resource-tracker")),
		Entry("GKE's nanny", exemption.ReasonControlPlane, writes.By("system:metrics-server-nanny")),
		Entry("GKE's monitor", exemption.ReasonControlPlane, writes.By("system:master-prom-to-sd-monitor")),
		Entry("k3s's supervisor", exemption.ReasonControlPlane, writes.By("system:k3s-supervisor", "system:masters")),
		Entry("not k3s's administrator", limited, writes.By("system:admin", "system:masters")),
		Entry("EKS's own users", exemption.ReasonControlPlane, writes.By("eks:addon-manager")),
		Entry("AKS's own user", exemption.ReasonControlPlane, writes.By("aksService", "system:masters")),
		Entry("not AKS's administrator", limited, writes.By("masterclient", "system:masters")),
		Entry("OpenShift's token reviews", exemption.ReasonResource, writes.To("CREATE", "oauth.openshift.io", "tokenreviews")),
		Entry("not OpenShift's tokens", limited, writes.To("CREATE", "oauth.openshift.io", "oauthaccesstokens")),
		Entry("Sluice's own role", exemption.ReasonOwnObject, clusterRole, writes.Named("sluice-policy-viewer")),
		Entry("no other role", limited, clusterRole, writes.Named("sluice-2")),
	)

	It("gives the same answers in Go as the API server gets from its CEL", func() {
		compiler, reasons := admissiontest.NewCompiler(), sets.New[exemption.Reason]()
		storetest.Property(func(t *rapid.T) {
			table := policytest.DrawExemptions(t)
			hook := compiler.Compile(nil, []admissionv1.MatchCondition{{Name: "exempt", Expression: table.Clause().CEL()}})
			for range 100 {
				w := writes.Draw(t)
				reasons.Insert(table.Reason(w))
				NewWithT(t).Expect(hook.ConditionsHold(w)).To(Equal(table.Reason(w) != ""), "%+v", w)
			}
		})
		Expect(reasons.UnsortedList()).To(ContainElements(
			exemption.Reason(""), exemption.ReasonResource, exemption.ReasonAdmission, exemption.ReasonNamespace, exemption.ReasonUser, exemption.ReasonGroup,
			exemption.ReasonOwnObject, exemption.ReasonExtraNamespace, exemption.ReasonInfrastructure, exemption.ReasonExtraUser, exemption.ReasonExtraGroup,
			exemption.ReasonInfrastructureAccount, exemption.ReasonControlPlane, exemption.ReasonJoiningNode))
	})
})
