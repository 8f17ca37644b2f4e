package controllers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/apiservers"
	"sluice.dev/sluice/internal/certs"
	"sluice.dev/sluice/internal/exemption"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/registration"
	"sluice.dev/sluice/internal/registration/webhookpath"
	"sluice.dev/sluice/internal/server/faults"
)

const (
	probeInterval = 5 * time.Second

	// A change takes a moment to reach the API server's admission and the other
	// replicas. Until patience runs out, a failed probe is retried and not reported.
	patience      = 3 * time.Second
	retryInterval = 50 * time.Millisecond

	// loadTimeout is far longer than a sound API server takes to load a change.
	loadTimeout = 10 * time.Second
	// conflictInterval is the wait after another party has changed an object first.
	conflictInterval = 200 * time.Millisecond

	// rewriteInterval is the least time between two changes of the registration,
	// whoever made the first. Every API server compiles each one, and a tenant can
	// edit policies in a loop. It also keeps two replicas that disagree, as in an
	// upgrade, from undoing each other's work at full speed.
	rewriteInterval = time.Second
)

// errUnsettled means that another party is midway through a change.
var errUnsettled = errors.New("the registration is changing")

// The registrar keeps the registration, and checks that it is in effect.
type registrar struct {
	client                   client.Client
	state                    *State
	namespace, configuration string
	exemptions               func() *exemption.Table
	paths                    *webhookpath.Table
	certs                    *certs.Keeper // nil if another party keeps the caBundle
	roster                   func(context.Context) *apiservers.Roster
	send                     func(ctx context.Context, server apiservers.Server, namespace, name string) reply
	lacks                    *faults.Lacks
	answered                 func(webhookpath.Echo)
	draining                 func() bool
	clock                    clock.PassiveClock
	published                func()

	latest               selected          // for the newest policies
	inPlace              selected          // the last that the configuration was seen to have
	fingerprint          string            // of the configuration
	proposed             webhookpath.Token // while the configuration has no token
	proposedForQuestions webhookpath.Token
	changedAt            time.Time
	failingSince         time.Time
}

// A selected is a selection, and what it was made from.
type selected struct {
	registration.Selection
	policies   *policy.Snapshot
	exemptions *exemption.Table
}

func (r *registrar) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	policies := r.state.Policies()
	if policies == nil || r.draining() {
		return reconcile.Result{}, nil
	}

	if exemptions := r.exemptions(); r.latest.policies != policies || r.latest.exemptions != exemptions {
		r.latest = selected{registration.Select(policies, exemptions), policies, exemptions}
	}

	registered, err := r.register(ctx)
	if err == nil {
		r.failingSince = time.Time{}
		r.publish(ctx, registered)
		if r.inPlace.policies != policies || r.inPlace.exemptions != r.latest.exemptions {
			return reconcile.Result{RequeueAfter: max(retryInterval, r.untilRewrite())}, nil
		}
		return reconcile.Result{RequeueAfter: probeInterval}, nil
	}
	if errors.Is(err, errUnsettled) || apierrors.IsConflict(err) || ctx.Err() != nil {
		return reconcile.Result{RequeueAfter: conflictInterval}, nil //nolint:nilerr // no fault, so no back-off
	}

	if r.failingSince.IsZero() {
		r.failingSince = r.clock.Now()
	}
	failure, known := errors.AsType[*problem](err)
	if !known {
		failure = unreachable(fmt.Sprintf(
			"Sluice cannot keep its webhook registered: %s. Check its RBAC, or run helm upgrade to restore it.", err))
	}
	if r.clock.Since(r.failingSince) < patience {
		return reconcile.Result{RequeueAfter: retryInterval}, nil
	}
	r.publish(ctx, &outcome{policies: policies, problem: failure})
	return reconcile.Result{RequeueAfter: probeInterval / 2}, nil
}

