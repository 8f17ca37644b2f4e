package act

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/policy"
)

// writerFlags are the flags that name one user, group or service account.
type writerFlags struct {
	user, group, serviceAccount string
}

func (w *writerFlags) addFlags(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&w.user, "user", "", "the writer is this user")
	flags.StringVar(&w.group, "group", "", "the writers are this group")
	flags.StringVar(&w.serviceAccount, "serviceaccount", "", "the writer is this service account, as NAMESPACE:NAME")
	command.MarkFlagsMutuallyExclusive("user", "group", "serviceaccount")
}

// subject returns nil if no writer is named. Both spellings of a service account give one subject.
func (w *writerFlags) subject() (*v1alpha1.Subject, error) {
	namespace, name, isAccount := policy.ServiceAccount(w.user)
	if w.serviceAccount != "" {
		if namespace, name, isAccount = policy.ServiceAccount(w.serviceAccount); !isAccount {
			namespace, name, isAccount = strings.Cut(w.serviceAccount, ":")
		}
		if !isAccount || namespace == "" || name == "" {
			return nil, fmt.Errorf("--serviceaccount is %q: write NAMESPACE:NAME, such as team-a:runner", w.serviceAccount)
		}
	}
	switch {
	case isAccount:
		return &v1alpha1.Subject{Kind: v1alpha1.SubjectServiceAccount, Namespace: namespace, Name: name}, nil
	case w.user != "":
		return &v1alpha1.Subject{Kind: v1alpha1.SubjectUser, Name: w.user}, nil
	case w.group != "":
		return &v1alpha1.Subject{Kind: v1alpha1.SubjectGroup, Name: w.group}, nil
	}
	return nil, nil
}

// requiredSubject is subject for a command that cannot do without one.
func (w *writerFlags) requiredSubject() (*v1alpha1.Subject, error) {
	subject, err := w.subject()
	if subject == nil && err == nil {
		return nil, errors.New("name the writer with --user, --group or --serviceaccount")
	}
	return subject, err
}

func fullName(s *v1alpha1.Subject) string {
	if s.Kind == v1alpha1.SubjectServiceAccount {
		return s.Namespace + ":" + s.Name
	}
	return s.Name
}

// describe returns a subject in words, such as "service account team-a:runner".
func describe(s *v1alpha1.Subject) string {
	return strings.Replace(strings.ToLower(string(s.Kind)), "serviceaccount", "service account", 1) + " " + display.Name(fullName(s))
}

// asFlag spells a subject for a command line that can be pasted.
func asFlag(s *v1alpha1.Subject) string {
	return "--" + strings.ToLower(string(s.Kind)) + " " + display.ShellWord(fullName(s))
}
