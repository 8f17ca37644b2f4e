// Package builtin stands in for a cluster, for the commands that have none. It has an API server's
// discovery, and the starting policies.
package builtin

import (
	_ "embed" // for the table
	"io"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// table has a line for each resource: its group, name, scope, writing verbs, kind and short names.
// It is the discovery of kube-apiserver 1.34 with every API turned on, which a spec compares with a real
// one. make generate adds the newer resources that client-go has.
//
//go:embed resources.txt
var table string

//go:embed policies.yaml
var policies string

// StartingPolicies returns the manifests of the chart sluice-policies in mode Enforce, without the storage guard.
func StartingPolicies() io.Reader { return strings.NewReader(policies) }

// Resources returns Kubernetes' own resources, with one list for each group and the core group first.
// Policies cover every version, so each list claims to be v1.
func Resources() (lists []*metav1.APIResourceList) {
	for line := range strings.Lines(table) {
		f := strings.Fields(line)
		version := strings.TrimPrefix(f[0]+"/v1", "core/")
		if len(lists) == 0 || lists[len(lists)-1].GroupVersion != version {
			lists = append(lists, &metav1.APIResourceList{GroupVersion: version})
		}
		list := lists[len(lists)-1]
		list.APIResources = append(list.APIResources, metav1.APIResource{
			Name: f[1], Namespaced: f[2] == "Namespaced", Verbs: strings.FieldsFunc(f[3], func(r rune) bool { return r == ',' || r == '-' }), Kind: f[4], ShortNames: f[5:],
		})
	}
	return lists
}

// ResourcesOf returns what a CustomResourceDefinition adds to discovery.
func ResourcesOf(definition *apiextensionsv1.CustomResourceDefinition) *metav1.APIResourceList {
	names, namespaced := &definition.Spec.Names, definition.Spec.Scope != apiextensionsv1.ClusterScoped
	list := &metav1.APIResourceList{GroupVersion: definition.Spec.Group + "/v1", APIResources: []metav1.APIResource{
		{Name: names.Plural, Namespaced: namespaced, Verbs: []string{"create", "delete", "patch", "update"}, Kind: names.Kind, ShortNames: names.ShortNames},
	}}
	add := func(subresource string) {
		list.APIResources = append(list.APIResources, metav1.APIResource{Name: names.Plural + "/" + subresource, Namespaced: namespaced, Verbs: []string{"patch", "update"}})
	}
	for _, version := range definition.Spec.Versions {
		if version.Subresources != nil && version.Subresources.Status != nil {
			add("status")
		}
		if version.Subresources != nil && version.Subresources.Scale != nil {
			add("scale")
		}
	}
	return list
}
