package registration

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/admission/lockout"
	"sluice.dev/sluice/internal/exemption"
	"sluice.dev/sluice/internal/losses"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/policy/clause"
	"sluice.dev/sluice/limiter"
)

// LockoutWebhook is the one entry that fails closed by default. Sluice adds it while an enforced
// lockout on deletes lasts until a reset, so that the lockout holds while Sluice is down.
//
// If its condition failed on a write, the API server would refuse that write, whoever made it. So
// the condition tests the request's own fields first, which are all there or have a default.
// Only a delete that is charged to a budget which is locked out gets as far as its object.
const LockoutWebhook = "lockout.limit.sluice.dev"

// maxLockoutText keeps the condition well under the 100,000 characters that CEL allows.
const maxLockoutText = 80_000

const (
	celUser     = `request.userInfo.?username.orValue("")`
	celName     = `string(oldObject.metadata.?name.orValue(""))`
	celResource = `request.resource.resource + (request.resource.group == "" ? "" : "." + request.resource.group)`
	hasObject   = `oldObject != null && has(oldObject.metadata)`
)

// A Held is a lockout that must hold while Sluice is down.
type Held struct {
	Policy  *policy.Policy
	Lockout *lockout.Lockout
}

// MustHold reports whether a policy's lockouts are of that kind.
func MustHold(p *policy.Policy) bool {
	return p.Err == nil && p.Enforces() && p.Lockout == limiter.Never &&
		slices.ContainsFunc(p.Rules, func(r policy.Rule) bool { return r.HasOperation(v1alpha1.OperationDelete) })
}

// LockoutCondition returns the condition of LockoutWebhook, or "" if there is to be no such entry. It
// leaves out a lockout whose budget is not known. If the rest are too many, the oldest ones stay.
func LockoutCondition(held []Held, exemptions *exemption.Table) (expression string, leftOut []Held) {
	held = slices.Clone(held)
	slices.SortFunc(held, func(a, b Held) int {
		return cmp.Or(a.Lockout.Since.Compare(b.Lockout.Since.Time), cmp.Compare(a.Lockout.Name, b.Lockout.Name))
	})
	var known []Held
	for _, h := range held {
		if _, ok := h.Lockout.BudgetUnder(h.Policy); ok {
			known = append(known, h)
		} else {
			leftOut = append(leftOut, h)
		}
	}
	for ; len(known) > 0; known = known[:len(known)*9/10] {
		if expression = conditionFor(known, exemptions); len(expression) <= maxLockoutText {
			return expression, leftOut
		}
		leftOut = append(leftOut, known[len(known)*9/10:]...)
	}
	return "", leftOut
}

func conditionFor(held []Held, exemptions *exemption.Table) string {
	byPolicy, accounts := map[string][]Held{}, sets.New[string]()
	for _, h := range held {
		byPolicy[h.Policy.Name] = append(byPolicy[h.Policy.Name], h)
		if lockout.IsKeptFromEnding(h.Lockout.User) {
			accounts.Insert(h.Lockout.User)
		}
	}
	var usual, includingProtected []string
	for _, name := range slices.Sorted(maps.Keys(byPolicy)) {
		if held := byPolicy[name]; held[0].Policy.Spec.IncludeProtected {
			includingProtected = append(includingProtected, deletesUnder(held, exemptions))
		} else {
			usual = append(usual, deletesUnder(held, exemptions))
		}
	}
	isDelete := clause.All(clause.Operation(v1alpha1.OperationDelete), clause.Not(losses.IsOf(losses.Transient))).CEL()
	return allOf(`!request.?dryRun.orValue(false)`, anyOf(
		allOf(isDelete, anyOf(
			allOf(anyOf(usual...), clause.Not(exemptions.Clause()).CEL()),
			allOf(anyOf(includingProtected...), clause.Not(exemptions.VitalClause()).CEL()),
		)),
		endsLockout(sets.List(accounts)),
	))
}

// deletesUnder holds for the deletes that are charged to some lockouts of one policy. They come oldest first.
func deletesUnder(held []Held, exemptions *exemption.Table) string {
	p := held[0].Policy
	matches := withBuilder([]*policy.Policy{p}, func(b celBuilder) clause.Clause { return b.exactly([]*policy.Policy{p}) })
	if namespace := p.OnlyNamespace(); namespace != "" {
		matches = clause.All(clause.RequestNamespace(namespace), matches)
	}
	tests := []string{budgetsOf(held), matches.CEL(), hasObject, `!has(oldObject.metadata.deletionTimestamp)`}
	if p.InLosses() {
		// The time is rounded down to a second, and so is that at which an object was created.
		createdBy := held[len(held)-1].Lockout.Since.Add(-p.OlderThan).Truncate(time.Second)
		tests = append(tests, losses.CostsCEL(createdBy, exemptions.WriterClause()))
	}
	return allOf(tests...)
}

