package explain

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/cli/policyfile"
	"sluice.dev/sluice/internal/policy"
)

// maxObjectFile is over the largest request that an API server takes.
const maxObjectFile = 4 << 20

// A manifest is the file that --object names. It is empty without that flag.
type manifest struct {
	metav1.PartialObjectMetadata
	text []byte
}

func (o *options) readObject() (m manifest, err error) {
	if o.object == "" {
		return m, nil
	}
	if m.text, err = policyfile.ReadObject(o.object, maxObjectFile); err == nil {
		err = json.Unmarshal(m.text, &m.PartialObjectMetadata)
	}
	if err != nil {
		return m, fmt.Errorf("--object %s: %w", o.object, err)
	}
	return m, nil
}

// manifestFrom takes an object that was read from the cluster, or nil.
func manifestFrom(text []byte, err error) (m manifest, _ error) {
	if m.text = text; err == nil && text != nil {
		err = json.Unmarshal(text, &m.PartialObjectMetadata)
	}
	return m, err
}

// addTo makes the manifest the new object of a write, or for a deletion the old one.
// The flags --labels and --owner override what the manifest says.
func (m *manifest) addTo(w *policy.Write) {
	isDelete := w.Operation == v1alpha1.OperationDelete
	w.Content.ObjectUnknown = !isDelete
	w.Content.OldObjectUnknown = isDelete || w.Operation == v1alpha1.OperationUpdate
	if m.text == nil {
		return
	}
	w.Name = cmp.Or(w.Name, m.Name)
	w.Object = &policy.Object{
		Labels: labels.Merge(m.Labels, w.Object.Labels), Owner: cmp.Or(w.Object.Owner, policy.ControllerOf(m.OwnerReferences)), Size: len(m.text),
	}
	if isDelete {
		w.Content.OldObject, w.Content.OldObjectUnknown = m.text, false
	} else {
		w.Content.Object, w.Content.ObjectUnknown = m.text, false
	}
}

func (o *options) addExtras(w *policy.Write) (err error) {
	if len(o.extras) == 0 {
		return nil
	}
	extra := map[string][]string{}
	for _, pair := range o.extras {
		key, value, ok := strings.Cut(pair, "=")
		if !ok || key == "" {
			return fmt.Errorf("--as-user-extra is %q: want key=value", pair)
		}
		extra[key] = append(extra[key], value)
	}
	w.Content.Extra, err = json.Marshal(extra)
	return err
}
