package status

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/cli"
	"sluice.dev/sluice/internal/cli/ask"
	"sluice.dev/sluice/internal/history"
	"sluice.dev/sluice/internal/live"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/policy/rawpolicy"
)

// These keep the command quick on a large cluster.
const (
	maxNamespacedPolicies = 200
	maxFlows              = 48
)

// A status is all that the screen is made from, and the output of -o.
type status struct {
	Time time.Time `json:"time"`
	// Namespace is empty for the whole cluster.
	Namespace string `json:"namespace,omitempty"`
	// Answers says whether Sluice did. It is left out if the user may not ask.
	Answers *bool `json:"answers,omitempty"`

	// Policies has the storage guard too, but no freeze. UnreadPolicies counts the namespaced ones that are left out.
	Policies       []policyState `json:"policies"`
	UnreadPolicies int64         `json:"unreadPolicies,omitempty"`
	// ClusterHidden is set if the user may not read the cluster's policies.
	ClusterHidden bool `json:"clusterHidden,omitempty"`

	Storage  *storage      `json:"storage,omitempty"`
	Traffic  *live.Traffic `json:"traffic,omitempty"`
	Lockouts []lockout     `json:"lockouts,omitempty"`
	Freezes  []exception   `json:"freezes,omitempty"`
	Grants   []exception   `json:"grants,omitempty"`
	Notes    []string      `json:"notes,omitempty"`
	// Next is the command to run next.
	Next string `json:"next"`

	installation client.ObjectKey
	clusterFlags []string
}

// Describe implements cli.Result. The command prints the screen itself, because that has colours.
func (*status) Describe(*cli.Table) {}

type policyState struct {
	Policy string        `json:"policy"`
	Mode   v1alpha1.Mode `json:"mode"`
	// NotReady and Degraded are the messages of those conditions, if they are bad.
	NotReady string `json:"notReady,omitempty"`
	Degraded string `json:"degraded,omitempty"`

	describe []string // the arguments by which kubectl knows it
}

type storage struct {
	Mode v1alpha1.Mode `json:"mode"`
	v1alpha1.StorageFigures
}

type lockout struct {
	Policy string `json:"policy"`
	// Name and Since are known only to those who may read the policy.
	Name      string    `json:"name,omitempty"`
	Budget    string    `json:"budget"`
	Since     time.Time `json:"since,omitzero"`
	Predicted bool      `json:"predicted,omitempty"`
}

// An exception is a freeze or a grant.
type exception struct {
	Name       string             `json:"name"`
	Subjects   []v1alpha1.Subject `json:"subjects,omitempty"`
	Namespaces []string           `json:"namespaces,omitempty"`
	Until      time.Time          `json:"until,omitzero"`
	Reason     string             `json:"reason,omitempty"`
}

func collect(ctx context.Context, cluster *cli.Cluster) (*status, error) {
	s := &status{Time: time.Now().UTC().Truncate(time.Second), Policies: []policyState{}}
	reader, err := cluster.Connect()
	if err != nil {
		return nil, err
	}
	var clusterPolicies rawpolicy.ClusterRateLimitPolicyList
	if err := reader.List(ctx, &clusterPolicies); meta.IsNoMatchError(err) {
		return nil, cli.ErrNotInstalled
	} else if s.ClusterHidden = apierrors.IsForbidden(err); err != nil && (!s.ClusterHidden || cluster.AllNamespaces) {
		return nil, err
	}
	if namespace, explicit, err := cluster.CurrentNamespace(); err != nil {
		return nil, err
	} else if s.ClusterHidden || explicit && !cluster.AllNamespaces {
		s.Namespace = namespace
	}

	var namespaced rawpolicy.RateLimitPolicyList
	if err := reader.List(ctx, &namespaced, client.InNamespace(s.Namespace), client.Limit(maxNamespacedPolicies)); err != nil && !apierrors.IsForbidden(err) {
		return nil, err
	} else if err != nil && s.ClusterHidden {
		return nil, fmt.Errorf("name a namespace of yours with -n, or ask for the role sluice-viewer: %w", err)
	}
	s.UnreadPolicies = ptr.Deref(namespaced.RemainingItemCount, 0)
	if !s.ClusterHidden {
		if err := s.addClusterState(ctx, reader); err != nil {
			return nil, err
		}
	}
	for i := range clusterPolicies.Items {
		s.addPolicy(cli.StoredOf(&clusterPolicies.Items[i].Object, nil))
	}
	for i := range namespaced.Items {
		s.addPolicy(cli.StoredOf(&namespaced.Items[i].Object, nil))
	}
	err = s.addLive(ctx, cluster)
	s.Freezes, s.Grants = slices.DeleteFunc(s.Freezes, s.isElsewhere), slices.DeleteFunc(s.Grants, s.isElsewhere)
	return s, err
}

