package recommend

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/cli"
	"sluice.dev/sluice/internal/cli/ask"
	"sluice.dev/sluice/internal/cli/replay"
	"sluice.dev/sluice/internal/history"
	"sluice.dev/sluice/internal/policy"
)

// An observation is what was seen of some policies, in a cluster or in logs.
type observation struct {
	where    string
	span     time.Duration
	policies []*observedPolicy
	caveats  []string
}

type observedPolicy struct {
	*policy.Policy
	labels, annotations map[string]string
	demands             []history.Demand
	// since is when the policy began to count as it does now, and span is for how long it was watched.
	since time.Time
	span  time.Duration
	// incomplete marks demands that are known to leave out some writes.
	incomplete bool
	// hasRefused is set if the policy is enforced in a cluster, and some budget went over it.
	hasRefused bool
	// runaways are the users that loop or flood under another policy.
	runaways sets.Set[string]
	// stopped are the users whose deletes any policy in Losses has stopped.
	stopped sets.Set[string]
}

// shareRunaways tells each policy of the loops, floods and mass deletions that the others have had to stop, or soon would.
func (o *observation) shareRunaways(headroom float64) {
	users, stopped := map[*observedPolicy][]string{}, sets.New[string]()
	for _, p := range o.policies {
		for i := range p.demands {
			d := &p.demands[i]
			user := d.Budget.Value(policy.PartUser)
			if p.Err != nil || user == "" {
				continue
			}
			if p.isRunaway(d, headroom) {
				users[p] = append(users[p], user)
			}
			if p.isStoppedDeletion(d) {
				stopped.Insert(user)
			}
		}
	}
	for _, p := range o.policies {
		p.runaways, p.stopped = sets.New[string](), stopped
		for other, theirs := range users {
			if other != p {
				p.runaways.Insert(theirs...)
			}
		}
	}
}

// isRunaway reports whether a demand is a loop or a flood that the policy has no room for.
func (p *observedPolicy) isRunaway(d *history.Demand, headroom float64) bool {
	return d.Pattern.IsRunaway() && (d.Over || headroom*float64(d.Backlog) > float64(policy.Capacity(p.LimitUnder(d.Override))))
}

// isStoppedDeletion reports whether a demand went over an enforced policy in Losses.
func (p *observedPolicy) isStoppedDeletion(d *history.Demand) bool {
	return p.hasRefused && p.InLosses() && d.Over
}

func (o *options) observeLogs(command *cobra.Command, logs []string) (*observation, error) {
	set, report, err := replay.Run(command, replay.Options{
		Policies: o.files, Logs: logs, Namespace: cmp.Or(*o.cluster.Namespace, metav1.NamespaceDefault), Decision: &o.decision,
	})
	if err != nil {
		return nil, err
	}
	seen := &observation{where: "audit logs", span: report.Logged.Round(time.Second), caveats: report.Caveats}
	reports := map[string]*replay.PolicyReport{}
	for _, r := range report.Policies {
		reports[r.Policy] = r
	}
	for _, p := range set.Policies {
		manifest, r := set.Manifests[p.Key()], reports[p.Key()]
		seen.policies = append(seen.policies,
			&observedPolicy{Policy: p, labels: manifest.Labels, annotations: manifest.Annotations, demands: r.Demands, span: seen.span, incomplete: r.Incomplete})
	}
	return seen, nil
}

func (o *options) observeCluster(command *cobra.Command) (*observation, error) {
	namespace := *o.cluster.Namespace
	if o.cluster.AllNamespaces {
		namespace = ""
	}
	byUID, seen, err := o.storedPolicies(command, namespace)
	if err != nil {
		return nil, err
	}
	h, err := o.demands(command.Context(), namespace, seen)
	if err != nil {
		return nil, err
	}
	for _, d := range history.MergeDemands(h.Demands, false) {
		switch p := byUID[policy.UIDOf(d.Group)]; {
		case p == nil:
		case d.Group == p.BucketGroup && (p.HasOverride(d.Override) || strings.HasPrefix(d.Override, policy.GrantPrefix)):
			p.demands = append(p.demands, d)
		case d.Group == p.BucketGroup: // its override is gone
			d.Override = ""
			p.demands = append(p.demands, d)
		case d.At.After(p.since): // the policy counted in another way then
			p.since = d.At
		}
	}
	seen.where = "the cluster's writes"
	for _, p := range seen.policies {
		p.span = h.Watched.Since(p.since).Length().Round(time.Second)
		seen.span = max(seen.span, p.span)
		if p.hasRefused = p.Err == nil && p.Enforces() && p.Spec.Limit > 0 && p.wasOver(); p.hasRefused {
			seen.caveats = append(seen.caveats, p.String()+" is enforced, so a writer that met its limit may need more than it got. Mode Audit shows the need.")
		}
	}
	if time.Since(h.DemandsCut) < history.Retention {
		seen.caveats = append(seen.caveats, "The history has had no room for every policy, so some peaks are missing, and no limit is lowered.")
		for _, p := range seen.policies {
			p.incomplete = true
		}
	}
	return seen, nil
}

// demands asks the running Sluice, or else reads what it has saved.
func (o *options) demands(ctx context.Context, namespace string, seen *observation) (*history.History, error) {
	answer, err := ask.Demands(ctx, o.cluster, namespace)
	if errors.Is(err, ask.ErrNoAnswer) {
		if stored, failure := ask.Stored(ctx, o.cluster); failure == nil {
			seen.caveats = append(seen.caveats, "Sluice did not answer, so this goes by what it has saved.")
			return &stored, nil
		}
	}
	if err != nil {
		return nil, err
	}
	if seen.caveats = append(seen.caveats, answer.Notes()...); answer.Omitted > 0 {
		seen.caveats = append(seen.caveats, fmt.Sprintf("Budgets with little use that Sluice has had no room to follow: %d.", answer.Omitted))
	}
	return answer.History, nil
}

// storedPolicies leaves out the cluster policies if it is given a namespace, whose peaks alone must not set their limits.
func (o *options) storedPolicies(command *cobra.Command, namespace string) (map[types.UID]*observedPolicy, *observation, error) {
	reader, err := o.cluster.Connect()
	if err != nil {
		return nil, nil, err
	}
	stored, err := o.cluster.Policies(command.Context(), reader, namespace, func(message string) {
		if namespace == "" {
			cli.Warn(command, message)
		}
	})
	if err != nil {
		return nil, nil, err
	}
	byUID, seen, kinds := map[types.UID]*observedPolicy{}, &observation{}, map[string]bool{}
	for _, s := range stored {
		if namespace == "" || s.Namespace == namespace {
			p := &observedPolicy{Policy: s.Policy}
			byUID[p.UID], seen.policies, kinds[p.Kind()] = p, append(seen.policies, p), true
		}
	}
	if len(byUID) == 0 {
		return nil, nil, errors.New("there is no policy to set the limits of: install the chart sluice-policies, or apply a policy in mode Audit, and let it watch")
	}
	for kind := range kinds {
		list := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: apiVersion, Kind: kind + "List"}}
		if err := reader.List(command.Context(), list, client.InNamespace(namespace)); err != nil {
			return nil, nil, err
		}
		for i := range list.Items {
			item := &list.Items[i]
			if p := byUID[item.UID]; p != nil {
				p.labels, p.annotations, p.since = item.Labels, item.Annotations, item.CreationTimestamp.Time
			}
		}
	}
	return byUID, seen, nil
}

const apiVersion = v1alpha1.GroupName + "/v1alpha1"
