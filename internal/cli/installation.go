package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/pflag"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sluice.dev/sluice/internal/admission/decisionflags"
	"sluice.dev/sluice/internal/exemption"
	"sluice.dev/sluice/internal/policy/rawpolicy"
)

var errNotRegistered = errors.New("the webhook configuration of Sluice is not in the cluster, so no policy is enforced")

// Installation returns the namespace and the name of the installed Sluice, as the status of a policy has them.
// The webhook configuration has them too, but is gone after an emergency stop, and holds a secret.
// If no status that the user may read has them, they are those that the docs use.
func (c *Cluster) Installation(ctx context.Context) (client.ObjectKey, error) {
	const few = 10
	found := client.ObjectKey{Namespace: "sluice-system", Name: "sluice"}
	reader, err := c.Connect()
	if err != nil {
		return found, err
	}
	for _, list := range []client.ObjectList{&rawpolicy.StorageGuardList{}, &rawpolicy.ClusterRateLimitPolicyList{}, &rawpolicy.RateLimitPolicyList{}} {
		if err := reader.List(ctx, list, client.Limit(few)); err != nil && !apierrors.IsForbidden(err) && !meta.IsNoMatchError(err) {
			return found, err
		}
		items, _ := meta.ExtractList(list) // this cannot fail on a list
		for _, item := range items {
			if namespace, name, ok := strings.Cut(item.(rawpolicy.Policy).Fields().Status.Installation, "/"); ok {
				return client.ObjectKey{Namespace: namespace, Name: name}, nil
			}
		}
	}
	return found, nil
}

// ReadServerFlags sets each decision flag that the user did not give to the value
// that the installed Sluice runs with. If the user may not read that, it only warns.
func ReadServerFlags(ctx context.Context, reader client.Reader, decisionFlags *pflag.FlagSet, warn func(string)) error {
	args, err := serverArgs(ctx, reader)
	switch {
	case apierrors.IsForbidden(err):
		warn("assuming the default protection, because you may not read how Sluice is installed")
	case apierrors.IsNotFound(err) || errors.Is(err, errNotRegistered):
		warn("assuming the default protection: " + err.Error())
	case err != nil:
		return err
	}
	decisionFlags.ParseErrorsAllowlist.UnknownFlags = true
	return decisionFlags.ParseAll(args, func(flag *pflag.Flag, value string) error {
		if flag.Changed {
			return nil
		}
		return flag.Value.Set(value)
	})
}

// serverArgs returns the arguments of the installed server. It finds the Deployment
// through the webhook configuration, which no tenant can imitate. That names the
// Service, and the chart gives the Deployment the same name.
func serverArgs(ctx context.Context, reader client.Reader) ([]string, error) {
	var configurations admissionv1.ValidatingWebhookConfigurationList
	if err := reader.List(ctx, &configurations, client.MatchingLabels{"app.kubernetes.io/part-of": "sluice"}); err != nil {
		return nil, err
	}
	for _, configuration := range configurations.Items {
		for _, hook := range configuration.Webhooks {
			if service := hook.ClientConfig.Service; service != nil {
				var deployment appsv1.Deployment
				if err := reader.Get(ctx, client.ObjectKey{Namespace: service.Namespace, Name: service.Name}, &deployment); err != nil {
					return nil, err
				}
				return deployment.Spec.Template.Spec.Containers[0].Args, nil
			}
		}
	}
	return nil, errNotRegistered
}

// APIGroups asks the API server, because kubectl's cache of them can be hours old.
func (c *Cluster) APIGroups(ctx context.Context) (names []string, err error) {
	discovery, err := c.ToDiscoveryClient()
	if err != nil {
		return nil, err
	}
	var list metav1.APIGroupList
	if err := discovery.RESTClient().Get().AbsPath("/apis").Do(ctx).Into(&list); err != nil {
		return nil, fmt.Errorf("listing the cluster's API groups: %w", err)
	}
	for i := range list.Groups {
		names = append(names, list.Groups[i].Name)
	}
	return names, nil
}

// Exemptions returns what the installed Sluice never limits.
func (c *Cluster) Exemptions(ctx context.Context, reader client.Reader, warn func(string)) (*exemption.Table, error) {
	var decision decisionflags.Flags
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	decision.AddFlags(flags)
	if err := ReadServerFlags(ctx, reader, flags, warn); err != nil {
		return nil, err
	}
	groups, err := c.APIGroups(ctx)
	return exemption.NewTable(decision.Protection(), groups), err
}