func (s *status) addClusterState(ctx context.Context, reader client.Reader) error {
	guard, err := cli.ReadGuard(ctx, reader)
	if err != nil && !apierrors.IsForbidden(err) {
		return err
	} else if guard != nil {
		s.Storage = &storage{guard.Mode, guard.Figures}
		s.addPolicy(guard.Stored)
	}
	grants, err := cli.ListGrants(ctx, reader)
	for _, g := range grants {
		if end := g.Spec.ExpiresAt; g.Err == nil && !g.Spec.Reset && end.After(s.Time) {
			s.Grants = append(s.Grants, exception{g.Name, g.Spec.Subjects, g.Spec.Namespaces, end.UTC(), g.Spec.Reason})
		}
	}
	return err
}

// isElsewhere reports whether a freeze or a grant has nothing to do with the namespace that is shown, its accounts or its writers.
func (s *status) isElsewhere(e exception) bool {
	names := func(user, namespace string) bool {
		return slices.ContainsFunc(e.Subjects, func(subject v1alpha1.Subject) bool {
			return subject.Namespace == namespace || subject.Name == user || policy.ServiceAccountUser(subject.Namespace, subject.Name) == user
		})
	}
	return s.Namespace != "" && !slices.Contains(e.Namespaces, s.Namespace) && !names("", s.Namespace) &&
		!slices.ContainsFunc(ptr.Deref(s.Traffic, live.Traffic{}).Flows, func(f history.Flow) bool { return f.Policy == e.Name || names(f.Writer, s.Namespace) })
}

func (s *status) addPolicy(p cli.Stored) {
	end := ptr.Deref(p.Spec.ExpiresAt, metav1.Time{}).UTC()
	switch {
	case !end.IsZero() && !end.After(s.Time):
		return
	case p.IsFreeze:
		s.Freezes = append(s.Freezes, exception{Name: p.Name, Subjects: p.Spec.Subjects, Until: end, Reason: p.Message})
		return
	}

	state := policyState{Policy: p.Key(), Mode: p.Mode, describe: []string{"cslp", p.Name}}
	if p.Guard != nil {
		state.describe = []string{"ssg"}
	} else if p.Namespace != "" {
		state.describe = []string{"slp", p.Name, "-n " + p.Namespace}
	}
	if ready := meta.FindStatusCondition(p.Status.Conditions, v1alpha1.ConditionReady); ready == nil || ready.ObservedGeneration != p.Generation {
		state.NotReady = "Sluice has not confirmed it yet."
	} else if ready.Status != metav1.ConditionTrue {
		state.NotReady = ready.Message
	}
	if degraded := meta.FindStatusCondition(p.Status.Conditions, v1alpha1.ConditionDegraded); degraded != nil && degraded.Status == metav1.ConditionTrue {
		state.Degraded = degraded.Message
	}
	s.Policies = append(s.Policies, state)

	for _, l := range p.Status.Lockouts {
		if home, _, _ := policy.ServiceAccount(l.User); s.Namespace == "" || l.Namespace == s.Namespace || home == s.Namespace {
			s.Lockouts = append(s.Lockouts, lockout{p.Key(), l.Name, l.Budget, l.Since.UTC(), l.Predicted || !p.Enforces()})
		}
	}
}

// addLive asks Sluice about the last hour. If it gets no answer, it takes what was saved, if the user may read that.
func (s *status) addLive(ctx context.Context, cluster *cli.Cluster) error {
	question := &live.Flows{By: history.Fields{Writer: true, Namespace: true, Resource: true, Policy: true}, Namespace: s.Namespace, Limit: maxFlows}
	answer, err := ask.Flows(ctx, cluster, question)
	if err == nil {
		s.Answers, s.Traffic, s.Notes = new(true), answer.Traffic, answer.Notes()
		return s.addLiveLockouts(ctx, cluster)
	}
	switch {
	case errors.Is(err, ask.ErrNoAnswer):
		s.Answers = new(false)
	case apierrors.IsNotFound(err):
		return err // the namespace does not exist
	default:
		s.Notes = append(s.Notes, "Live figures are left out: "+err.Error()+".")
	}
	if stored, err := ask.StoredTraffic(ctx, cluster, question); err == nil {
		s.Traffic = stored
	} else if !apierrors.IsForbidden(err) {
		s.Notes = append(s.Notes, "The writers are left out: "+err.Error()+".")
	}
	s.installation, err = cluster.Installation(ctx)
	return err
}

// addLiveLockouts is for a tenant, who may not read the policies that have lockouts.
func (s *status) addLiveLockouts(ctx context.Context, cluster *cli.Cluster) error {
	if !s.ClusterHidden {
		return nil
	}
	answer, err := ask.Ask(ctx, cluster, s.Namespace, live.Question{Throttled: true})
	if err != nil {
		return err
	}
	for i := range answer.Budgets {
		if b := &answer.Budgets[i]; b.LockedOut {
			s.Lockouts = append(s.Lockouts, lockout{Policy: b.Policy, Budget: b.Budget, Predicted: b.Mode != v1alpha1.ModeEnforce})
		}
	}
	return nil
}
