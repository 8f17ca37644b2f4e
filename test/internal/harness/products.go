package harness

import (
	"context"
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"

	"sluice.dev/sluice/test/internal/cluster"
)

// A Product is the name of a cluster-scoped CRD by which Sluice knows that the product is installed.
type Product string

// The products that Sluice knows, and the user of one of them.
const (
	Calico    Product = "ipamhandles.crd.projectcalico.org"
	Cilium    Product = "ciliumidentities.cilium.io"
	OpenShift Product = "clusteroperators.config.openshift.io"

	CalicoPlugin = "system:serviceaccount:calico-system:calico-cni-plugin"
)

const productCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %s}
spec:
  group: %s
  scope: Cluster
  names: {kind: Record, plural: %s}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
`

// Install creates the product's CRD for the spec.
func (p Product) Install() {
	GinkgoHelper()
	plural, group, _ := strings.Cut(string(p), ".")
	Must(Kube.Run(fmt.Sprintf(productCRD, p, group, plural), "kubectl", "create", "-f", "-"))
	DeferCleanup(p.Uninstall)
	Kubectl("wait", "crd/"+string(p), "--for=condition=Established")
}

// Uninstall deletes the product's CRD.
func (p Product) Uninstall() {
	GinkgoHelper()
	Kubectl("delete", "crd", string(p), "--ignore-not-found")
}

// Record creates one of the product's objects.
func (p Product) Record(ctx context.Context, w *cluster.Writer) error {
	plural, group, _ := strings.Cut(string(p), ".")
	return w.CoreV1().RESTClient().Post().AbsPath("/apis", group, "v1", plural).MaxRetries(0).SetHeader("Content-Type", "application/json").
		Body(fmt.Appendf(nil, `{"apiVersion":"%s/v1","kind":"Record","metadata":{"generateName":"r-"}}`, group)).Do(ctx).Error()
}
