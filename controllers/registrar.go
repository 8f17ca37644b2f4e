package controllers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"sluice.dev/sluice/internal/apiservers"
	"sluice.dev/sluice/internal/exemption"
	"sluice.dev/sluice/internal/health"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/registration"
	"sluice.dev/sluice/internal/registration/webhookpath"
)

// errUnsettled means that another party is midway through a change.
var errUnsettled = errors.New("the registration is changing")

// The registrar keeps the registration, and checks that it is in effect.
type registrar struct {
	*Options
	send      func(ctx context.Context, server apiservers.Server, namespace, name string) reply
	published func()

	latest  cachedRules // for the newest policies
	inPlace cachedRules // the last that the configuration was seen to have

	// These are offered while the configuration has no tokens.
	proposed, proposedForQuestions webhookpath.Token

	fingerprint  registration.Fingerprint
	changedAt    time.Time
	failingSince time.Time
	staleSince   map[string]time.Time // by the address of each API server whose last answer was stale
	outcome      health.Probe         // the last that was published
}

// cachedRules holds the webhook rules with the snapshot that produced them, so that
// they are rebuilt only when it changes.
type cachedRules struct {
	registration.Selection
	ruleInputs
}

type ruleInputs struct {
	policies    *policy.Snapshot
	exemptions  *exemption.Table
	failsClosed bool
	lockouts    string
}

func (r *registrar) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	c := r.State.compiled.Load()
	if c == nil || r.Draining() {
		return reconcile.Result{}, nil
	}

	probe, err := r.register(ctx, c)
	if errors.Is(err, errUnsettled) || apierrors.IsConflict(err) || ctx.Err() != nil {
		return reconcile.Result{RequeueAfter: conflictInterval}, nil //nolint:nilerr // no fault, so no back-off
	} else if err != nil {
		probe = &health.Probe{Failure: health.ConfigurationUnwritable, Detail: fmt.Sprintf("%.1000s", err)}
	}

	if probe.Failure == "" {
		r.failingSince = time.Time{}
		r.publish(ctx, probe)
		if r.inPlace.ruleInputs != r.latest.ruleInputs {
			return reconcile.Result{RequeueAfter: max(retryInterval, r.untilRewrite())}, nil
		}
		return reconcile.Result{RequeueAfter: r.Intervals.Probe}, nil
	}
	if r.failingSince = cmp.Or(r.failingSince, r.Clock.Now()); r.Clock.Since(r.failingSince) < r.Intervals.Patience {
		return reconcile.Result{RequeueAfter: retryInterval}, nil
	}
	r.publish(ctx, probe)
	return reconcile.Result{RequeueAfter: r.Intervals.Probe / 2}, nil
}

// register returns a probe with no failure once the API servers are seen to send what r.inPlace says.
func (r *registrar) register(ctx context.Context, c *compiled) (*health.Probe, error) {
	var config admissionv1.ValidatingWebhookConfiguration
	if err := r.Client.Get(ctx, client.ObjectKey{Name: r.Configuration}, &config); client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	if in := (ruleInputs{c.policies, c.exemptions, registration.FailsClosed(&config), c.lockoutCondition}); in != r.latest.ruleInputs {
		r.latest = cachedRules{registration.Select(in.policies, in.exemptions, in.failsClosed), in}
		r.latest.Lockouts = in.lockouts
	}
	wanted, hadToken := r.openPaths(&config)
	if !hadToken {
		r.reportUnregistered()
	}
	if slices.ContainsFunc([]string{registration.LimitWebhook, registration.ProbeWebhook, registration.QuestionWebhook},
		func(name string) bool { return registration.Entry(&config, name) == nil }) {
		r.keepCerts(ctx, nil)
		r.State.pathsKnown.Store(true)
		return &health.Probe{Failure: health.ConfigurationMissing}, nil
	}

	wanted.CABundle = r.keepCerts(ctx, registration.Entry(&config, registration.LimitWebhook).ClientConfig.CABundle)
	err := r.apply(ctx, &config, wanted)
	// If the configuration cannot be changed, as with etcd at its quota, this replica
	// can still answer the calls that it has now.
	if err == nil || hadToken && !errors.Is(err, errUnsettled) && !apierrors.IsConflict(err) {
		r.State.pathsKnown.Store(true)
	}
	if err == nil && wanted.CABundle != nil {
		err = r.Certs.Published(wanted.CABundle)
	}
	if err != nil {
		return nil, err
	}

	wanted.ApplyTo(&config)
	if discrepancy := registration.Discrepancy(&config); discrepancy != "" {
		return &health.Probe{Failure: health.EntriesDiffer, Detail: discrepancy}, nil
	}
	probe, err := r.probe(ctx, wanted.DigestIn(&config))
	if err == nil && probe.Failure == "" {
		filters := registration.Filters(&config)
		r.State.registered.Store(&registered{policies: r.inPlace.policies, filters: filters})
		r.Replicas.Set(health.Fault{Cause: health.WritesFiltered}, filters.Any())
		r.Replicas.Set(health.Fault{Cause: health.Unregistered}, false)
	}
	return probe, err
}

