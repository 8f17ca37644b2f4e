package act

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sluice.dev/sluice/api/v1alpha1"
)

type freezeOptions struct {
	span           time.Duration
	reason         string
	force, confine bool
}

// FreezeCommand returns "sluice freeze".
func FreezeCommand() *cobra.Command {
	var o freezeOptions
	command := &cobra.Command{
		Use:   "freeze (--user NAME | --group NAME | --serviceaccount NAMESPACE:NAME) --for DURATION",
		Short: "Stop every write of one writer for a while",
		Long: "Make a cluster policy that refuses every write of one writer, and wait until it is in force.\n" +
			"The writer can still renew its Leases, and clean up an object that is already terminating.\n" +
			"Sluice deletes the policy when its time is over.",
		Example: "  sluice freeze --serviceaccount team-a:runaway --for 30m --reason 'It fills etcd. Ask in the platform channel.'",
		Args:    cobra.NoArgs,
	}
	addAction(command, o.run)
	command.Flags().DurationVar(&o.span, "for", 0, "how long the freeze lasts, such as 30m")
	command.Flags().StringVar(&o.reason, "reason", "", "up to 200 characters that the writer sees in each refusal")
	command.Flags().BoolVar(&o.force, "force", false, "also freeze yourself, a protected service account or a workload controller")
	command.Flags().BoolVar(&o.confine, "confine", false, "also make the writer's requests queue in the API server, its reads too, until the freeze ends")
	cobra.CheckErr(command.MarkFlagRequired("for"))
	return command
}

// freezeOf returns the policy for a subject, with only its name. The hash keeps
// apart two subjects whose names differ only in what an object's name cannot hold.
func freezeOf(s *v1alpha1.Subject) *v1alpha1.ClusterRateLimitPolicy {
	sum := sha256.Sum256([]byte(string(s.Kind) + " " + fullName(s)))
	readable := regexp.MustCompile(`[^a-z0-9]+`).ReplaceAllString(strings.ToLower("freeze "+fullName(s)), "-")
	return &v1alpha1.ClusterRateLimitPolicy{
		TypeMeta:   metav1.TypeMeta{APIVersion: apiVersion, Kind: "ClusterRateLimitPolicy"},
		ObjectMeta: metav1.ObjectMeta{Name: strings.TrimSuffix(readable[:min(len(readable), 54)], "-") + "-" + hex.EncodeToString(sum[:4])},
	}
}

func (o *freezeOptions) run(a *action, _ []string) error {
	subject, err := a.requiredSubject()
	if err != nil {
		return err
	}
	if len(a.namespaces) > 0 {
		return errors.New("a freeze holds in every namespace, so leave out -n; to stop a writer in one, apply a RateLimitPolicy with limit 0 there")
	}
	if err := checkConfinable(subject); err != nil && o.confine {
		return err
	}
	end, err := endOf(o.span)
	if err != nil {
		return err
	}
	everything := []v1alpha1.Operation{v1alpha1.OperationAll}
	freeze := freezeOf(subject)
	freeze.Labels = map[string]string{v1alpha1.FreezeLabel: "true"}
	freeze.Spec = v1alpha1.PolicySpec{
		Algorithm: v1alpha1.TokenBucket, Period: "1s", Per: []v1alpha1.Dimension{v1alpha1.PerUser, v1alpha1.PerNamespace}, Mode: v1alpha1.ModeEnforce,
		Subjects: []v1alpha1.Subject{*subject}, ExpiresAt: end, Message: o.reason,
		// A wildcard never matches Events.
		ResourceRules: []v1alpha1.ResourceRule{{Resources: []string{"*/*"}, Operations: everything}, {Resources: []string{"events"}, Operations: everything}},
	}

	if err := a.connect(); err != nil {
		return err
	}
	if freeze.Spec.IncludeProtected, err = o.checkHarm(a, subject); err != nil {
		return err
	}
	if err := a.write(func() error { return applyFreeze(a, freeze) }); err != nil {
		return err
	}
	undo := "sluice unfreeze " + asFlag(subject)
	// Under a flood that slows the API server, this is what lets Sluice confirm the freeze.
	if o.confine && a.dryRun != "client" {
		if err := confine(a, freeze, subject); err != nil {
			return fmt.Errorf("the policy cslp/%s is stored, but the writer is not confined: %w; to remove it, run: %s", freeze.Name, err, undo)
		}
	}
	if err := a.awaitReady(freeze, &freeze.Status.Conditions); err != nil {
		return fmt.Errorf("the policy cslp/%s is stored, but %w; to remove it, run: %s", freeze.Name, err, undo)
	}

	// This comes last, so that the question does not delay the freeze.
	warnIfUnseen(a, subject)

	freeze.TypeMeta = freezeOf(subject).TypeMeta // the client clears it
	spared := "Reads, Lease renewals and the clean-up of terminating objects still pass."
	if !freeze.Spec.IncludeProtected {
		spared += " So do writes in protected namespaces."
	}
	if o.confine || a.client.Get(a.ctx(), client.ObjectKeyFromObject(freeze), &flowcontrolv1.FlowSchema{}) == nil { // a new end keeps it
		spared += " Until then, the FlowSchema of the same name makes all of its requests queue, so it may lose its leadership."
	}
	return a.report(freeze,
		fmt.Sprintf("The policy cslp/%s refuses the writes of %s %s.", freeze.Name, describe(subject), until(end, o.span)), spared, "To undo this, run: "+undo)
}

// applyFreeze creates the policy, or gives an existing one its new end, and reads the result into freeze.
func applyFreeze(a *action, freeze *v1alpha1.ClusterRateLimitPolicy) error {
	// A freeze that is renewed without a reason keeps the one that it has.
	var old v1alpha1.ClusterRateLimitPolicy
	if err := a.client.Get(a.ctx(), client.ObjectKeyFromObject(freeze), &old); client.IgnoreNotFound(err) != nil {
		return err
	}
	freeze.Spec.Message = cmp.Or(freeze.Spec.Message, old.Spec.Message)

	manifest, err := json.Marshal(freeze)
	if err != nil {
		return err
	}
	return a.client.Patch(a.ctx(), freeze, client.RawPatch(types.ApplyPatchType, manifest), client.ForceOwnership)
}
