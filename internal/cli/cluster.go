package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/policy/rawpolicy"
)

// ErrNotInstalled means that the cluster lacks Sluice's CRDs.
var ErrNotInstalled = errors.New("the cluster has no policy CRDs: install Sluice, or choose another --context")

// Cluster is kubectl's flags for choosing a cluster and a namespace.
type Cluster struct {
	*genericclioptions.ConfigFlags
	AllNamespaces bool

	client client.Client
}

// NewCluster returns the flags with their defaults.
func NewCluster() *Cluster { return &Cluster{ConfigFlags: genericclioptions.NewConfigFlags(true)} }

// AddFlags declares the flags.
func (c *Cluster) AddFlags(command *cobra.Command) {
	c.ConfigFlags.AddFlags(command.Flags())
	command.Flags().BoolVarP(&c.AllNamespaces, "all-namespaces", "A", false, "read the policies of every namespace")
	for flag, list := range map[string]func(context.Context) ([]string, error){"namespace": c.namespaces, "context": c.contexts} {
		cobra.CheckErr(command.RegisterFlagCompletionFunc(flag, func(command *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
			names, _ := list(command.Context()) // a completion has nowhere to show an error
			return names, cobra.ShellCompDirectiveNoFileComp
		}))
	}
}

func (c *Cluster) contexts(context.Context) ([]string, error) {
	config, err := c.ToRawKubeConfigLoader().RawConfig()
	return slices.Sorted(maps.Keys(config.Contexts)), err
}

func (c *Cluster) namespaces(ctx context.Context) (names []string, err error) {
	reader, err := c.Connect()
	if err != nil {
		return nil, err
	}
	var list corev1.NamespaceList
	err = reader.List(ctx, &list)
	for i := range list.Items {
		names = append(names, list.Items[i].Name)
	}
	return names, err
}

// CurrentNamespace returns that of -n or of the context, and whether it was -n.
func (c *Cluster) CurrentNamespace() (namespace string, explicit bool, err error) {
	return c.ToRawKubeConfigLoader().Namespace()
}

// Connect returns the same client each time.
func (c *Cluster) Connect() (client.Client, error) {
	if c.client != nil {
		return c.client, nil
	}
	config, err := c.ToRESTConfig()
	if err != nil {
		return nil, err
	}
	config.WarningHandler, config.QPS = rest.NoWarnings{}, -1
	scheme := runtime.NewScheme()
	if err := errors.Join(clientscheme.AddToScheme(scheme), rawpolicy.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	c.client, err = client.New(config, client.Options{Scheme: scheme})
	return c.client, err
}

// A Stored is a policy that was read from the cluster, with its status.
type Stored struct {
	*policy.Policy
	Status *v1alpha1.PolicyStatus
}

// Policies returns the cluster policies and those of a namespace, or with -A those of
// every namespace. If the user may not read the cluster policies, it only warns.
func (c *Cluster) Policies(ctx context.Context, reader client.Reader, namespace string, warn func(string)) (policies []Stored, err error) {
	var cluster rawpolicy.ClusterRateLimitPolicyList
	switch err := reader.List(ctx, &cluster); {
	case meta.IsNoMatchError(err):
		return nil, ErrNotInstalled
	case apierrors.IsForbidden(err):
		warn("cluster policies are left out: " + err.Error())
	case err != nil:
		return nil, err
	}
	grants, err := ListGrants(ctx, reader)
	if err != nil {
		return nil, err
	}
	for i := range cluster.Items {
		policies = append(policies, StoredOf(&cluster.Items[i].Object, grants))
	}

	if c.AllNamespaces {
		namespace = ""
	}
	var namespaced rawpolicy.RateLimitPolicyList
	if err := reader.List(ctx, &namespaced, client.InNamespace(namespace)); err != nil {
		return nil, err
	}
	for i := range namespaced.Items {
		policies = append(policies, StoredOf(&namespaced.Items[i].Object, grants))
	}
	return policies, nil
}

// A StoredGuard is the storage guard as it was read from the cluster.
type StoredGuard struct {
	Stored
	Figures v1alpha1.StorageFigures
}

// ReadGuard returns nil if the cluster has no storage guard. If the user may not read it, the error is a Forbidden.
func ReadGuard(ctx context.Context, reader client.Reader) (*StoredGuard, error) {
	var object rawpolicy.StorageGuard
	if err := reader.Get(ctx, client.ObjectKey{Name: v1alpha1.StorageGuardName}, &object); apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return &StoredGuard{Stored{policy.CompileGuard(&object.ObjectMeta, object.Spec), &object.Status}, object.Storage}, nil
}

const (
	// FullSoon is how near the time at which etcd is full must be to count as a problem.
	FullSoon = 7 * 24 * time.Hour
	// PaceKnownAfter is how long Sluice must have run before a guard with no such time means that etcd does not grow.
	PaceKnownAfter = 3 * time.Minute
)

// BytesOf reads a size in the guard's status. One that cannot be read is zero.
func BytesOf(quantity string) int64 {
	parsed, _ := resource.ParseQuantity(quantity)
	return parsed.Value()
}

// Describe says in a sentence what the guard last reported.
func (g *StoredGuard) Describe() string {
	f := &g.Figures
	switch {
	case f.State == "":
		return "No running Sluice has reported on the storage guard."
	case f.ReadTime == nil:
		return display.Lines(fmt.Sprintf("The storage guard is %s, in mode %s, and does not know the size of etcd.", f.State, g.Mode))
	}
	return display.Lines(fmt.Sprintf("The storage guard is %s, in mode %s: about %s of etcd's %s was in use %s ago.",
		f.State, g.Mode, f.Used, f.Quota, duration.HumanDuration(max(0, time.Since(f.ReadTime.Time)))))
}

// ListGrants returns none to a user who may not read them, as most tenants may not.
func ListGrants(ctx context.Context, reader client.Reader) (grants []*policy.Grant, err error) {
	var list rawpolicy.RateLimitGrantList
	if err := reader.List(ctx, &list); err != nil && !meta.IsNoMatchError(err) && !apierrors.IsForbidden(err) {
		return nil, err
	}
	for i := range list.Items {
		g := &list.Items[i]
		grants = append(grants, policy.CompileGrant(&g.ObjectMeta, g.Spec, &g.Status))
	}
	return grants, nil
}

// StoredOf compiles a policy, as the running Sluice has it under some grants.
func StoredOf(object *rawpolicy.Object, grants []*policy.Grant) Stored {
	p := policy.Compile(&object.ObjectMeta, object.Spec)
	return Stored{p.WithState(policy.RuntimeState{
		Standby: p.StorageAbove > 0 && object.Status.StorageBrake != v1alpha1.BrakeEngaged, Grants: policy.GrantsOn(p, grants),
	}), &object.Status}
}

// Policy returns one policy. A key without a namespace is that of a cluster policy.
func (c *Cluster) Policy(ctx context.Context, key client.ObjectKey) (*policy.Policy, error) {
	reader, err := c.Connect()
	if err != nil {
		return nil, err
	}
	var object interface {
		client.Object
		rawpolicy.Policy
	} = &rawpolicy.ClusterRateLimitPolicy{}
	if key.Namespace != "" {
		object = &rawpolicy.RateLimitPolicy{}
	}
	if err := reader.Get(ctx, key, object); apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("%w; to list the policies, run: kubectl get slp,cslp -A", err)
	} else if err != nil {
		return nil, err
	}
	return policy.Compile(&object.Fields().ObjectMeta, object.Fields().Spec), nil
}