// budgetsOf compares some fields of a request with a list of their values, one item for each budget.
// It compares exactly, so that a user whose name has a * stands for nobody else.
func budgetsOf(held []Held) string {
	type fields struct{ ofRequest, ofObject string }
	values := map[fields][2][]string{}
	for _, h := range held {
		ofRequest, ofObject := identify(h)
		key := fields{ofRequest.fields(), ofObject.fields()}
		both := values[key]
		values[key] = [2][]string{append(both[0], ofRequest.values()), append(both[1], slices.Concat(ofRequest, ofObject).values())}
	}
	var tests []string
	for key, both := range values {
		test := "true" // the budget that all writers share
		if key.ofRequest != "" {
			test = "[" + key.ofRequest + "] in [" + strings.Join(both[0], ", ") + "]"
		}
		if key.ofObject != "" {
			test = allOf(test, hasObject, "["+key.ofRequest+", "+key.ofObject+"] in ["+strings.Join(both[1], ", ")+"]")
		}
		tests = append(tests, test)
	}
	slices.Sort(tests)
	return anyOf(tests...)
}

// equalities are expressions, each with the value that it must have.
type equalities [][2]string

func (e equalities) column(i int) (texts []string) {
	for _, pair := range e {
		texts = append(texts, pair[i])
	}
	return texts
}

func (e equalities) fields() string { return strings.Join(e.column(0), ", ") }

func (e equalities) values() string { return clause.List(e.column(1)) }

// identify tells the writes of a budget from all others. Where CEL cannot see all that
// a policy goes by, it keeps to the writer who began the lockout.
func identify(h Held) (ofRequest, ofObject equalities) {
	p, l := h.Policy, h.Lockout
	budget, _ := l.BudgetUnder(p)
	user, namespace := budget.Value(policy.PartUser), budget.Value(policy.PartNamespace)
	byValue := slices.ContainsFunc([]v1alpha1.Dimension{v1alpha1.PerOwner, v1alpha1.PerNamespaceLabel, v1alpha1.PerObjectLabel, v1alpha1.PerUserExtra}, p.CountsBy)
	selects := len(p.Spec.Overrides)+len(p.Spec.MatchConditions) > 0 || p.Spec.ObjectSelector != nil || p.Spec.NamespaceSelector != nil && namespace == ""
	if user != "" || byValue || selects {
		ofRequest = append(ofRequest, [2]string{celUser, cmp.Or(user, l.User)})
	}

	celNamespace := `request.?namespace.orValue("")`
	if !p.InLosses() {
		celNamespace = "(" + clause.IsNamespaceObject().CEL() + ` ? "" : ` + celNamespace + ")"
	}
	if byValue {
		ofRequest = append(ofRequest, [2]string{celNamespace, cmp.Or(namespace, l.Namespace)})
	} else if namespace != "" || p.CountsBy(v1alpha1.PerNamespace) || p.CountsBy(v1alpha1.PerObject) || policy.IsWorkloadController(user) {
		ofRequest = append(ofRequest, [2]string{celNamespace, namespace})
	}

	if resource := budget.Value(policy.PartResource); resource != "" {
		ofRequest = append(ofRequest, [2]string{celResource, resource})
	}
	if p.CountsBy(v1alpha1.PerObject) {
		ofObject = append(ofObject, [2]string{celName, budget.Value(policy.PartName)})
	}
	if p.InLosses() && policy.IsCollector(user) {
		ofObject = append(ofObject, [2]string{"string(" + losses.FirstOwnerCEL + ")", budget.Value(policy.PartOwnerUID)})
	}
	return ofRequest, ofObject
}

// endsLockout holds for the writes by which one of some service accounts could end its lockout.
func endsLockout(accounts []string) string {
	if len(accounts) == 0 {
		return never
	}
	is := func(resource string, operations ...v1alpha1.Operation) string {
		return clause.All(clause.ResourceName(resource), clause.Operation(operations...)).CEL()
	}
	changesSpec := `(object == null || oldObject == null || object.?spec.orValue({}) != oldObject.?spec.orValue({}))`
	return allOf(clause.APIGroup(v1alpha1.GroupName).CEL(), celUser+" in "+clause.List(accounts), anyOf(
		allOf(is("ratelimitgrants", v1alpha1.OperationCreate, v1alpha1.OperationUpdate), changesSpec),
		is("ratelimitlockouts", v1alpha1.OperationUpdate, v1alpha1.OperationDelete),
		allOf(is("clusterratelimitpolicies", v1alpha1.OperationUpdate, v1alpha1.OperationDelete), hasObject, `oldObject.?spec.?lockout.hasValue()`, changesSpec),
	))
}

// lockoutRules take in no subresource, and so no eviction.
func lockoutRules() []admissionv1.RuleWithOperations {
	return append(endingRules(), ruleFor(target{policy.Wildcard, policy.Wildcard}, sets.New(admissionv1.Delete), admissionv1.AllScopes))
}

// endingRules take in the writes that can end a lockout.
func endingRules() []admissionv1.RuleWithOperations {
	rule := ruleFor(target{group: v1alpha1.GroupName}, sets.New(admissionv1.Create, admissionv1.Update, admissionv1.Delete), admissionv1.ClusterScope)
	rule.Resources = []string{"clusterratelimitpolicies", "ratelimitgrants", "ratelimitlockouts"}
	return []admissionv1.RuleWithOperations{rule}
}

const never = "false"

func allOf(tests ...string) string {
	if slices.Contains(tests, never) {
		return never
	}
	return "(" + strings.Join(tests, " && ") + ")"
}

func anyOf(tests ...string) string {
	if tests = slices.DeleteFunc(tests, func(test string) bool { return test == never }); len(tests) == 0 {
		return never
	}
	return "(" + strings.Join(tests, " || ") + ")"
}
