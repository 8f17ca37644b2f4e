package recommend

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/cli"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/history"
)

// valuesKey is the annotation in which a chart says where a policy's values are, such as policies.creates.
const valuesKey = v1alpha1.GroupName + "/values-key"

type manifest struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        metav1.ObjectMeta    `json:"metadata"`
	Spec            *v1alpha1.PolicySpec `json:"spec"`
}

// values are the values of a chart, by the two parts of a key such as policies.creates.
type values map[string]map[string]limits

type limits struct {
	Limit     int32               `json:"limit"`
	Burst     *int32              `json:"burst,omitempty"`
	Overrides []v1alpha1.Override `json:"overrides,omitempty"`
}

func printPolicies(w io.Writer, seen *observation, all []*advice, headroom float64) error {
	var text strings.Builder
	writeHeader(&text, seen, headroom)
	for _, a := range all {
		// Applying an invalid policy would drop the fields that this version does not know.
		// Applying a freeze would bring it back if it has been lifted since.
		if a.Err != nil || a.labels[v1alpha1.FreezeLabel] == "true" {
			continue
		}
		text.WriteString("---\n")
		for _, reason := range a.reasons {
			comment(&text, reason)
		}
		annotations := maps.Clone(a.annotations)
		delete(annotations, corev1.LastAppliedConfigAnnotation)
		if err := writeYAML(&text, manifest{
			metav1.TypeMeta{APIVersion: apiVersion, Kind: a.Kind()},
			metav1.ObjectMeta{Name: a.Name, Namespace: a.Namespace, Labels: a.labels, Annotations: annotations}, a.spec,
		}); err != nil {
			return err
		}
	}
	if v := valuesOf(all); len(v) > 0 {
		var yaml strings.Builder
		if err := writeYAML(&yaml, v); err != nil {
			return err
		}
		comment(&text, "\nHelm manages some of these policies, and its next upgrade would undo an apply.\n"+
			"Set these values instead. The flag --helm-values prints them alone.\n\n"+yaml.String())
	}
	_, err := io.WriteString(w, text.String())
	return err
}

func writeHeader(text *strings.Builder, seen *observation, headroom float64) {
	comment(text, fmt.Sprintf("These limits are from %s of %s. The headroom is %v times the need, rounded up.",
		display.Duration(seen.span), seen.where, headroom))
	for _, caveat := range seen.caveats {
		comment(text, "Warning: "+caveat)
	}
}

func printValues(w io.Writer, seen *observation, all []*advice, headroom float64) error {
	if !slices.ContainsFunc(all, func(a *advice) bool { return a.annotations[valuesKey] != "" }) {
		return errors.New("there are no values to set: no policy has the annotation " + valuesKey)
	}
	var text strings.Builder
	writeHeader(&text, seen, headroom)
	for _, a := range all {
		if a.changes() || a.wasOver() {
			comment(&text, "\n"+a.Name+":\n"+strings.Join(a.reasons, "\n"))
		}
	}
	v := valuesOf(all)
	switch isUncertain := func(a *advice) bool { return a.Spec.Limit > 0 && (a.span < minObservation || a.incomplete) }; {
	case len(v) > 0:
	case slices.ContainsFunc(all, isUncertain):
		comment(&text, "There is no new value, but too little was seen to say that the present ones fit.")
	default:
		comment(&text, "No value needs to change.")
	}
	if err := writeYAML(&text, v); err != nil {
		return err
	}
	_, err := io.WriteString(w, text.String())
	return err
}

func (a *advice) changesValues() bool {
	return strings.Contains(a.annotations[valuesKey], ".") && a.changes()
}

func (a *advice) changes() bool { return !equality.Semantic.DeepEqual(a.spec, &a.Spec) }

func (p *observedPolicy) wasOver() bool {
	return slices.ContainsFunc(p.demands, func(d history.Demand) bool { return d.Over })
}

func valuesOf(all []*advice) values {
	v := values{}
	for _, a := range all {
		if !a.changesValues() {
			continue
		}
		section, name, _ := strings.Cut(a.annotations[valuesKey], ".")
		if v[section] == nil {
			v[section] = map[string]limits{}
		}
		v[section][name] = limits{a.spec.Limit, a.spec.Burst, a.spec.Overrides}
	}
	return v
}

// writeYAML escapes whatever a terminal would act on, as -o yaml does.
func writeYAML[T manifest | values](w io.Writer, value T) error {
	return new(cli.Output("yaml")).Print(w, document[T]{value})
}

// A document is a result that has no table.
type document[T manifest | values] struct{ value T }

func (d document[T]) MarshalJSON() ([]byte, error) { return json.Marshal(d.value) }
func (document[T]) Describe(*cli.Table)            {}

// comment writes text so that no part of it can pass for YAML, or act on a terminal.
func comment(w *strings.Builder, text string) {
	for line := range strings.Lines(display.Lines(text)) {
		w.WriteString(strings.TrimRight("# "+line, " \n") + "\n")
	}
}
