package recommend

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/cli"
	"sluice.dev/sluice/internal/cli/ask"
	"sluice.dev/sluice/internal/cli/replay"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/policy"
)

// peakRetention is how long a running Sluice remembers a peak.
const peakRetention = 7 * 24 * time.Hour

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
	peaks               []peak
	// incomplete marks peaks that are known to leave out some writes.
	incomplete bool
	// wasOver reports whether any write has been over the policy's limit.
	wasOver bool
}

// A peak is the most that one budget was asked for in one period, in requests or KiB.
type peak struct {
	amount int
	// budget says whose it is, in words that are safe to show.
	budget string
	// values are the budget's labels, as in tenant=acme.
	user, namespace, values, override string
}

func (o *options) observeLogs(command *cobra.Command, logs []string) (*observation, error) {
	set, report, err := replay.Run(command, replay.Options{
		Policies: o.files, Logs: logs, Namespace: cmp.Or(*o.cluster.Namespace, metav1.NamespaceDefault), Decision: &o.decision,
	})
	if err != nil {
		return nil, err
	}
	seen := &observation{where: "audit logs", span: report.To.Sub(report.From), caveats: report.Caveats}
	reports := map[string]*replay.PolicyReport{}
	for _, r := range report.Policies {
		reports[r.Policy] = r
	}
	for _, p := range set.Policies {
		manifest, r := set.Manifests[p.Key()], reports[p.Key()]
		observed := &observedPolicy{Policy: p, labels: manifest.Labels, annotations: manifest.Annotations, incomplete: r.Incomplete, wasOver: r.Refused > 0}
		for i := range r.Budgets {
			b := &r.Budgets[i]
			observed.peaks = append(observed.peaks, peak{b.DistinctPeak, b.Budget.Describe(p), b.User, b.Namespace, b.Values, b.Override})
		}
		seen.policies = append(seen.policies, observed)
	}
	return seen, nil
}

func (o *options) observeCluster(command *cobra.Command) (*observation, error) {
	namespace := *o.cluster.Namespace
	if o.cluster.AllNamespaces {
		namespace = ""
	}
	byKey, seen, err := o.storedPolicies(command, namespace)
	if err != nil {
		return nil, err
	}
	usage, err := ask.Usage(command.Context(), o.cluster, namespace)
	if err != nil {
		return nil, err
	}
	seen.where, seen.span = "the cluster's writes", min(max(0, time.Since(usage.Since)), peakRetention)
	if usage.Caveat != "" {
		seen.caveats = append(seen.caveats, usage.Caveat)
	}
	if usage.Omitted > 0 {
		seen.caveats = append(seen.caveats, fmt.Sprintf("Budgets that Sluice has had no room to follow, and whose peaks are missing: %d.", usage.Omitted))
	}
	for i := range usage.Budgets {
		b := &usage.Budgets[i]
		p := byKey[b.Policy]
		if p == nil {
			continue
		}
		p.wasOver = p.wasOver || b.Over > 0 // the status is a few seconds behind
		// If a budget has only a label, its description is that label, so it serves as the values too.
		p.peaks = append(p.peaks, peak{b.Peak, display.Lines(b.Budget), b.User, b.Namespace, b.Budget, b.Override})
	}
	for _, p := range seen.policies {
		if p.Err == nil && p.Enforces() && p.Spec.Limit > 0 && len(p.peaks) > 0 {
			seen.caveats = append(seen.caveats, p.String()+" is enforced, so a budget that met its limit may have needed more or less than its peak shows. Mode Audit shows the need.")
		}
	}
	return seen, nil
}

// storedPolicies leaves out the cluster policies if it is given a namespace, whose peaks alone must not set their limits.
func (o *options) storedPolicies(command *cobra.Command, namespace string) (map[string]*observedPolicy, *observation, error) {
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
	byKey, seen, kinds := map[string]*observedPolicy{}, &observation{}, map[string]bool{}
	for _, s := range stored {
		if namespace == "" || s.Namespace == namespace {
			p := &observedPolicy{Policy: s.Policy, wasOver: s.Status.Throttled > 0}
			byKey[p.Key()], seen.policies, kinds[p.Kind()] = p, append(seen.policies, p), true
		}
	}
	if len(byKey) == 0 {
		return nil, nil, errors.New("there is no policy to set the limits of: install the chart sluice-policies, or apply a policy in mode Audit, and let it watch")
	}
	for kind := range kinds {
		list := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: apiVersion, Kind: kind + "List"}}
		if err := reader.List(command.Context(), list, client.InNamespace(namespace)); err != nil {
			return nil, nil, err
		}
		for i := range list.Items {
			item := &list.Items[i]
			if p := byKey[(&policy.Policy{Namespace: item.Namespace, Name: item.Name}).Key()]; p != nil {
				p.labels, p.annotations = item.Labels, item.Annotations
			}
		}
	}
	return byKey, seen, nil
}

const apiVersion = v1alpha1.GroupName + "/v1alpha1"
