package policy

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/json"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/limiter"
)

const defaultSlots = 10

// Compile compiles the JSON of a spec that has the defaults of its CRD.
//
// The cluster's CRD may be newer than this binary. Ignoring what is new would
// enforce the policy with another meaning, so a field or a value that is not
// known here makes the policy invalid: see Policy.Err.
func Compile(meta *metav1.ObjectMeta, spec []byte) *Policy {
	p := &Policy{Namespace: meta.Namespace, Name: meta.Name, UID: meta.UID, Generation: meta.Generation, source: spec}
	c, s, path := &compiler{policy: p}, &p.Spec, field.NewPath("spec")
	decode(c, path, spec, s)
	p.IsFreeze = p.Namespace == "" && s.Limit == 0 && meta.Labels[v1alpha1.FreezeLabel] == "true"

	oneOf(c, path.Child("mode"), s.Mode, v1alpha1.ModeEnforce, v1alpha1.ModeWarn, v1alpha1.ModeAudit)
	p.Mode, p.scale = s.Mode, c.unit(path.Child("unit"))
	p.limit, p.OlderThan = c.limit(path), c.olderThan(path.Child("olderThan"))
	p.overrides = c.overrides(path.Child("overrides"))
	p.per = c.dimensions(path.Child("per"))
	p.BucketGroup = bucketGroup(p)
	if s.MaxRetryAfter != "" {
		p.MaxRetryAfter = new(c.duration(path.Child("maxRetryAfter"), s.MaxRetryAfter))
	}

	p.Lockout = c.lockout(path.Child("lockout"))
	p.StorageAbove = c.storageAbove(path.Child("enforceWhen", "storageAbove"))
	p.Message = display.Lines(strings.Join(strings.Fields(s.Message), " "))
	c.checkScope(path)

	rules := s.ResourceRules
	if len(rules) == 0 {
		rules = []v1alpha1.ResourceRule{{Resources: []string{Wildcard}}}
	}
	operation := v1alpha1.OperationCreate
	if p.InLosses() {
		operation = v1alpha1.OperationDelete
	}
	p.Rules = c.rules(path.Child("resourceRules"), rules, operation)
	p.ExcludedRules = c.rules(path.Child("excludeResourceRules"), s.ExcludeResourceRules, v1alpha1.OperationAll)
	p.Subjects = c.subjects(path.Child("subjects"), s.Subjects)
	p.ExcludedSubjects = c.subjects(path.Child("excludeSubjects"), s.ExcludeSubjects)
	p.namespaceSelector = c.selector(path.Child("namespaceSelector"), s.NamespaceSelector)
	p.objectSelector = c.selector(path.Child("objectSelector"), s.ObjectSelector)
	p.conditions = c.conditions(path.Child("matchConditions"))
	p.Predicates = predicatesOf(p)
	return p
}

// A compiler fills in one policy, and keeps the first error in it. It carries on
// after an error, so that an invalid policy keeps its BucketGroup, and its counts.
type compiler struct {
	policy *Policy
}

func (c *compiler) fail(err error) {
	if c.policy.Err == nil {
		c.policy.Err = err
	}
}

func decode[Spec any](c *compiler, path *field.Path, spec []byte, into *Spec) {
	unknown, err := json.UnmarshalStrict(spec, into, json.DisallowUnknownFields)
	if err != nil {
		c.fail(fmt.Errorf("%s: %w", path, err))
	} else if len(unknown) > 0 {
		c.fail(fmt.Errorf("%s: %w", path, unknown[0]))
	}
}

// oneOf fails the policy unless a value is one that this binary knows.
func oneOf[V ~string](c *compiler, path *field.Path, value V, known ...V) {
	if !slices.Contains(known, value) {
		c.fail(field.NotSupported(path, string(value), known))
	}
}

// lookUp is oneOf for values that have a compiled form, which it returns.
func lookUp[V ~string, Compiled any](c *compiler, path *field.Path, value V, known map[V]Compiled) Compiled {
	compiled, ok := known[value]
	if !ok {
		oneOf(c, path, value, slices.Sorted(maps.Keys(known))...)
	}
	return compiled
}

func (c *compiler) duration(path *field.Path, text string) time.Duration {
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 || d%time.Second != 0 {
		c.fail(field.Invalid(path, text, "write whole hours, minutes and seconds, such as 90s or 1h30m"))
	}
	return d
}

