// Package registration works out what the API server must be told so that it
// sends Sluice the writes that the policies need. It does no I/O and keeps no state, so
// it needs no lock.
package registration

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/exemption"
	"sluice.dev/sluice/internal/live"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/policy/clause"
	"sluice.dev/sluice/internal/policy/diagnosis"
	"sluice.dev/sluice/internal/registration/webhookpath"
)

// The chart's entries in the ValidatingWebhookConfiguration.
const (
	LimitWebhook    = "limit.sluice.dev"
	ProbeWebhook    = "probe.sluice.dev"
	QuestionWebhook = "question.sluice.dev"
)

// ProtectedWebhook is the entry for protected writes. Sluice adds it while a policy
// or the storage guard can limit one of them. It always fails open, and soon.
const ProtectedWebhook = "protected.sluice.dev"

// ProbeLabels returns the labels by which the probe's entry knows a probe.
func ProbeLabels() labels.Set { return labels.Set{"sluice.dev/probe": "true"} }

// A Selection says which writes the API server sends to a webhook.
type Selection struct {
	Rules      []admissionv1.RuleWithOperations
	Conditions []admissionv1.MatchCondition
	// Protected is for ProtectedWebhook, and nil if no policy needs that. No write is in both.
	Protected *Selection
	// Lockouts is the condition of LockoutWebhook, or "" for no such entry.
	Lockouts string
}

// Select returns a selection that has every write that a policy or the storage guard
// can limit, and no exempt one that none can. The rules are the union of the policies' resources. The
// condition narrows that by resource, namespace and subject together.
func Select(snapshot *policy.Snapshot, exemptions *exemption.Table, failsClosed bool) Selection {
	policies := filter(snapshot.Policies(), func(p *policy.Policy) bool { return p.Err == nil && p.Guard == nil })
	if len(policies) == 0 && snapshot.Guard() == nil {
		return Selection{}
	}
	mayMatchPolicy, exempt := mayMatch(policies), exemptions.Clause()
	rules := cover(policies).rules()
	protectedRules, protected := selectProtected(policies, exemptions)
	if snapshot.Guard() != nil {
		rules, protectedRules = append(rules, storingRule()), append(protectedRules, storingRule())
		protected = clause.Any(protected, clause.All(exempt, exemptions.GuardedClause()))
		// A write that only the guard needs must not fail closed.
		if failsClosed {
			protected = clause.Any(protected, clause.Not(clause.Any(mayMatchPolicy, exempt)))
		} else {
			mayMatchPolicy = clause.Always
		}
	}

	// Each is a single expression, because the API server pays to set up each one on every write.
	selection := Selection{Rules: rules, Conditions: mayBeLimitedConditions(clause.All(mayMatchPolicy, clause.Not(exempt)))}
	if len(protectedRules) > 0 {
		selection.Protected = &Selection{Rules: protectedRules, Conditions: mayBeLimitedConditions(protected)}
	}
	return selection
}

// FailsClosed reports whether a configuration has a limiting entry that does.
func FailsClosed(config *admissionv1.ValidatingWebhookConfiguration) bool {
	hook := Entry(config, LimitWebhook)
	return hook != nil && ptr.Deref(hook.FailurePolicy, admissionv1.Fail) == admissionv1.Fail
}

// A Registration is the part of the webhook configuration that Sluice keeps.
// The rest belongs to Helm.
type Registration struct {
	Selection
	Token, QuestionToken webhookpath.Token

	// Namespace is Sluice's own, where the probe writes.
	Namespace string

	// CABundle is nil to leave the configuration's as it is.
	CABundle []byte
}

// DigestIn is Digest, but also changes with the address that a configuration gives
// to the limiting entry. The probe's path holds it.
func (r *Registration) DigestIn(config *admissionv1.ValidatingWebhookConfiguration) string {
	sum := sha256.Sum256([]byte(r.Digest() + targetOf(Entry(config, LimitWebhook))))
	return hex.EncodeToString(sum[:8])
}

// Digest changes with all that decides which writes reach Sluice, and at which path.
func (r *Registration) Digest() string {
	hash := sha256.New()
	for s := &r.Selection; s != nil; s = s.Protected {
		_, _ = fmt.Fprintln(hash, r.Token, s.Conditions)
		for i := range s.Rules {
			_, _ = fmt.Fprintln(hash, s.Rules[i].String())
		}
	}
	return hex.EncodeToString(hash.Sum(nil)[:8])
}

// ApplyTo changes a configuration that has all of the chart's entries.
func (r *Registration) ApplyTo(config *admissionv1.ValidatingWebhookConfiguration) {
	r.set(Entry(config, LimitWebhook), r.Token.LimitPath(), r.Selection)
	r.applyOwnEntries(config)
	probe := Entry(config, ProbeWebhook)
	r.set(probe, r.Token.ProbePath(r.DigestIn(config)), Selection{
		Rules:      []admissionv1.RuleWithOperations{ruleFor(target{"", "events"}, sets.New(admissionv1.Create), admissionv1.NamespacedScope)},
		Conditions: probeConditions(r.Namespace),
	})

	selectLabels(probe, ProbeLabels())

	question, create := Entry(config, QuestionWebhook), sets.New(admissionv1.Create)
	r.set(question, r.QuestionToken.QuestionPath(), Selection{
		Rules: []admissionv1.RuleWithOperations{
			ruleFor(target{"", "configmaps"}, create, admissionv1.NamespacedScope),
			ruleFor(target{v1alpha1.GroupName, "ratelimitgrants"}, create, admissionv1.ClusterScope),
			ruleFor(target{"", "pods/eviction"}, create, admissionv1.NamespacedScope),
		},
		Conditions: []admissionv1.MatchCondition{condition("is-dry-run", "request.?dryRun.orValue(false)")},
	})
	selectLabels(question, labels.Set{live.Key: "true"})
}

