package server

import (
	"context"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sluice.dev/sluice/internal/policy/rawpolicy"
)

// A right is some verbs on a resource, which is spelled as for kubectl auth can-i.
type right struct {
	verbs, resource, namespace, name string
}

// rights returns those that a replica cannot do without. The API servers' /metrics are
// not among them, because some clouds hide those.
func (r *replica) rights() []right {
	rights := []right{
		{verbs: "get list watch", resource: "ratelimitpolicies.sluice.dev"},
		{verbs: "get list watch delete", resource: "clusterratelimitpolicies.sluice.dev"},
		{verbs: "list watch delete", resource: "ratelimitgrants.sluice.dev"},
		{verbs: "list watch create patch delete", resource: "ratelimitlockouts.sluice.dev"},
		{verbs: "get list watch", resource: "storageguards.sluice.dev"},
		{verbs: "update", resource: "storageguards.sluice.dev/status"},
		{verbs: "update", resource: "ratelimitpolicies.sluice.dev/status"},
		{verbs: "update", resource: "clusterratelimitpolicies.sluice.dev/status"},
		{verbs: "update", resource: "ratelimitgrants.sluice.dev/status"},
		{verbs: "list watch patch", resource: "validatingwebhookconfigurations.admissionregistration.k8s.io", name: r.Name},
		{verbs: "list watch", resource: "namespaces"},
		{verbs: "list watch", resource: "persistentvolumeclaims"},
		{verbs: "list watch", resource: "deployments.apps"},
		{verbs: "list watch", resource: "statefulsets.apps"},
		{verbs: "list watch", resource: "daemonsets.apps"},
		{verbs: "create patch", resource: "events"},
		{"get", "endpointslices.discovery.k8s.io", metav1.NamespaceDefault, "kubernetes"},
		{"list", "leases.coordination.k8s.io", metav1.NamespaceSystem, ""},
		{"get list watch update", "configmaps", r.Namespace, r.replicas.ConfigMap()},
		{"get list watch update", "configmaps", r.Namespace, r.archive.Name},
		{"get", "pods", r.Namespace, ""},
	}
	if r.certDir == "" {
		rights = append(rights, right{"get update", "secrets", r.Namespace, r.Name + "-ca"})
	}
	if r.keepsCheckpoint() {
		rights = append(rights, right{"get list watch update", "secrets", r.Namespace, r.Name + "-checkpoint"})
	}
	if r.storePasswordSecret != "" {
		rights = append(rights, right{"get update", "secrets", r.Namespace, r.storePasswordSecret})
	}
	return rights
}

// awaitPrerequisites waits until the cluster has Sluice's CRDs and grants its rights, so
// that in a rollout the old pod serves on until then. It reports whether policies were in
// force before this replica started, and fails only if ctx ends first.
func (r *replica) awaitPrerequisites(ctx context.Context) (restarted bool, err error) {
	err = wait.PollUntilContextCancel(ctx, r.Intervals.Patience, true, func(ctx context.Context) (bool, error) {
		rights, err := r.missingRights(ctx)
		var crds []string
		if err == nil {
			crds, restarted, err = r.listPolicies(ctx)
		}
		if err != nil && ctx.Err() == nil {
			r.log.Error(err, "Waiting for the API server")
		} else if len(rights)+len(crds) > 0 {
			r.log.Info("Waiting for CRDs and rights. Upgrade the chart, or apply its manifests again", "crds", crds, "rights", rights)
		}
		return err == nil && len(rights)+len(crds) == 0, nil
	})
	return restarted, err
}

func (r *replica) missingRights(ctx context.Context) (missing []string, _ error) {
	for _, right := range r.rights() {
		qualified, subresource, _ := strings.Cut(right.resource, "/")
		resource, group, _ := strings.Cut(qualified, ".")
		for verb := range strings.FieldsSeq(right.verbs) {
			review, err := r.clients.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
				Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{
					Verb: verb, Group: group, Resource: resource, Subresource: subresource, Namespace: right.namespace, Name: right.name,
				}},
			}, metav1.CreateOptions{})
			if err != nil {
				return nil, err
			}
			if !review.Status.Allowed {
				missing = append(missing, verb+" "+right.String())
			}
		}
	}
	return missing, nil
}

func (r right) String() string {
	text := strings.TrimSpace(r.resource + " " + r.name)
	if r.namespace != "" {
		text += " in namespace " + r.namespace
	}
	return text
}

// listPolicies reads a few objects of each kind. It returns the CRDs that are missing,
// and whether an earlier replica has written the status of a policy.
func (r *replica) listPolicies(ctx context.Context) (missing []string, anyStatus bool, _ error) {
	const few = 10
	for crd, list := range map[string]client.ObjectList{
		"ratelimitpolicies.sluice.dev":        &rawpolicy.RateLimitPolicyList{},
		"clusterratelimitpolicies.sluice.dev": &rawpolicy.ClusterRateLimitPolicyList{},
		"ratelimitgrants.sluice.dev":          &rawpolicy.RateLimitGrantList{},
		"ratelimitlockouts.sluice.dev":        &rawpolicy.RateLimitLockoutList{},
		"storageguards.sluice.dev":            &rawpolicy.StorageGuardList{},
	} {
		// A missing right is reported as such.
		if err := r.manager.GetAPIReader().List(ctx, list, client.Limit(few)); apierrors.IsNotFound(err) {
			missing = append(missing, crd)
		} else if err != nil && !apierrors.IsForbidden(err) {
			return nil, false, err
		}
		_ = meta.EachListItem(list, func(item runtime.Object) error { // this cannot fail on a list
			p, isPolicy := item.(rawpolicy.Policy)
			anyStatus = anyStatus || isPolicy && len(p.Fields().Status.Conditions) > 0
			return nil
		})
	}
	slices.Sort(missing)
	return missing, anyStatus, nil
}
