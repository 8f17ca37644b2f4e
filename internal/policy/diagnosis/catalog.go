package diagnosis

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/discovery"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/policy"
)

// A Catalog is what the cluster serves.
type Catalog struct {
	resources []servedResource

	// unlisted are the groups whose server did not answer. They may hold anything.
	unlisted sets.Set[string]
}

type servedResource struct {
	policy.Resource
	namespaced bool
	operations []v1alpha1.Operation
	aliases    []string // the kind and short names, in lower case
}

// ruleName returns the resource as a rule writes it.
func (s *servedResource) ruleName() string { return strings.TrimSuffix(s.Name+"/"+s.Subresource, "/") }

// NewCatalog takes what discovery's ServerGroupsAndResources has returned. It
// accepts an error that only says that some API groups did not answer.
func NewCatalog(lists []*metav1.APIResourceList, err error) (*Catalog, error) {
	c := &Catalog{unlisted: sets.New[string]()}
	if partial, ok := errors.AsType[*discovery.ErrGroupDiscoveryFailed](err); ok {
		for version := range partial.Groups {
			c.unlisted.Insert(version.Group)
		}
	} else if err != nil {
		return nil, err
	}
	for _, list := range lists {
		group := schema.FromAPIVersionAndKind(list.GroupVersion, "").Group
		for i := range list.APIResources {
			c.resources = append(c.resources, describe(group, &list.APIResources[i]))
		}
	}
	if len(c.resources) == 0 {
		return nil, errors.New("the API server lists no resource")
	}
	// Discovery's order differs from call to call, and a finding must not.
	slices.SortFunc(c.resources, func(a, b servedResource) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Subresource, b.Subresource),
			slices.Compare(a.operations, b.operations), slices.Compare(a.aliases, b.aliases))
	})
	return c, nil
}

func describe(group string, r *metav1.APIResource) servedResource {
	name, subresource, _ := strings.Cut(r.Name, "/")
	s := servedResource{Resource: policy.Resource{Group: group, Name: name, Subresource: subresource}, namespaced: r.Namespaced}
	if subresource == "" {
		s.aliases = append([]string{strings.ToLower(r.Kind)}, r.ShortNames...)
	} else if s.IsConnection() {
		s.operations = []v1alpha1.Operation{v1alpha1.OperationConnect}
		return s
	}
	has := func(verb string) bool { return slices.Contains(r.Verbs, verb) }
	if has("create") {
		s.operations = append(s.operations, v1alpha1.OperationCreate)
	}
	if has("update") || has("patch") {
		s.operations = append(s.operations, v1alpha1.OperationUpdate)
	}
	if has("delete") {
		s.operations = append(s.operations, v1alpha1.OperationDelete)
	}
	return s
}

// namesNothing reports whether a rule is certain to name no resource of the cluster.
func (c *Catalog) namesNothing(rule policy.Rule) bool {
	return !c.unlisted.HasAny(rule.Groups...) && !slices.ContainsFunc(c.resources, func(s servedResource) bool { return rule.Names(s.Resource) })
}

// didYouMean says that a rule of one resource names nothing, and what it most likely meant.
func (c *Catalog) didYouMean(rule policy.Rule) string {
	if resource := rule.Resources[0]; resource != policy.Wildcard && resource != "*/*" {
		nearest := c.nearest(resource)
		return fmt.Sprintf("The cluster has no resource %q in apiGroups %q. Did you mean %q in %q?", resource, rule.Groups, nearest.ruleName(), nearest.Group)
	}
	return fmt.Sprintf("The cluster has no API group %q. Did you mean %q?", rule.Groups[0], c.nearestGroup(rule.Groups[0]))
}

// nearest returns the resource that a rule most likely meant.
func (c *Catalog) nearest(written string) *servedResource {
	written = strings.ToLower(written)
	var best *servedResource
	least := 0
	for i := range c.resources {
		s := &c.resources[i]
		distance := levenshtein.ComputeDistance(written, s.ruleName())
		if slices.Contains(s.aliases, written) {
			distance = 0
		}
		if best == nil || distance < least {
			best, least = s, distance
		}
	}
	return best
}

// nearestGroup returns the API group that a rule most likely meant.
func (c *Catalog) nearestGroup(group string) string {
	if group == "core" || group == "v1" {
		return ""
	}
	return slices.MinFunc(c.resources, func(a, b servedResource) int {
		return cmp.Compare(levenshtein.ComputeDistance(group, a.Group), levenshtein.ComputeDistance(group, b.Group))
	}).Group
}
