package condition

import (
	"sync"

	"github.com/google/cel-go/cel"
	"k8s.io/apimachinery/pkg/util/version"
	apiservercel "k8s.io/apiserver/pkg/cel"
	"k8s.io/apiserver/pkg/cel/environment"
)

// environmentOnce builds the environment for the first policy that has a condition.
var environmentOnce = sync.OnceValues(newEnvironment)

func newEnvironment() (*cel.Env, error) {
	request, namespace := requestType(), namespaceType()
	set, err := environment.MustBaseEnvSet(environment.DefaultCompatibilityVersion()).Extend(environment.VersionedOptions{
		IntroducedVersion: version.MajorMinor(1, 0),
		DeclTypes:         []*apiservercel.DeclType{request, namespace},
		EnvOptions: []cel.EnvOption{
			cel.Variable("object", cel.DynType),
			cel.Variable("oldObject", cel.DynType),
			cel.Variable("request", request.CelType()),
			cel.Variable("namespaceObject", namespace.CelType()),
		},
	}, environment.StrictCostOpt)
	if err != nil {
		return nil, err
	}
	return set.Env(environment.NewExpressions)
}

type fieldTypes = map[string]*apiservercel.DeclType

func objectType(name string, fields fieldTypes) *apiservercel.DeclType {
	declared := map[string]*apiservercel.DeclField{}
	for name, t := range fields {
		declared[name] = apiservercel.NewDeclField(name, t, false, nil, nil)
	}
	return apiservercel.NewObjectType("kubernetes."+name, declared)
}

// requestType has the fields that a ValidatingAdmissionPolicy's request has.
func requestType() *apiservercel.DeclType {
	const unbounded = -1
	text := apiservercel.StringType
	texts := apiservercel.NewListType(text, unbounded)
	kind := objectType("GroupVersionKind", fieldTypes{"group": text, "version": text, "kind": text})
	resource := objectType("GroupVersionResource", fieldTypes{"group": text, "version": text, "resource": text})
	return objectType("AdmissionRequest", fieldTypes{
		"kind": kind, "resource": resource, "subResource": text,
		"requestKind": kind, "requestResource": resource, "requestSubResource": text,
		"name": text, "namespace": text, "operation": text, "dryRun": apiservercel.BoolType, "options": apiservercel.DynType,
		"userInfo": objectType("UserInfo", fieldTypes{
			"username": text, "uid": text, "groups": texts, "extra": apiservercel.NewMapType(text, texts, unbounded),
		}),
	})
}

// namespaceType has only what Sluice keeps of a namespace. An expression that
// reads more does not compile, which is better than finding it always absent.
func namespaceType() *apiservercel.DeclType {
	text := apiservercel.StringType
	return objectType("Namespace", fieldTypes{
		"metadata": objectType("NamespaceMetadata", fieldTypes{"name": text, "labels": apiservercel.NewMapType(text, text, -1)}),
	})
}
