package policyfile

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	metavalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"sigs.k8s.io/yaml"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/config/crd"
	"sluice.dev/sluice/internal/display"
)

const apiVersion = v1alpha1.GroupName + "/v1alpha1"

// A kind is a CRD, compiled by the API server's own libraries.
type kind struct {
	namespaced bool
	structure  *schema.Structural
	schema     validation.SchemaValidator
	rules      *cel.Validator
}

func ownDefinitions() (definitions []*apiextensionsv1.CustomResourceDefinition, err error) {
	files, err := fs.Glob(crd.Manifests(), "*.yaml")
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		text, err := fs.ReadFile(crd.Manifests(), file)
		if err != nil {
			return nil, err
		}
		var definition apiextensionsv1.CustomResourceDefinition
		if err := yaml.Unmarshal(text, &definition); err != nil {
			return nil, err
		}
		definitions = append(definitions, &definition)
	}
	return definitions, nil
}

func compileKind(definition *apiextensionsv1.CustomResourceDefinition) (k *kind, err error) {
	var props apiextensions.JSONSchemaProps
	if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(
		definition.Spec.Versions[0].Schema.OpenAPIV3Schema, &props, nil); err != nil {
		return nil, err
	}
	k = &kind{namespaced: definition.Spec.Scope == apiextensionsv1.NamespaceScoped}
	if k.structure, err = schema.NewStructural(&props); err != nil {
		return nil, err
	}
	k.rules = cel.NewValidator(k.structure, true, celconfig.PerCallLimit)
	k.schema, _, err = validation.NewSchemaValidator(&props)
	return k, err
}

// A mistake is the API server's objection to one field.
type mistake struct{ field, message string }

// admit prunes, defaults and validates an object, as the API server does for a create.
// It returns the JSON of its spec, with the defaults.
func (k *kind) admit(object *unstructured.Unstructured, defaultNamespace string) (_ *metav1.ObjectMeta, spec []byte, mistakes []mistake) {
	fields := object.Object
	delete(fields, "status")
	written, _, unknown, err := objectmeta.GetObjectMetaWithOptions(fields, objectmeta.ObjectMetaOptions{ReturnUnknownFieldPaths: true})
	if err != nil {
		return nil, nil, []mistake{{"metadata", "metadata: " + err.Error()}}
	}
	if written == nil {
		return nil, nil, []mistake{{"", "metadata is missing"}}
	}
	unknown = append(unknown, pruning.PruneWithOptions(fields, k.structure, true, schema.UnknownFieldPathOptions{TrackUnknownFieldPaths: true})...)
	for _, path := range unknown[:min(len(unknown), maxProblems)] {
		mistakes = append(mistakes, mistake{path, fmt.Sprintf("unknown field %q", display.Shorten(path))})
	}
	defaulting.PruneNonNullableNullsWithoutDefaults(fields, k.structure)
	defaulting.Default(fields, k.structure)

	// The UID is left out, because two copies of one exported policy must not share their counts.
	meta := &metav1.ObjectMeta{Name: written.Name, Labels: written.Labels, Annotations: written.Annotations}
	if k.namespaced {
		meta.Namespace = cmp.Or(written.Namespace, defaultNamespace)
	}
	errs := validation.ValidateCustomResource(nil, fields, k.schema)
	errs = append(errs, listtype.ValidateListSetsAndMaps(nil, k.structure, fields)...)
	if !slices.ContainsFunc(errs, blocksRules) {
		broken, _ := k.rules.Validate(context.Background(), nil, k.structure, fields, nil, celconfig.RuntimeCELCostBudget)
		errs = append(errs, broken...)
	}
	errs = append(errs, metavalidation.ValidateObjectMeta(meta, k.namespaced, metavalidation.NameIsDNSSubdomain, field.NewPath("metadata"))...)
	for _, e := range errs {
		mistakes = append(mistakes, mistake{e.Field, fmt.Sprintf("%.1000s", strings.TrimPrefix(e.Error(), "<nil>: "))})
	}
	spec, _ = json.Marshal(fields["spec"]) // it came from JSON
	return meta, spec, mistakes
}

// blocksRules reports whether an error breaks what the CEL rules rely on. The API server skips them after the same errors.
func blocksRules(e *field.Error) bool {
	return slices.Contains([]field.ErrorType{
		field.ErrorTypeNotSupported, field.ErrorTypeRequired, field.ErrorTypeTooLong, field.ErrorTypeTooMany, field.ErrorTypeTypeInvalid,
	}, e.Type)
}
