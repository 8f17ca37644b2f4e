package act

import (
	"errors"
	"strings"

	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	flowcontrol "k8s.io/client-go/applyconfigurations/flowcontrol/v1"
	applymeta "k8s.io/client-go/applyconfigurations/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/policy"
)

// precedence is ahead of Kubernetes' own schemas for service accounts.
const precedence = 50

// checkConfinable refuses a subject that a FlowSchema would read differently from a policy.
func checkConfinable(s *v1alpha1.Subject) error {
	if strings.Contains(fullName(s), policy.Wildcard) && (s.Kind != v1alpha1.SubjectServiceAccount || s.Name != policy.Wildcard || strings.Contains(s.Namespace, policy.Wildcard)) {
		return errors.New("--confine needs a whole name, or NAMESPACE:* for the service accounts of one namespace")
	}
	return nil
}

// confine lets only a few of a writer's requests run at a time, and makes the rest wait. A client that is rejected would
// come straight back. The freeze owns both objects, so the garbage collector deletes them when it goes.
func confine(a *action, freeze *v1alpha1.ClusterRateLimitPolicy, s *v1alpha1.Subject) error {
	owner := applymeta.OwnerReference().WithAPIVersion(apiVersion).WithKind("ClusterRateLimitPolicy").WithName(freeze.Name).WithUID(freeze.UID)
	queue := flowcontrol.LimitResponse().WithType(flowcontrolv1.LimitResponseTypeQueue).
		WithQueuing(flowcontrol.QueuingConfiguration().WithQueues(1).WithHandSize(1).WithQueueLengthLimit(1000))
	level := flowcontrol.PriorityLevelConfiguration(freeze.Name).WithLabels(freeze.Labels).WithOwnerReferences(owner).
		WithSpec(flowcontrol.PriorityLevelConfigurationSpec().WithType(flowcontrolv1.PriorityLevelEnablementLimited).
			WithLimited(flowcontrol.LimitedPriorityLevelConfiguration().WithNominalConcurrencyShares(1).WithBorrowingLimitPercent(0).WithLimitResponse(queue)))
	if err := a.client.Apply(a.ctx(), level, client.ForceOwnership); err != nil {
		return err
	}

	everything := flowcontrol.ResourcePolicyRule().WithVerbs("*").WithAPIGroups("*").WithResources("*").WithNamespaces("*").WithClusterScope(true)
	schema := flowcontrol.FlowSchema(freeze.Name).WithLabels(freeze.Labels).WithOwnerReferences(owner).
		WithSpec(flowcontrol.FlowSchemaSpec().WithMatchingPrecedence(precedence).
			WithPriorityLevelConfiguration(flowcontrol.PriorityLevelConfigurationReference().WithName(freeze.Name)).
			WithRules(flowcontrol.PolicyRulesWithSubjects().WithSubjects(flowSubjectOf(s)).WithResourceRules(everything)))
	return a.client.Apply(a.ctx(), schema, client.ForceOwnership)
}

func flowSubjectOf(s *v1alpha1.Subject) *flowcontrol.SubjectApplyConfiguration {
	subject := flowcontrol.Subject().WithKind(flowcontrolv1.SubjectKind(s.Kind))
	switch s.Kind {
	case v1alpha1.SubjectServiceAccount:
		return subject.WithServiceAccount(flowcontrol.ServiceAccountSubject().WithNamespace(s.Namespace).WithName(s.Name))
	case v1alpha1.SubjectGroup:
		return subject.WithGroup(flowcontrol.GroupSubject().WithName(s.Name))
	default:
		return subject.WithUser(flowcontrol.UserSubject().WithName(s.Name))
	}
}

// release deletes what confine has made, without waiting for the garbage collector. It leaves to
// that what the user may not delete.
func release(a *action, name string) error {
	named := metav1.ObjectMeta{Name: name}
	for _, object := range []client.Object{&flowcontrolv1.FlowSchema{ObjectMeta: named}, &flowcontrolv1.PriorityLevelConfiguration{ObjectMeta: named}} {
		if err := a.client.Delete(a.ctx(), object); client.IgnoreNotFound(err) != nil && !apierrors.IsForbidden(err) {
			return err
		}
	}
	return nil
}
