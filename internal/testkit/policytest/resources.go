package policytest

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Resources returns what discovery lists for a small cluster.
func Resources() []*metav1.APIResourceList {
	all := []string{"get", "create", "update", "patch", "delete"}
	return []*metav1.APIResourceList{
		{GroupVersion: "v1", APIResources: []metav1.APIResource{
			{Name: "pods", Kind: "Pod", ShortNames: []string{"po"}, Namespaced: true, Verbs: all},
			{Name: "pods/exec", Namespaced: true, Verbs: []string{"get", "create"}},
			{Name: "pods/log", Namespaced: true, Verbs: []string{"get"}},
			{Name: "events", Kind: "Event", Namespaced: true, Verbs: all},
			{Name: "nodes", Kind: "Node", Verbs: all},
		}},
		{GroupVersion: "apps/v1", APIResources: []metav1.APIResource{{Name: "deployments", Kind: "Deployment", Namespaced: true, Verbs: all}}},
		{GroupVersion: "coordination.k8s.io/v1", APIResources: []metav1.APIResource{{Name: "leases", Kind: "Lease", Namespaced: true, Verbs: all}}},
		{GroupVersion: "sluice.dev/v1alpha1", APIResources: []metav1.APIResource{{Name: "ratelimitpolicies", Kind: "RateLimitPolicy", Namespaced: true, Verbs: all}}},
		{GroupVersion: "events.k8s.io/v1", APIResources: []metav1.APIResource{{Name: "events", Kind: "Event", Namespaced: true, Verbs: all}}},
	}
}