// register succeeds once the API server is seen to send what r.inPlace says.
func (r *registrar) register(ctx context.Context) (*outcome, error) {
	var config admissionv1.ValidatingWebhookConfiguration
	if err := r.client.Get(ctx, client.ObjectKey{Name: r.configuration}, &config); client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	limit := registration.Entry(&config, registration.LimitWebhook)
	if limit == nil || registration.Entry(&config, registration.ProbeWebhook) == nil {
		r.keepCerts(ctx, nil)
		r.state.pathsKnown.Store(true)
		return nil, &problem{Reason: v1alpha1.ReasonWebhookMissing, Message: fmt.Sprintf(
			"ValidatingWebhookConfiguration %s is gone, or lacks the webhooks %s and %s. "+
				"Run helm upgrade, or apply the manifests again, to restore it.", r.configuration, registration.LimitWebhook, registration.ProbeWebhook)}
	}

	token, ok := webhookpath.TokenIn(ptr.Deref(limit.ClientConfig.Service.Path, ""))
	if ok {
		r.proposed = ""
	} else {
		r.proposed = cmp.Or(r.proposed, webhookpath.NewToken())
		token = r.proposed
	}
	r.paths.Open(token)
	wanted := &registration.Registration{
		Selection:     r.latest.Selection,
		Token:         token,
		QuestionToken: r.questionToken(&config),
		Namespace:     r.namespace,
		CABundle:      r.keepCerts(ctx, limit.ClientConfig.CABundle),
	}
	err := r.apply(ctx, &config, wanted)
	// If the configuration cannot be changed, as with etcd at its quota, this replica
	// can still answer the calls that it has now.
	if err == nil || ok && !errors.Is(err, errUnsettled) && !apierrors.IsConflict(err) {
		r.state.pathsKnown.Store(true)
	}
	if err != nil {
		return nil, err
	}
	if wanted.CABundle != nil {
		if err := r.certs.Published(wanted.CABundle); err != nil {
			return nil, err
		}
	}
	wanted.ApplyTo(&config)
	if discrepancy := registration.Discrepancy(&config); discrepancy != "" {
		return nil, unreachable(fmt.Sprintf(
			"The entries of ValidatingWebhookConfiguration %s differ: %s. Run helm upgrade, or apply the manifests again.", r.configuration, discrepancy))
	}
	caveat, err := r.probe(ctx, wanted.DigestIn(&config))
	return &outcome{policies: r.inPlace.policies, exemptions: r.inPlace.exemptions, filters: registration.Filters(&config), caveat: caveat}, err
}

// questionToken opens the path of questions, with the configuration's token or else a new one.
func (r *registrar) questionToken(config *admissionv1.ValidatingWebhookConfiguration) webhookpath.Token {
	hook := registration.Entry(config, registration.QuestionWebhook)
	if hook == nil {
		r.lacks.Lack(faults.FeatureQuestions, "The webhook configuration has no entry "+registration.QuestionWebhook+
			", so sluice top and explain get no live figures. "+faults.Remedy)
		return ""
	}
	r.lacks.Have(faults.FeatureQuestions)
	token, ok := webhookpath.QuestionTokenIn(ptr.Deref(hook.ClientConfig.Service.Path, ""))
	if ok {
		r.proposedForQuestions = ""
	} else {
		r.proposedForQuestions = cmp.Or(r.proposedForQuestions, webhookpath.NewToken())
		token = r.proposedForQuestions
	}
	r.paths.OpenQuestions(token)
	return token
}

// keepCerts returns the wanted caBundle, or nil to leave it alone. Trouble with
// the Secret must not keep a new policy from taking effect.
func (r *registrar) keepCerts(ctx context.Context, published []byte) []byte {
	if r.certs == nil {
		return nil
	}
	bundle, err := r.certs.Bundle(ctx, published)
	if err != nil && ctx.Err() == nil {
		log.FromContext(ctx).Error(err, "Cannot check the CA")
	}
	return bundle
}

// apply patches the configuration if it differs from what is wanted. A patch cannot
// create the object, so Sluice never undoes the emergency stop, which is to delete it.
//
// If it is too soon for a patch, apply falls back to what is in place. Those
// policies can then become Ready, however often somebody edits another.
func (r *registrar) apply(ctx context.Context, config *admissionv1.ValidatingWebhookConfiguration, wanted *registration.Registration) error {
	r.notice(config)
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
		if err := r.client.Patch(ctx, changed, client.MergeFromWithOptions(config, client.MergeFromWithOptimisticLock{})); err != nil {
			return err
		}
		r.fingerprint, r.changedAt = registration.Fingerprint(changed), r.clock.Now()
	}
	r.inPlace = r.latest
	return nil
}

// notice notes the time if the registration has changed since it was last seen.
func (r *registrar) notice(config *admissionv1.ValidatingWebhookConfiguration) {
	fingerprint := registration.Fingerprint(config)
	if r.fingerprint != "" && r.fingerprint != fingerprint {
		r.changedAt = r.clock.Now()
	}
	r.fingerprint = fingerprint
}

func (r *registrar) untilRewrite() time.Duration {
	return r.changedAt.Add(rewriteInterval).Sub(r.clock.Now())
}

func (r *registrar) publish(ctx context.Context, next *outcome) {
	previous := r.state.outcome.Swap(next)
	changed := previous == nil || previous.reason() != next.reason()
	if changed && next.problem != nil {
		log.FromContext(ctx).Error(next.problem, "Cannot confirm that the API server calls the webhook", "reason", next.reason())
	} else if changed {
		log.FromContext(ctx).Info("The API server is calling the webhook")
	}
	r.published()
}
