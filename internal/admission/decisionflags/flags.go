// Package decisionflags holds the flags that change a decision. The server takes
// them, and the commands that predict its decisions take the same ones.
//
// Locking: there is none. Flags are set once, before anything reads them.
package decisionflags

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/utils/clock"

	"sluice.dev/sluice/internal/admission"
	"sluice.dev/sluice/internal/exemption"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/limiter"
)

// Flags are the values of those flags.
type Flags struct {
	Name, Namespace, ServiceAccount string
	MaxDelay, MaxRetryAfter         time.Duration

	protected exemption.Protection
}

// AddFlags declares the flags, and sets their defaults.
func (f *Flags) AddFlags(flags *pflag.FlagSet) {
	f.protected = exemption.DefaultProtection()
	flags.StringVar(&f.Name, "name", "sluice",
		"name of the installation's Service, roles and ValidatingWebhookConfiguration; the CA is in the Secret NAME-ca")
	flags.StringVar(&f.Namespace, "own-namespace", "sluice-system", "Sluice's own namespace, which is never limited")
	flags.StringVar(&f.ServiceAccount, "own-service-account", "sluice", "Sluice's own service account, which is never limited")
	flags.DurationVar(&f.MaxDelay, "max-delay", time.Second, "longest that a LeakyBucket holds a request")
	flags.DurationVar(&f.MaxRetryAfter, "max-retry-after", 10*time.Second, "longest wait that a Retry-After header tells a refused client")
	flags.Var((*list)(&f.protected.Users), "protected-users", "users that only a policy with includeProtected limits; * matches any text")
	flags.Var((*list)(&f.protected.Groups), "protected-groups", "groups that only a policy with includeProtected limits")
	flags.Var((*list)(&f.protected.Namespaces), "protected-namespaces", "namespaces that only a policy with includeProtected limits")
	flags.Var((*list)(&f.protected.ExtraUsers), "protected-extra-users", "users to add to --protected-users")
	flags.Var((*list)(&f.protected.ExtraGroups), "protected-extra-groups", "groups to add to --protected-groups")
	flags.Var((*list)(&f.protected.ExtraNamespaces), "protected-extra-namespaces", "namespaces to add to --protected-namespaces")
	flags.Var((*list)(&f.protected.Infrastructure), "protected-infrastructure",
		"namespaces to protect together with their service accounts (default: those of Calico, Cilium and OpenShift, if the cluster has them)")
}

// maxWebhookTimeout is the longest that an API server can be told to wait.
const maxWebhookTimeout = 30 * time.Second

// Validate checks what the flags' types do not.
func (f *Flags) Validate() error {
	switch {
	case f.MaxDelay < 0 || f.MaxDelay >= maxWebhookTimeout:
		return fmt.Errorf("--max-delay is %v, want from 0s to under the webhook's timeout, which is %v at most", f.MaxDelay, maxWebhookTimeout)
	case f.MaxRetryAfter < 0:
		return errors.New("--max-retry-after is negative")
	}
	return nil
}

// Protection returns the protected lists, with Sluice itself added.
func (f *Flags) Protection() exemption.Protection {
	p := f.protected
	p.OwnUser = policy.ServiceAccountUser(f.Namespace, f.ServiceAccount)
	p.Users = append(slices.Clone(p.Users), p.OwnUser)
	p.Namespaces = append(slices.Clone(p.Namespaces), f.Namespace)
	p.OwnNamespace, p.OwnName = f.Namespace, f.Name
	return p
}

// Assessor returns an assessor for a cluster that serves the given API groups.
func (f *Flags) Assessor(apiGroups []string, labels policy.NamespaceLabels) admission.Assessor {
	table := exemption.NewTable(f.Protection(), apiGroups)
	return admission.Assessor{Exemptions: func() *exemption.Table { return table }, NamespaceLabels: labels}
}

// Decider returns a decider that follows the flags.
func (f *Flags) Decider(assessor admission.Assessor, store limiter.Store, clock clock.PassiveClock) *admission.Decider {
	return &admission.Decider{Assessor: assessor, Store: store, Clock: clock, MaxDelay: f.MaxDelay, MaxRetryAfter: f.MaxRetryAfter}
}

// A list is a flag of comma-separated values. Unlike pflag's, it takes its last
// value when it is given twice.
type list []string

func (l *list) Type() string { return "strings" }

func (l *list) String() string { return strings.Join(*l, ",") }

func (l *list) Set(text string) (err error) {
	reader := csv.NewReader(strings.NewReader(text))
	reader.TrimLeadingSpace = true
	if *l, err = reader.Read(); errors.Is(err, io.EOF) {
		*l = list{} // an empty list is not the same as none
		return nil
	}
	return err
}