// selectLabels spares all other objects the cost of an entry's condition. The chart
// cannot set the selector: Helm 4 fails on a field that another manager has added to.
func selectLabels(hook *admissionv1.ValidatingWebhook, set labels.Set) {
	selector := ptr.Deref(hook.ObjectSelector, metav1.LabelSelector{})
	selector.MatchLabels = labels.Merge(selector.MatchLabels, set)
	hook.ObjectSelector = &selector
}

// applyOwnEntries adds, keeps or removes the entries that the chart does not have. They have
// the limiting entry's address, so the probe proves them too.
func (r *Registration) applyOwnEntries(config *admissionv1.ValidatingWebhookConfiguration) {
	if hook := ownEntry(config, ProtectedWebhook, r.Protected != nil); hook != nil {
		hook.FailurePolicy, hook.TimeoutSeconds = new(admissionv1.Ignore), new(int32(1))
		r.set(hook, r.Token.LimitPath(), *r.Protected)
	}
	if hook := ownEntry(config, LockoutWebhook, r.Lockouts != ""); hook != nil {
		hook.FailurePolicy, hook.TimeoutSeconds = new(admissionv1.Fail), Entry(config, LimitWebhook).TimeoutSeconds
		r.set(hook, r.Token.LockoutPath(), Selection{Rules: lockoutRules(), Conditions: []admissionv1.MatchCondition{condition("is-locked-out", r.Lockouts)}})
	}
}

// ownEntry returns the entry if it is wanted, and otherwise removes it.
func ownEntry(config *admissionv1.ValidatingWebhookConfiguration, name string, wanted bool) *admissionv1.ValidatingWebhook {
	isNamed := func(hook admissionv1.ValidatingWebhook) bool { return hook.Name == name }
	if !wanted {
		config.Webhooks = slices.DeleteFunc(config.Webhooks, isNamed)
		return nil
	}
	i := slices.IndexFunc(config.Webhooks, isNamed)
	if i < 0 {
		i, config.Webhooks = len(config.Webhooks), append(config.Webhooks, admissionv1.ValidatingWebhook{Name: name})
	}
	limit, hook := Entry(config, LimitWebhook), &config.Webhooks[i]
	hook.ClientConfig, hook.AdmissionReviewVersions, hook.SideEffects = *limit.ClientConfig.DeepCopy(), limit.AdmissionReviewVersions, limit.SideEffects
	return hook
}

func (r *Registration) set(hook *admissionv1.ValidatingWebhook, path string, selection Selection) {
	hook.ClientConfig.Service.Path = &path
	hook.Rules = selection.Rules
	if r.CABundle != nil {
		hook.ClientConfig.CABundle = r.CABundle
	}

	// Removing or moving another manager's conditions would start a write loop.
	ours := slices.DeleteFunc(slices.Clone(hook.MatchConditions), isForeign)
	if !equality.Semantic.DeepEqual(ours, selection.Conditions) {
		hook.MatchConditions = append(slices.DeleteFunc(hook.MatchConditions, isOurs), selection.Conditions...)
	}
}

// A Fingerprint is what a configuration sends to Sluice. Every replica changes the
// probe's path along with the selection, and nobody else does.
type Fingerprint struct {
	Selection, ProbePath string
}

// FingerprintOf takes a configuration that has all of the chart's entries.
func FingerprintOf(config *admissionv1.ValidatingWebhookConfiguration) Fingerprint {
	found := Registration{Selection: selectionIn(Entry(config, LimitWebhook))}
	if protected := Entry(config, ProtectedWebhook); protected != nil {
		found.Protected = new(selectionIn(protected))
	}
	return Fingerprint{Selection: found.Digest() + PathOf(config, LimitWebhook), ProbePath: PathOf(config, ProbeWebhook)}
}

// PathOf returns the path of the named webhook, or "" if there is none.
func PathOf(config *admissionv1.ValidatingWebhookConfiguration, name string) string {
	if hook := Entry(config, name); hook != nil {
		return ptr.Deref(hook.ClientConfig.Service.Path, "")
	}
	return ""
}

func selectionIn(hook *admissionv1.ValidatingWebhook) Selection {
	return Selection{Rules: hook.Rules, Conditions: slices.DeleteFunc(slices.Clone(hook.MatchConditions), isForeign)}
}

// Entry returns the named webhook if it points at a Service, or nil.
func Entry(config *admissionv1.ValidatingWebhookConfiguration, name string) *admissionv1.ValidatingWebhook {
	for i := range config.Webhooks {
		if hook := &config.Webhooks[i]; hook.Name == name && hook.ClientConfig.Service != nil {
			return hook
		}
	}
	return nil
}

// Filters returns what other managers have added to the limiting webhook of a
// configuration that has it.
func Filters(config *admissionv1.ValidatingWebhookConfiguration) *diagnosis.Filters {
	hook := Entry(config, LimitWebhook)
	return &diagnosis.Filters{
		Webhook:           fmt.Sprintf("%s in ValidatingWebhookConfiguration %s", LimitWebhook, config.Name),
		NamespaceSelector: hook.NamespaceSelector,
		ObjectSelector:    hook.ObjectSelector,
		HasConditions:     slices.ContainsFunc(hook.MatchConditions, isForeign),
	}
}
