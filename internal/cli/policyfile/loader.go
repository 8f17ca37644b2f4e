package policyfile

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	k8slabels "k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/storage/names"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/cli/builtin"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/policy"
)

// These bound the time that checking takes, over all files.
const (
	maxPolicies  = 5000
	maxSpecBytes = 2 << 20
	maxProblems  = 1000
	// The time that the schema takes grows with the square of its errors.
	maxSpecValues = 10_000
)

// A loader sorts manifests into a Set.
type loader struct {
	Set
	problems []Problem

	namespace           string
	kinds               map[string]*kind
	seen                map[string]Source
	policies, specBytes int
	// full is set once a bound is passed. Nothing more is added then.
	full bool
}

func newLoader(namespace string) (*loader, error) {
	l := &loader{
		Set:       Set{Manifests: map[string]Manifest{}, Namespaces: map[string]map[string]string{}},
		namespace: namespace, kinds: map[string]*kind{}, seen: map[string]Source{},
	}
	definitions, err := ownDefinitions()
	if err != nil {
		return nil, err
	}
	for _, definition := range definitions {
		if l.kinds[definition.Spec.Names.Kind], err = compileKind(definition); err != nil {
			return nil, err
		}
		l.CustomResources = append(l.CustomResources, builtin.ResourcesOf(definition))
	}
	return l, nil
}

func (l *loader) report(problem Problem) {
	if len(l.problems) >= maxProblems && !l.full {
		l.problems, l.full = append(l.problems, Problem{File: problem.File, Line: problem.Line, Message: fmt.Sprintf("checking stops here, after %d problems", maxProblems)}), true
	} else if !l.full {
		l.problems = append(l.problems, problem)
	}
}

func (l *loader) add(file string, d document) {
	gvk := d.object.GroupVersionKind()
	source := Source{file, fmt.Sprintf("%s %q", display.Name(gvk.Kind), display.Shorten(cmp.Or(d.object.GetName(), d.object.GetGenerateName()))), d.node}
	var err error
	switch {
	case gvk.Kind == "" || gvk.Version == "":
		l.report(Problem{File: file, Line: d.node.Line, Message: "apiVersion or kind is missing"})
	case d.object.IsList():
		err = l.addItems(file, d)
	case gvk.Group == "" && gvk.Kind == "Namespace":
		var labels map[string]string
		labels, _, err = unstructured.NestedNullCoercingStringMap(d.object.Object, "metadata", "labels")
		l.Namespaces[d.object.GetName()] = k8slabels.Merge(labels, policy.BareNamespace(d.object.GetName()))
	case gvk.Group == "apiextensions.k8s.io" && gvk.Kind == "CustomResourceDefinition":
		var definition apiextensionsv1.CustomResourceDefinition
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(d.object.Object, &definition)
		l.APIGroups, l.CustomResources = append(l.APIGroups, definition.Spec.Group), append(l.CustomResources, builtin.ResourcesOf(&definition))
	case gvk.Group == "apiregistration.k8s.io" && gvk.Kind == "APIService":
		var group string
		group, _, err = unstructured.NestedString(d.object.Object, "spec", "group")
		l.APIGroups = append(l.APIGroups, group)
	case l.kinds[gvk.Kind] != nil && d.object.GetAPIVersion() == apiVersion:
		l.addOwn(source, d.object)
	// Another project has a RateLimitPolicy too, but any other of these kinds is Sluice's with a mistyped group.
	case strings.Contains(strings.ToLower(d.object.GetAPIVersion()), "sluice"), l.kinds[gvk.Kind] != nil && (gvk.Kind != "RateLimitPolicy" || gvk.Group == ""):
		l.report(source.Problem("kind", fmt.Sprintf("unknown kind %q of %q: want RateLimitPolicy, ClusterRateLimitPolicy, RateLimitGrant or StorageGuard of %s",
			display.Shorten(gvk.Kind), display.Shorten(d.object.GetAPIVersion()), apiVersion)))
	default:
		l.Skipped = append(l.Skipped, source.object+" of "+display.Name(d.object.GetAPIVersion()))
	}
	if err != nil {
		l.report(source.Problem("", err.Error()))
	}
}

func (l *loader) addItems(file string, list document) error {
	items, _ := find(list.node, "items")
	i := -1
	return list.object.EachListItem(func(item runtime.Object) error {
		node := list.node // Items that came from a merge have no node of their own.
		if i++; items != list.node {
			node = resolved(items.Content[i])
		}
		if !l.full {
			l.add(file, document{item.(*unstructured.Unstructured), node})
		}
		return nil
	})
}

// addOwn adds a policy, a grant or the storage guard.
func (l *loader) addOwn(source Source, object *unstructured.Unstructured) {
	written, _ := json.Marshal(object.Object["spec"]) // it came from JSON
	if l.policies, l.specBytes = l.policies+1, l.specBytes+len(written); l.policies > maxPolicies || l.specBytes > maxSpecBytes {
		l.report(source.Problem("", fmt.Sprintf("the files may hold %d policies and grants at most, with %d MiB in their specs: check fewer at a time", maxPolicies, maxSpecBytes>>20)))
		l.full = true
		return
	}
	if separators(written) > maxSpecValues {
		l.report(source.Problem("spec", fmt.Sprintf("a spec may have %d values at most", maxSpecValues)))
		return
	}
	if prefix := object.GetGenerateName(); prefix != "" && object.GetName() == "" {
		object.SetName(fmt.Sprintf("%.*s%05d", names.MaxGeneratedNameLength, prefix, l.policies)) // the API server's suffix is random
	}
	meta, spec, mistakes := l.kinds[object.GetKind()].admit(object, l.namespace)
	for _, m := range mistakes {
		l.report(source.Problem(m.field, m.message))
	}
	if len(mistakes) > 0 {
		return
	}
	name := object.GetKind() + " " + strings.TrimPrefix(meta.Namespace+"/"+meta.Name, "/")
	if first, ok := l.seen[name]; ok {
		l.report(source.Problem("metadata.name", name+" is defined twice: the first is at "+first.Problem("metadata.name", "").Place()))
		return
	}
	l.seen[name] = source
	if err := l.compile(source, object.GetKind(), meta, spec); err != nil {
		field, _, _ := strings.Cut(err.Error(), ":")
		l.report(source.Problem(field, err.Error()))
	}
}

func (l *loader) compile(source Source, kind string, meta *metav1.ObjectMeta, spec []byte) error {
	if kind == "RateLimitGrant" {
		g := policy.CompileGrant(meta, spec, &v1alpha1.GrantStatus{})
		if g.Err == nil {
			l.Grants = append(l.Grants, Grant{g, source})
		}
		return g.Err
	}
	if kind == "RateLimitLockout" { // it is Sluice's own record, which an export of the cluster may have
		l.Skipped = append(l.Skipped, source.object+" of "+apiVersion)
		return nil
	}
	if kind == policy.GuardKind {
		l.Guard = policy.CompileGuard(meta, spec)
		return l.Guard.Err
	}
	p := policy.Compile(meta, spec)
	if p.Err == nil {
		l.Policies, l.Manifests[p.Key()] = append(l.Policies, p), Manifest{source, meta.Labels, meta.Annotations}
	}
	return p.Err
}
