// Package explain is the command that says which policies apply to a write.
// It reads the policies from a cluster or from files, and matches them with the webhook's
// own code. With a cluster, it also asks the running Sluice what each budget has left.
package explain

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/admission/decisionflags"
	"sluice.dev/sluice/internal/admission/lockout"
	"sluice.dev/sluice/internal/cli"
	"sluice.dev/sluice/internal/policy"
)

type options struct {
	cluster *cli.Cluster
	output  cli.Output
	files   []string

	user   string
	groups []string
	labels map[string]string
	owner  string
	extras []string
	object string

	decision        decisionflags.Flags
	decisionFlagSet *pflag.FlagSet
}

// Command returns "sluice explain".
func Command() *cobra.Command {
	o := &options{cluster: cli.NewCluster(), decisionFlagSet: pflag.NewFlagSet("", pflag.ContinueOnError)}
	command := &cobra.Command{
		Use:   "explain VERB RESOURCE[.GROUP][/SUBRESOURCE] [NAME]",
		Short: "Say which policies apply to a write, and why",
		Long: "List each policy with the limit that it gives a write, or with the field that keeps it from applying.\n" +
			"The policies and the protected lists come from the cluster, or with -f from files alone. Asking uses up no budget.",
		Example: "  sluice explain --as system:serviceaccount:ci:runner create pods -n team-a\n" +
			"  sluice explain delete statefulsets postgres -n team-a\n" +
			"  sluice explain --as dev --as-group ops update deployments.apps/scale web -f policies.yaml",
		Args: cobra.RangeArgs(2, 3),
		ValidArgsFunction: func(_ *cobra.Command, args []string, _ string) (verbs []string, _ cobra.ShellCompDirective) {
			if len(args) == 0 {
				verbs = []string{"create", "update", "patch", "delete", "connect"}
			}
			return verbs, cobra.ShellCompDirectiveNoFileComp
		},
		RunE: o.run,
	}

	// Here --as is whose write to explain. The command itself impersonates nobody.
	config := o.cluster.ConfigFlags
	config.Impersonate, config.ImpersonateGroup, config.ImpersonateUID, config.ImpersonateUserExtra = nil, nil, nil, nil
	o.cluster.AddFlags(command)
	o.output.AddFlag(command)
	o.decision.AddFlags(o.decisionFlagSet)
	flags := command.Flags()
	flags.AddFlagSet(o.decisionFlagSet)
	flags.StringVar(&o.user, "as", "", "the user who writes (default: you)")
	flags.StringArrayVar(&o.groups, "as-group", nil, "a group that the user is in; groups such as system:serviceaccounts follow from the name")
	flags.StringArrayVar(&o.extras, "as-user-extra", nil, "an extra of that user, as key=value")
	flags.StringVar(&o.object, "object", "", "a file with the one object, for its name, namespace, size, labels, owner and content")
	flags.StringToStringVarP(&o.labels, "labels", "l", nil, "the object's labels, as key=value")
	flags.StringVar(&o.owner, "owner", "", "the object's controlling owner, as Kind/name")
	flags.StringArrayVarP(&o.files, "filename", "f", nil, "read policies and Namespaces from a file, a directory or -, and not from a cluster")
	return command
}

// A source gives the policies and what is known of the cluster. It is either a cluster or files.
type source interface {
	// complete fills in the group of w's resource, and the user if there is none.
	// It returns what is known of the resource.
	complete(w *policy.Write) (*metav1.APIResource, error)
	policies(namespace string) ([]*policy.Policy, error)
	labels(namespace string) (map[string]string, error)
	apiGroups() ([]string, error)
	// lockouts returns the lockouts of the policies that policies has returned.
	lockouts(*policy.Snapshot) *lockout.Tracker
	// object returns the JSON of the object that a write names, or nil if that cannot be had.
	object(w *policy.Write) ([]byte, error)
	// guard returns the storage guard, or nil, and a sentence on its state if that is known.
	guard() (_ *policy.Policy, state string, _ error)
}

func (o *options) run(command *cobra.Command, args []string) error {
	if o.user == "" && len(o.groups) > 0 {
		return errors.New("--as-group needs --as")
	}
	w, err := o.parseWrite(args)
	if err != nil {
		return err
	}
	object, err := o.readObject()
	if err != nil {
		return err
	}
	namespace, err := o.namespace(object.Namespace)
	if err != nil {
		return err
	}
	var from source
	if len(o.files) > 0 {
		from, err = readFiles(command, o.files, namespace)
	} else {
		from, err = connect(command, o.cluster, o.decisionFlagSet)
	}
	if err != nil {
		return err
	}

	resource, err := from.complete(w)
	if err != nil {
		return err
	}
	if w.Resource.Subresource == "" && resource.Kind != "" && object.Kind != "" && object.Kind != resource.Kind {
		return fmt.Errorf("--object %s has a %q, but %s are of kind %s", o.object, object.Kind, w.Resource, resource.Kind)
	}
	if w.Resource.IsConnection() {
		w.Operation = v1alpha1.OperationConnect
	}
	if resource.Namespaced {
		w.Namespace = namespace
	} else if w.Resource.IsNamespaces() {
		w.Namespace = cmp.Or(w.Name, object.Name) // as the API server has it
	}
	if w.Operation == v1alpha1.OperationDelete && object.text == nil && w.Name != "" {
		if object, err = manifestFrom(from.object(w)); err != nil {
			return err
		}
	}
	object.addTo(w)
	if err := o.addExtras(w); err != nil {
		return err
	}
	policies, err := from.policies(namespace)
	if err != nil {
		return err
	}
	var labels map[string]string
	if slices.ContainsFunc(policies, func(p *policy.Policy) bool { return p.SelectsNamespaces() && p.View(w).TargetNamespace() != "" }) {
		if labels, err = from.labels(w.Namespace); err != nil {
			return err
		}
	}
	apiGroups, err := from.apiGroups()
	if err != nil {
		return err
	}
	assessor := o.decision.Assessor(apiGroups, func(string) map[string]string { return labels })
	assessor.Cluster = unknownCluster{}
	snapshot := policy.NewSnapshot(policies)
	found := explain(w, snapshot, assessor, from.lockouts(snapshot))
	guard, state, err := from.guard()
	if err != nil {
		return err
	}
	found.StorageGuard = describeGuard(guard, state, w, assessor.Exemptions())
	if cluster, ok := from.(*clusterSource); ok {
		cluster.addLive(found, w)
	}
	return o.output.Print(command.OutOrStdout(), found)
}

// namespace returns that of -n, of the object or of the context. It needs no
// kubeconfig if the policies come from files.
func (o *options) namespace(ofObject string) (string, error) {
	if len(o.files) > 0 || ofObject != "" {
		return cmp.Or(*o.cluster.Namespace, ofObject, metav1.NamespaceDefault), nil
	}
	namespace, _, err := o.cluster.CurrentNamespace()
	return namespace, err
}