func (c *compiler) limit(path *field.Path) limiter.Limit {
	s := &c.policy.Spec
	limit := limiter.Limit{
		Requests: int(s.Limit) * c.policy.scale, Burst: int(ptr.Deref(s.Burst, 0)) * c.policy.scale, Period: c.duration(path.Child("period"), s.Period),
		Algorithm: lookUp(c, path.Child("algorithm"), s.Algorithm, map[v1alpha1.Algorithm]limiter.Algorithm{
			v1alpha1.TokenBucket:   limiter.TokenBucket,
			v1alpha1.LeakyBucket:   limiter.LeakyBucket,
			v1alpha1.FixedWindow:   limiter.FixedWindow,
			v1alpha1.SlidingWindow: limiter.SlidingWindow,
		}),
	}
	if limit.Algorithm == limiter.SlidingWindow {
		limit.Slots = int(ptr.Deref(s.Slots, defaultSlots))
	}
	c.checkBounds(path, limit)
	return limit
}

func (c *compiler) overrides(path *field.Path) (compiled []override) {
	for i, o := range c.policy.Spec.Overrides {
		limit := c.policy.limitOf(o.Limit, o.Burst)
		c.checkBounds(path.Index(i), limit)
		compiled = append(compiled, override{
			name:              o.Name,
			subjects:          c.subjects(path.Index(i).Child("subjects"), o.Subjects),
			namespaceSelector: c.selector(path.Index(i).Child("namespaceSelector"), o.NamespaceSelector),
			limit:             limit,
		})
	}
	return compiled
}

// limitOf returns the policy's limit with other numbers, which are in its unit.
func (p *Policy) limitOf(requests int32, burst *int32) limiter.Limit {
	limit := p.limit
	limit.Requests, limit.Burst = int(requests)*p.scale, int(ptr.Deref(burst, 0))*p.scale
	return limit
}

func (c *compiler) lockout(path *field.Path) time.Duration {
	switch text := c.policy.Spec.Lockout; text {
	case "":
		return 0
	case v1alpha1.LockoutUntilReset:
		return limiter.Never
	default:
		return c.duration(path, text)
	}
}

// checkScope repeats the rules of the CRDs that keep a tenant from reading Secrets,
// and a policy from stopping the cluster. They are too important to rest on a CRD alone.
func (c *compiler) checkScope(path *field.Path) {
	s := &c.policy.Spec
	if c.policy.Namespace != "" && (len(s.MatchConditions) > 0 || s.IncludeProtected || s.Lockout != "" || c.policy.InLosses()) {
		c.fail(field.Forbidden(path, "only a ClusterRateLimitPolicy can have matchConditions, includeProtected or lockout, or count Losses"))
	}
	if c.policy.InLosses() {
		return // it charges only the few deletes that destroy something
	}
	isWide := func(r v1alpha1.ResourceRule) bool {
		return slices.ContainsFunc(r.Resources, func(name string) bool { return strings.HasPrefix(name, Wildcard) })
	}
	isMany := func(s v1alpha1.Subject) bool {
		return s.Kind != v1alpha1.SubjectServiceAccount || strings.Contains(s.Namespace+s.Name, Wildcard)
	}
	if s.IncludeProtected && (len(s.ResourceRules) == 0 || slices.ContainsFunc(s.ResourceRules, isWide)) && (len(s.Subjects) == 0 || slices.ContainsFunc(s.Subjects, isMany)) {
		c.fail(field.Forbidden(path.Child("includeProtected"), "every rule must name its resources, or every subject must be one named ServiceAccount"))
	}
}

// checkBounds makes sure that no store will refuse a limit, which would fail
// the decision for every policy that matches the same write.
func (c *compiler) checkBounds(path *field.Path, limit limiter.Limit) {
	if err := limiter.Validate([]limiter.Check{{Group: c.policy.Key(), Limit: limit}}, 1); err != nil {
		c.fail(fmt.Errorf("%s: %w", path, err))
	}
}

func bucketGroup(p *Policy) string {
	group := fmt.Appendf(nil, "%s/%s/%d/%d", cmp.Or(string(p.UID), p.Key()), p.Spec.Algorithm, p.limit.Period/time.Second, p.limit.Slots)
	for _, dimension := range slices.Sorted(slices.Values(p.Spec.Per)) {
		group = fmt.Append(group, "/", dimension)
	}
	if p.InBytes() || p.InLosses() {
		group = fmt.Append(group, "/", p.Spec.Unit)
	}
	return string(group)
}
