// Package admissiontest asks the API server's own code whether it would send a
// write to a webhook.
// It keeps no shared state, and so has no lock.
package admissiontest

import (
	"context"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/plugin/cel"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/matchconditions"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/predicates/rules"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/cel/environment"

	"sluice.dev/sluice/internal/policy"
)

// A Compiler compiles conditions as the oldest supported Kubernetes does.
type Compiler struct {
	conditions cel.ConditionCompiler
}

// NewCompiler is slow, so keep its result for a whole property.
func NewCompiler() *Compiler {
	return &Compiler{cel.NewConditionCompiler(environment.MustBaseEnvSet(version.MajorMinor(1, 29)))} // 1.30 admits what 1.29 can run
}

// A Webhook is the rules and the compiled conditions of a webhook.
type Webhook struct {
	rules      []admissionv1.RuleWithOperations
	conditions matchconditions.Matcher
}

// Compile returns a webhook. A condition that does not compile fails each evaluation.
func (c *Compiler) Compile(rules []admissionv1.RuleWithOperations, conditions []admissionv1.MatchCondition) *Webhook {
	expressions := make([]cel.ExpressionAccessor, len(conditions))
	for i := range conditions {
		expressions[i] = (*matchconditions.MatchCondition)(&conditions[i])
	}
	compiled := c.conditions.CompileCondition(expressions, cel.OptionalVariableDeclarations{}, environment.NewExpressions)
	return &Webhook{rules, matchconditions.NewMatcher(compiled, new(admissionv1.Fail), "webhook", "validating", "test")}
}

// Gets reports whether the write passes a rule and all the conditions.
func (h *Webhook) Gets(w *policy.Write) (bool, error) {
	attributes := attributesOf(w)
	if !slices.ContainsFunc(h.rules, func(rule admissionv1.RuleWithOperations) bool {
		return (&rules.Matcher{Rule: rule, Attr: attributes}).Matches()
	}) {
		return false, nil
	}
	return h.ConditionsHold(w)
}

// ConditionsHold is Gets without the rules.
func (h *Webhook) ConditionsHold(w *policy.Write) (bool, error) {
	attributes := &admission.VersionedAttributes{Attributes: attributesOf(w)}
	for lazy, text := range map[*admission.LazyObject][]byte{&attributes.VersionedObject: w.Content.Object, &attributes.VersionedOldObject: w.Content.OldObject} {
		if object := (&unstructured.Unstructured{}); text != nil {
			if err := json.Unmarshal(text, &object.Object); err != nil {
				return false, err
			}
			lazy.Set(object)
		}
	}
	result := h.conditions.Match(context.Background(), attributes, nil, nil)
	return result.Matches, result.Error
}

func attributesOf(w *policy.Write) admission.Attributes {
	resource := schema.GroupVersionResource{Group: w.Resource.Group, Version: "v1", Resource: w.Resource.Name}
	return admission.NewAttributesRecord(nil, nil, resource.GroupVersion().WithKind("Any"), w.Namespace, w.Name, resource,
		w.Resource.Subresource, admission.Operation(w.Operation), nil, w.DryRun, &user.DefaultInfo{Name: w.User, Groups: w.Groups})
}
