package registration

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/policy"
)

// Past maxRules, one rule takes every resource. The match condition still narrows it.
const maxRules = 300

// coverage is the resources and operations that the policies name.
type coverage struct {
	targets    map[target]operations
	widened    operations // every operation of every target
	everywhere bool
}

// Each target gets a rule of its own, because the API server refuses a rule with
// resources that overlap, such as * and pods.
type target struct {
	group, resource string
}

type operations = sets.Set[admissionv1.OperationType]

func cover(policies []*policy.Policy) *coverage {
	c := &coverage{targets: map[target]operations{}, widened: operations{}}
	for _, p := range policies {
		c.everywhere = c.everywhere || p.Namespace == ""
		for _, rule := range p.Rules {
			for _, resource := range rule.Resources {
				for _, group := range rule.Groups {
					c.addResource(group, resource, rule.Operations)
				}
			}
		}
	}
	return c
}

func (c *coverage) addResource(group, resource string, ops []v1alpha1.Operation) {
	name, _, _ := strings.Cut(resource, "/")
	if (policy.Resource{Group: group, Name: name}).IsEvents() {
		c.add(target{"", resource}, ops)
		group = policy.EventsGroup
	}
	c.add(target{group, resource}, ops)
}

func (c *coverage) add(t target, ops []v1alpha1.Operation) {
	insert(c.widened, ops)
	if len(c.targets) > maxRules {
		return
	}
	if c.targets[t] == nil {
		c.targets[t] = operations{}
	}
	insert(c.targets[t], ops)
}

func insert(set operations, ops []v1alpha1.Operation) {
	for _, op := range ops {
		set.Insert(admissionv1.OperationType(op))
	}
}

func (c *coverage) rules() (rules []admissionv1.RuleWithOperations) {
	scope := admissionv1.NamespacedScope
	if c.everywhere {
		scope = admissionv1.AllScopes
	}
	if len(c.targets) > maxRules {
		return append(rules, ruleFor(target{policy.Wildcard, "*/*"}, c.widened, scope))
	}
	for _, t := range slices.SortedFunc(maps.Keys(c.targets), func(a, b target) int {
		return cmp.Or(cmp.Compare(a.group, b.group), cmp.Compare(a.resource, b.resource))
	}) {
		rules = append(rules, ruleFor(t, c.targets[t], scope))
	}
	return rules
}

func ruleFor(t target, ops operations, scope admissionv1.ScopeType) admissionv1.RuleWithOperations {
	if ops.Has(admissionv1.OperationAll) {
		ops = sets.New(admissionv1.OperationAll)
	}
	return admissionv1.RuleWithOperations{
		Operations: sets.List(ops),
		Rule: admissionv1.Rule{
			APIGroups:   []string{t.group},
			APIVersions: []string{policy.Wildcard},
			Resources:   []string{t.resource},
			Scope:       &scope,
		},
	}
}

// storingRule takes in every write that can change what etcd holds.
func storingRule() admissionv1.RuleWithOperations {
	return ruleFor(target{policy.Wildcard, "*/*"}, sets.New(admissionv1.Create, admissionv1.Update, admissionv1.Delete), admissionv1.AllScopes)
}
