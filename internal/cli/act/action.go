// Package act has the commands that change what Sluice allows: freeze, unfreeze, grant and reset.
// Each writes a policy or a grant as the user, and then waits until Sluice has put the change in force.
package act

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/cli"
	"sluice.dev/sluice/internal/display"
)

const apiVersion = v1alpha1.GroupName + "/v1alpha1"

// An action holds the flags that the commands share, and their client.
type action struct {
	writerFlags
	cluster    *cli.Cluster
	output     cli.Output
	namespaces []string
	dryRun     string
	timeout    time.Duration

	command *cobra.Command
	client  client.Client
}

// addAction gives a command the shared flags, and a function to run.
func addAction(command *cobra.Command, run func(a *action, args []string) error) {
	a := &action{cluster: cli.NewCluster(), command: command}
	a.cluster.AuthInfoName, a.cluster.Namespace = nil, nil // --user names the writer here, and -n can be given several times
	command.Flags().StringSliceVarP(&a.namespaces, "namespace", "n", nil, "a namespace that the command is for; give it several times for several")
	a.cluster.AddFlags(command)
	cobra.CheckErr(command.Flags().MarkHidden("all-namespaces"))
	a.addFlags(command)
	a.output.AddFlag(command)

	flags := command.Flags()
	flags.StringVar(&a.dryRun, "dry-run", "none", "with client or server, change nothing; server also has the API server check the change")
	flags.Lookup("dry-run").NoOptDefVal = "client"
	flags.DurationVar(&a.timeout, "timeout", 30*time.Second, "how long to wait until the change is in force")

	command.RunE = func(_ *cobra.Command, args []string) error {
		if !slices.Contains([]string{"none", "client", "server"}, a.dryRun) {
			return fmt.Errorf("--dry-run is %q: want client, server or none", a.dryRun)
		}
		return run(a, args)
	}
}

func (a *action) ctx() context.Context { return a.command.Context() }

func (a *action) isDry() bool { return a.dryRun != "none" }

func (a *action) connect() error {
	config, err := a.cluster.ToRESTConfig()
	if err != nil {
		return err
	}
	scheme := runtime.NewScheme()
	if err := errors.Join(v1alpha1.AddToScheme(scheme), flowcontrolv1.AddToScheme(scheme)); err != nil {
		return err
	}
	config = rest.CopyConfig(config)
	config.QPS = -1
	a.client, err = client.New(config, client.Options{Scheme: scheme, FieldOwner: "sluice-cli", DryRun: new(a.isDry())})
	return err
}

// write makes a change, unless the dry run is on the client's side.
func (a *action) write(change func() error) error {
	if a.dryRun == "client" {
		return nil
	}
	err := change()
	if meta.IsNoMatchError(err) {
		return fmt.Errorf("the cluster lacks a CRD of Sluice: install or upgrade the chart, or choose another --context: %w", err)
	}
	return err
}

// awaitReady waits until Sluice says that an object is in force. A dry run has nothing to wait for.
func (a *action) awaitReady(object client.Object, conditions *[]metav1.Condition) error {
	if a.isDry() {
		return nil
	}
	var ready *metav1.Condition
	err := wait.PollUntilContextTimeout(a.ctx(), 100*time.Millisecond, a.timeout, true, func(context.Context) (bool, error) {
		if err := a.client.Get(a.ctx(), client.ObjectKeyFromObject(object), object); err != nil {
			return false, err
		}
		ready = meta.FindStatusCondition(*conditions, v1alpha1.ConditionReady)
		return ready != nil && ready.ObservedGeneration == object.GetGeneration(), nil
	})
	switch {
	case wait.Interrupted(err):
		return fmt.Errorf("no running Sluice has confirmed it within %s", a.timeout)
	case err != nil:
		return err
	case ready.Status != metav1.ConditionTrue:
		return fmt.Errorf("it is not Ready: %s", strings.TrimSuffix(ready.Message, "."))
	}
	return nil
}

// report prints the object with -o, and otherwise says what was done.
func (a *action) report(object client.Object, done string, more ...string) error {
	if a.output != "" {
		object.SetManagedFields(nil)
		return a.output.Print(a.command.OutOrStdout(), manifest{object})
	}
	lines := append([]string{done}, more...)
	if a.isDry() {
		lines = []string{"This is a dry run, and nothing was changed. Without it, this would hold:", done}
	}
	_, err := fmt.Fprintln(a.command.OutOrStdout(), display.Lines(strings.Join(lines, "\n")))
	return err
}

// A manifest lets an object be printed as a cli.Result. It is only printed with -o, so it has no table.
type manifest struct{ object client.Object }

func (m manifest) MarshalJSON() ([]byte, error) { return json.Marshal(m.object) }

func (manifest) Describe(*cli.Table) {}

// endOf returns the time that is so long from now, rounded up to a second.
func endOf(span time.Duration) (*metav1.Time, error) {
	if span < time.Second {
		return nil, errors.New("--for must be at least 1s, as in --for 30m")
	}
	return new(metav1.NewTime(time.Now().Add(span + time.Second - 1).Truncate(time.Second))), nil
}

func until(end *metav1.Time, span time.Duration) string {
	return "until " + end.UTC().Format(time.RFC3339) + ", which is in " + display.Duration(span)
}