// openPaths opens the paths of the configuration's tokens, or of new ones where it has
// none. It returns the registration to apply, and whether the limiting entry had a token.
func (r *registrar) openPaths(config *admissionv1.ValidatingWebhookConfiguration) (*registration.Registration, bool) {
	orProposed := func(token webhookpath.Token, proposed *webhookpath.Token) webhookpath.Token {
		if token != "" {
			*proposed = ""
			return token
		}
		*proposed = cmp.Or(*proposed, webhookpath.NewToken())
		return *proposed
	}
	found := webhookpath.TokenIn(registration.PathOf(config, registration.LimitWebhook))
	wanted := &registration.Registration{
		Selection: r.latest.Selection, Namespace: r.Namespace, Token: orProposed(found, &r.proposed),
		QuestionToken: orProposed(webhookpath.QuestionTokenIn(registration.PathOf(config, registration.QuestionWebhook)), &r.proposedForQuestions),
	}
	r.Router.Open(wanted.Token)
	r.Router.OpenQuestions(wanted.QuestionToken)
	r.Replicas.Update(func(own *health.Record) { own.Token.Set(wanted.Token.Digest(), r.Clock.Now()) })
	return wanted, found != ""
}

// reportUnregistered is for a configuration that has lost what Sluice put in it. The API
// servers then make no calls, so they count none that failed.
func (r *registrar) reportUnregistered() {
	wasInForce := r.Replicas.Restarted
	if r.State.registered.Load() != nil {
		wasInForce = len(r.inPlace.Rules) > 0
	}
	if wasInForce && len(r.latest.Rules) > 0 {
		r.Replicas.Set(health.Fault{Cause: health.Unregistered}, true)
	}
}

// keepCerts returns the wanted caBundle, or nil to leave it alone. Trouble with
// the Secret must not keep a new policy from taking effect.
func (r *registrar) keepCerts(ctx context.Context, published []byte) []byte {
	if r.Certs == nil {
		return nil
	}
	bundle, err := r.Certs.Bundle(ctx, published)
	if err != nil && ctx.Err() == nil {
		log.FromContext(ctx).Error(err, "Cannot check the CA")
	}
	return bundle
}

// apply patches the configuration if it differs from what is wanted. A patch cannot
// create the object, so Sluice never undoes the emergency stop, which is to delete it.
//
// A change by anybody delays the next patch, so two replicas that disagree cannot undo
// each other's work at full speed. Meanwhile apply falls back to what is in place. Those
// policies can then become Ready, however often somebody edits another.
func (r *registrar) apply(ctx context.Context, config *admissionv1.ValidatingWebhookConfiguration, wanted *registration.Registration) error {
	if found := registration.FingerprintOf(config); found != r.fingerprint {
		if r.fingerprint.Selection != "" {
			r.changedAt = r.Clock.Now()
			if found.ProbePath == r.fingerprint.ProbePath {
				r.reportUnregistered()
			}
		}
		r.fingerprint = found
	}

	changed := config.DeepCopy()
	wanted.ApplyTo(changed)
	switch {
	case equality.Semantic.DeepEqual(config, changed):
	case r.untilRewrite() > 0:
		wanted.Selection = r.inPlace.Selection
		wanted.ApplyTo(changed)
		if r.inPlace.policies == nil || !equality.Semantic.DeepEqual(config, changed) {
			return errUnsettled
		}
		return nil
	default:
		if err := r.Client.Patch(ctx, changed, client.MergeFromWithOptions(config, client.MergeFromWithOptimisticLock{})); err != nil {
			return err
		}
		patched := registration.FingerprintOf(changed)
		// If nothing has changed here, then somebody had undone what was in place.
		if r.inPlace.ruleInputs == r.latest.ruleInputs && patched.Selection != r.fingerprint.Selection && !r.Replicas.View().InRollout() {
			r.reportUnregistered()
		}
		r.fingerprint, r.changedAt = patched, r.Clock.Now()
	}
	r.inPlace = r.latest
	return nil
}

func (r *registrar) untilRewrite() time.Duration {
	return r.changedAt.Add(r.Intervals.Rewrite).Sub(r.Clock.Now())
}

func (r *registrar) publish(ctx context.Context, probe *health.Probe) {
	switch {
	case probe.Failure != "" && probe.Failure == r.outcome.Failure && probe.Server == r.outcome.Server:
		// The API server's words vary from call to call during one outage, which is no news.
		probe.Detail = r.outcome.Detail
	case probe.Failure != "":
		finding := r.Replicas.DescribeProbe(probe)
		log.FromContext(ctx).Error(errors.New(finding.Message), "Cannot confirm that the API server calls the webhook", "reason", finding.Reason)
	case r.outcome.Coverage.Seen == 0:
		log.FromContext(ctx).Info("The API server is calling the webhook")
	}
	r.outcome = *probe
	r.Replicas.Update(func(own *health.Record) { own.Probe = probe })
	r.published()
}
