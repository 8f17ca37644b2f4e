package webhook

import (
	"bytes"
	"errors"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/policy"
)

// A client can put hundreds of thousands of items in a list of a review, and a slice of
// them would take many times the size of the review. So each type here keeps only what
// a decision needs of its list.

// finalizers is what a decision needs of an object's finalizers.
type finalizers struct {
	// distinct has no copies, which a client can add even to a terminating object.
	distinct            []string
	orphans, foreground bool
}

func (f *finalizers) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	return forEachItem(dec, func() error {
		item, err := dec.ReadValue()
		if err != nil {
			return err
		}
		name, _ := cutString(item)
		f.orphans = f.orphans || string(name) == metav1.FinalizerOrphanDependents
		f.foreground = f.foreground || string(name) == metav1.FinalizerDeleteDependents
		if len(f.distinct) < policy.MaxFinalizers && !slices.Contains(f.distinct, string(name)) {
			f.distinct = append(f.distinct, string(name))
		}
		return nil
	})
}

// controller is the first of an object's owner references that controls it.
type controller policy.Owner

func (c *controller) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	found := false
	return forEachItem(dec, func() error {
		if found {
			return dec.SkipValue()
		}
		var owner controller
		err := forEachField(dec, func(field []byte) (err error) {
			switch string(field) {
			case "kind":
				owner.Kind, err = readText(dec)
			case "name":
				owner.Name, err = readText(dec)
			case "controller":
				found = dec.PeekKind() == 't'
				fallthrough
			default:
				_, err = dec.ReadValue()
			}
			return err
		})
		if found {
			*c = owner
		}
		return err
	})
}

// hasItems says whether a list has any item.
type hasItems bool

func (h *hasItems) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	return forEachItem(dec, func() error {
		*h = true
		return dec.SkipValue()
	})
}

// groups are all needed, so their slice is made once, at its full size.
type groups []string

func (g *groups) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	list, err := dec.ReadValue()
	if err != nil {
		return err
	}
	*g = make(groups, 0, countStrings(list))
	return json.Unmarshal(list, (*[]string)(g), lenient())
}

// countStrings returns how many strings some JSON has at most.
func countStrings(json []byte) int { return bytes.Count(json, []byte(`"`)) / 2 }

// forEachItem reads a list or a null. It calls read for each item, which must consume it.
func forEachItem(dec *jsontext.Decoder, read func() error) error {
	switch start, err := dec.ReadToken(); {
	case err != nil || start.Kind() == 'n':
		return err
	case start.Kind() != '[':
		return errors.New("not a list")
	}
	for dec.PeekKind() != ']' {
		if err := read(); err != nil {
			return err
		}
	}
	_, err := dec.ReadToken()
	return err
}
