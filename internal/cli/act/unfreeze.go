package act

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/cli"
	"sluice.dev/sluice/internal/cli/ask"
	"sluice.dev/sluice/internal/live"
)

// UnfreezeCommand returns "sluice unfreeze".
func UnfreezeCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "unfreeze (--user NAME | --group NAME | --serviceaccount NAMESPACE:NAME)",
		Short:   "End a freeze before its time",
		Example: "  sluice unfreeze --serviceaccount team-a:runaway",
		Args:    cobra.NoArgs,
	}
	addAction(command, unfreeze)
	return command
}

func unfreeze(a *action, _ []string) error {
	subject, err := a.requiredSubject()
	if err != nil {
		return err
	}
	if err := a.connect(); err != nil {
		return err
	}
	freeze := freezeOf(subject)
	if err := a.client.Get(a.ctx(), client.ObjectKeyFromObject(freeze), freeze); apierrors.IsNotFound(err) {
		return fmt.Errorf("%s is not frozen; to list the freezes, run: kubectl get cslp -l %s", describe(subject), v1alpha1.FreezeLabel)
	} else if err != nil {
		return err
	}
	if err := a.write(func() error { return client.IgnoreNotFound(a.client.Delete(a.ctx(), freeze)) }); err != nil {
		return err
	}
	if err := a.write(func() error { return release(a, freeze.Name) }); err != nil {
		return err
	}
	if err := a.awaitUnfrozen(subject, freeze.Name); err != nil {
		cli.Warn(a.command, "the policy is deleted, but whether Sluice has dropped it is not known: "+err.Error())
	}
	freeze.TypeMeta = freezeOf(subject).TypeMeta // the client clears it
	return a.report(freeze, "The freeze of "+describe(subject)+" is over.", "To freeze again, run: sluice freeze "+asFlag(subject)+" --for 30m")
}

// awaitUnfrozen asks Sluice about a write of the subject, until the policy no longer applies to it.
func (a *action) awaitUnfrozen(subject *v1alpha1.Subject, name string) error {
	if a.isDry() {
		return nil
	}
	w := writeBy(subject)
	question := live.Question{Write: &live.Write{User: w.User, Groups: w.Groups, Operation: v1alpha1.OperationCreate, Resource: "namespaces"}}
	return wait.PollUntilContextTimeout(a.ctx(), 100*time.Millisecond, a.timeout, true, func(ctx context.Context) (bool, error) {
		answer, err := ask.Ask(ctx, a.cluster, "", question)
		return err == nil && !slices.ContainsFunc(answer.Budgets, func(b live.Budget) bool { return b.Policy == name }), err
	})
}
