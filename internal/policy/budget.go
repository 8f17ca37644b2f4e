package policy

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/display"
)

// A Budget says whose requests are counted together. It has a part for each
// thing that the policy's per names. All writers share a budget with no parts.
type Budget []Part

// A Part is one fact that tells a budget from the others, such as its user.
type Part struct {
	Kind  PartKind
	Value string
}

// A PartKind says what the value of a Part is.
type PartKind string

// The kinds of part. A dimension that takes a key, such as NamespaceLabel:tenant, is a kind too.
const (
	PartUser      PartKind = "user"
	PartNamespace PartKind = "namespace"
	PartResource  PartKind = "resource"
	PartName      PartKind = "name"
	PartOwnerKind PartKind = "ownerKind"
	PartOwnerName PartKind = "ownerName"
	// PartOwnerUID tells the garbage collector's budgets apart, under a policy in Losses.
	PartOwnerUID PartKind = "ownerUID"
)

// Value returns the value of a part, or "" if the budget has no such part.
func (b Budget) Value(kind PartKind) string {
	for _, part := range b {
		if part.Kind == kind {
			return part.Value
		}
	}
	return ""
}

// Tenant returns who answers for the budget of a write when a store is short of room. That
// is a namespace wherever one can be told, so that its many accounts or objects count as
// one. It is "" for a budget that all writers share.
func (b Budget) Tenant(w *Write) string {
	if namespace := b.Value(PartNamespace); namespace != "" {
		return namespace
	}
	if len(b) == 0 || len(b) == 1 && b[0].Kind == PartResource {
		return ""
	}
	home, _, _ := ServiceAccount(w.User)
	if b.Value(PartUser) != "" {
		return cmp.Or(home, w.User)
	}
	return cmp.Or(w.TargetNamespace(), home, w.User)
}

// with adds a part, unless it is empty or another dimension has added it already.
func (b Budget) with(kind PartKind, value string) Budget {
	if value == "" || b.Value(kind) != "" {
		return b
	}
	return append(b, Part{kind, value})
}

// AppendKey appends text that is equal for two budgets exactly when they have
// the same parts, in any order. Shared stores keep a hash of it, so its form is
// fixed: six values in a set order, and then any other parts with their kinds.
func (b Budget) AppendKey(key []byte) []byte {
	positional := [...]PartKind{PartUser, PartNamespace, PartResource, PartName, PartOwnerKind, PartOwnerName}
	for _, kind := range positional {
		key = appendText(key, b.Value(kind))
	}
	var others []PartKind
	for _, part := range b {
		if !slices.Contains(positional[:], part.Kind) {
			others = append(others, part.Kind)
		}
	}
	slices.Sort(others)
	for _, kind := range others {
		key = appendText(appendText(key, string(kind)), b.Value(kind))
	}
	return key
}

// appendText puts the length first, so that no text can pass for two.
func appendText(key []byte, text string) []byte {
	key = strconv.AppendInt(key, int64(len(text)), 10)
	return append(append(key, ':'), text...)
}

// Shortened returns the budget with each value cut to a length that is fit to keep and show.
func (b Budget) Shortened() Budget {
	if !slices.ContainsFunc(b, func(part Part) bool { return len(part.Value) > display.MaxName }) {
		return b
	}
	short := make(Budget, len(b))
	for i, part := range b {
		short[i] = Part{part.Kind, display.Shorten(part.Value)}
	}
	return short
}

// Fields returns the budget as a policy's status has it, where an owner stands
// in the place of the object.
func (b Budget) Fields() v1alpha1.ThrottledKey {
	key := v1alpha1.ThrottledKey{User: b.Value(PartUser), Namespace: b.Value(PartNamespace), Resource: b.Value(PartResource), Name: b.Value(PartName)}
	if owner := b.Value(PartOwnerName); key.Name == "" && owner != "" {
		key.Resource, key.Name = b.Value(PartOwnerKind), owner
	}
	key.Values = display.Shorten(b.values(func(text string) string { return text }))
	return key
}

// values words the parts that have a key, such as "tenant=acme,app=web".
func (b Budget) values(shown func(string) string) string {
	var values []string
	for _, part := range b {
		if _, key, ok := strings.Cut(string(part.Kind), ":"); ok {
			values = append(values, key+"="+shown(part.Value))
		}
	}
	return strings.Join(values, ",")
}

// Describe says whose budget of p this is, in words that are safe to show.
func (b Budget) Describe(p *Policy) string {
	shown := func(kind PartKind) string { return display.Name(b.Value(kind)) }
	var phrases []string
	if user := shown(PartUser); user != "" {
		phrases = append(phrases, user)
	}
	if values := b.values(display.Name); values != "" {
		phrases = append(phrases, values)
	}
	if kind, name := shown(PartOwnerKind), shown(PartOwnerName); kind != "" || name != "" {
		phrases = append(phrases, kind+" "+name)
	}
	if resource, name := shown(PartResource), shown(PartName); name != "" {
		phrases = append(phrases, resource+"/"+name)
	} else if resource != "" {
		phrases = append(phrases, resource)
	}

	switch who, namespace := strings.Join(phrases, " on "), shown(PartNamespace); {
	case who == "" && namespace == "":
		return "the shared budget"
	case who == "":
		return "namespace " + namespace
	case namespace == "" || p.Namespace != "":
		return who
	default:
		return who + " in namespace " + namespace
	}
}
