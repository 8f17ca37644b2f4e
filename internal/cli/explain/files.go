package explain

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"sluice.dev/sluice/internal/admission/lockout"
	"sluice.dev/sluice/internal/cli"
	"sluice.dev/sluice/internal/cli/builtin"
	"sluice.dev/sluice/internal/cli/policyfile"
	"sluice.dev/sluice/internal/policy"
)

// A fileSource knows only the files, and Kubernetes' built-in resources.
type fileSource struct {
	command *cobra.Command
	set     *policyfile.Set
}

func readFiles(command *cobra.Command, paths []string, namespace string) (*fileSource, error) {
	set, err := policyfile.Load(policyfile.OptionsOf(command, paths, namespace))
	return &fileSource{command, set}, err
}

func (s *fileSource) complete(w *policy.Write) (*metav1.APIResource, error) {
	if w.User == "" {
		return nil, errors.New("with -f, say who writes: give --as")
	}
	// The core group comes first, so it wins if two groups have a resource of that name.
	r := &w.Resource
	for _, list := range slices.Concat(builtin.Resources(), s.set.CustomResources) {
		group := schema.FromAPIVersionAndKind(list.GroupVersion, "").Group
		i := slices.IndexFunc(list.APIResources, func(known metav1.APIResource) bool { return isCalled(&known, r.Name) })
		if i < 0 || r.Group != "" && r.Group != group {
			continue
		}
		r.Group, r.Name = group, list.APIResources[i].Name
		if r.Subresource != "" && !slices.ContainsFunc(list.APIResources, func(known metav1.APIResource) bool { return known.Name == r.Name+"/"+r.Subresource }) {
			return nil, noSubresource(*r)
		}
		return &list.APIResources[i], nil
	}
	if r.Group == "" {
		return nil, fmt.Errorf("with -f, write a built-in resource, such as deployments, "+
			"or any other with its group, such as widgets.example.com: %q is neither", r.Name)
	}
	cli.Warn(s.command, r.String()+" is not built in, and no file has its CRD, so it is taken for a namespaced custom resource")
	return &metav1.APIResource{Namespaced: true}, nil
}

// isCalled reports whether kubectl would take a name for a resource.
func isCalled(r *metav1.APIResource, name string) bool {
	return !strings.Contains(r.Name, "/") && (name == r.Name || strings.EqualFold(name, r.Kind) || slices.Contains(r.ShortNames, name))
}

func (s *fileSource) policies(string) ([]*policy.Policy, error) { return s.set.Policies, nil }

func (s *fileSource) labels(namespace string) (map[string]string, error) {
	if s.set.Namespaces[namespace] == nil {
		cli.Warn(s.command, "a policy selects namespaces by label, and no file has Namespace "+namespace+", so it is taken to have none")
	}
	return s.set.Labels(namespace), nil
}

func (s *fileSource) apiGroups() ([]string, error) { return s.set.APIGroups, nil }

func (*fileSource) lockouts(*policy.Snapshot) *lockout.Tracker { return &lockout.Tracker{} }

func (*fileSource) object(*policy.Write) ([]byte, error) { return nil, nil }

func (s *fileSource) guard() (*policy.Policy, string, error) { return s.set.Guard, "", nil }
