package writes

import (
	"encoding/json"
	"strings"
	"time"

	"github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/policy"
)

// Deleting makes the write a delete. The resource is written as for kubectl, and the object in YAML's
// flow style, without its braces. Unless it says otherwise, it is years old, and its UID is its name.
func Deleting(resource, name, object string) Change {
	ginkgo.GinkgoHelper()
	var o unstructured.Unstructured
	Expect(yaml.Unmarshal([]byte("{"+object+"}"), &o.Object)).To(Succeed())
	for field, value := range map[string]string{"name": name, "uid": name, "creationTimestamp": "2020-01-01T00:00:00Z"} {
		if _, has, _ := unstructured.NestedFieldNoCopy(o.Object, "metadata", field); !has {
			Expect(unstructured.SetNestedField(o.Object, value, "metadata", field)).To(Succeed())
		}
	}
	text, err := json.Marshal(o.Object)
	Expect(err).NotTo(HaveOccurred())

	plural, group, _ := strings.Cut(resource, ".")
	return func(w *policy.Write) {
		w.Operation, w.Resource, w.Name, w.Object = v1alpha1.OperationDelete, policy.Resource{Group: group, Name: plural}, name, nil
		w.OldObject = &policy.Object{UID: string(o.GetUID()), ResourceVersion: "1", Terminating: o.GetDeletionTimestamp() != nil, Finalizers: len(o.GetFinalizers())}
		w.Content.OldObject = text
		switch plural {
		case "namespaces":
			w.Namespace = name
		case "nodes", "customresourcedefinitions", "volumeattachments", "persistentvolumes", "clusterroles":
			w.Namespace = ""
		}
	}
}

// A Cluster is a losses.Cluster that a spec fills in. All that it holds is old.
type Cluster struct {
	// These go by namespace, by the UID of an owner, and by resource.
	Workloads, ClaimsIn, ClaimsOf, Counts map[string]int
	Terminating                           string
	IsLoading                             bool
}

// IsTerminating is for losses.Cluster.
func (c *Cluster) IsTerminating(namespace string) bool { return namespace == c.Terminating }

// Contents is for losses.Cluster.
func (c *Cluster) Contents(namespace string, _ time.Time) (workloads, claims int, ok bool) {
	return c.Workloads[namespace], c.ClaimsIn[namespace], !c.IsLoading
}

// Claims is for losses.Cluster.
func (c *Cluster) Claims(owner string, _ time.Time) (int, bool) {
	return c.ClaimsOf[owner], !c.IsLoading
}

// Objects is for losses.Cluster.
func (c *Cluster) Objects(resource string) (int, bool) {
	objects, ok := c.Counts[resource]
	return objects, ok
}
