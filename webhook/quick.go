package webhook

import (
	"bytes"
	"cmp"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/policy"
)

const (
	reviewStart = `{"kind":"` + reviewKind + `","apiVersion":"` + reviewVersion + `","request":`
	beforeOld   = `,"oldObject":`
	afterOld    = `,"dryRun":`

	// maxTail is ample for what follows the objects. The API server bounds its only free text, the field manager, at 128 bytes.
	maxTail = 512
)

// decodeQuickly decodes the review of a create or an update without scanning its objects, which
// are nearly all of the body and which few policies read. It reads up to the objects, and from
// their end. It reports false unless both parts are written exactly as the API server writes
// them, field by field.
//
// An object cannot pass any of its own text for the second part, because that part
// must run to the very end of the body, and the API server writes that end itself.
func decodeQuickly(body []byte) (uid string, w *policy.Write, ok bool) {
	head, q := cursor{rest: body}, policy.Write{}
	uid, groups := readHead(&head, &q)
	start := len(body) - len(head.rest)
	head.expect(`{`)
	if head.failed || uid == "" || q.Resource.Name == "" || q.Resource.IsEviction() { // an eviction can ask for a dry run in its object
		return "", nil, false
	}

	afterObjects, options := afterOld, "UpdateOptions"
	if q.Operation == v1alpha1.OperationCreate {
		afterObjects, options = beforeOld+`null`+afterOld, "CreateOptions"
	}
	from := max(start, len(body)-maxTail)
	brace := bytes.LastIndex(body[from:], []byte(`}`+afterObjects)) // the brace tells it from the dryRun in the options
	if brace < 0 {
		return "", nil, false
	}
	end := from + brace + len(`}`)
	tail := cursor{rest: bytes.TrimSuffix(body[end:], []byte("\n"))}
	requestEnd := end + len(tail.rest) - len(`}`)
	tail.expect(afterObjects)
	readTail(&tail, options, &q)
	if tail.failed || len(tail.rest) > 0 {
		return "", nil, false
	}

	q.Content.Request, q.Content.RequestEnd, q.Content.ReadLabels = body[len(reviewStart):start-len(`,"object":`)], body[end:requestEnd], readLabels
	if q.Operation == v1alpha1.OperationCreate {
		q.Content.Object, q.Object, q.Content.ReadOwner = body[start:end], &policy.Object{Size: end - start}, readOwner
	} else if !readObjects(body[start:end], &q) {
		return "", nil, false
	}
	if groups.rest != nil { // only now, because there can be very many, and the whole decoder would make them again
		q.Groups = make([]string, 0, countStrings(groups.rest))
		groups.list(func(group []byte) { q.Groups = append(q.Groups, string(group)) })
	}
	return uid, new(q), true
}

// readObjects reads the metadata of an update's two objects. What stands between them is always there, so
// if that text is there only once, it cannot be part of either.
func readObjects(both []byte, w *policy.Write) bool {
	at := indexOfOld(both)
	if at < 0 {
		return false
	}
	text, oldText := both[:at], both[at+len(beforeOld):]
	if indexOfOld(oldText) >= 0 {
		return false
	}
	current, ok := readMetadata(text)
	old, oldOK := readMetadata(oldText)
	w.Content.Object, w.Content.OldObject, w.Object, w.OldObject = text, oldText, current.reduce(len(text)), old.reduce(len(oldText))
	w.Name, w.Unchanged = cmp.Or(w.Name, old.Name), bytes.Equal(text, oldText)
	return ok && oldOK
}

// indexOfOld is bytes.Index for beforeOld. It looks for the rarest letter, which is several times faster.
func indexOfOld(text []byte) int {
	const lead = len(`,"old`)
	for at := lead; at < len(text); at++ {
		next := bytes.IndexByte(text[at:], beforeOld[lead])
		if at += next; next < 0 {
			break
		} else if bytes.HasPrefix(text[at-lead:], []byte(beforeOld)) {
			return at - lead
		}
	}
	return -1
}

func readHead(c *cursor, w *policy.Write) (uid string, groups cursor) {
	c.expect(reviewStart)
	uid = string(c.field(`{"uid":`))
	c.groupVersion(`,"kind":`, `,"kind":`)
	group, resource := c.groupVersion(`,"resource":`, `,"resource":`)
	w.Resource = policy.Resource{Group: string(group), Name: string(resource), Subresource: string(c.optionalField(`,"subResource":`))}
	c.groupVersion(`,"requestKind":`, `,"kind":`)
	c.groupVersion(`,"requestResource":`, `,"resource":`)
	c.optionalField(`,"requestSubResource":`)
	w.Name = string(c.optionalField(`,"name":`))
	w.Namespace = string(c.optionalField(`,"namespace":`))

	if w.Operation = v1alpha1.OperationCreate; !c.skip(`,"operation":"CREATE"`) {
		c.expect(`,"operation":"UPDATE"`)
		w.Operation = v1alpha1.OperationUpdate
	}
	w.User = string(c.field(`,"userInfo":{"username":`))
	c.optionalField(`,"uid":`)
	if c.skip(`,"groups":`) {
		list := c.rest
		c.list(func([]byte) {})
		groups.rest = list[:len(list)-len(c.rest)]
	}
	if c.skip(`,"extra":`) {
		extra := c.rest
		c.expect(`{`)
		for !c.failed {
			c.text()
			c.expect(`:`)
			c.list(func([]byte) {})
			if !c.skip(`,`) {
				break
			}
		}
		c.expect(`}`)
		w.Content.Extra = extra[:len(extra)-len(c.rest)]
	}
	c.expect(`},"object":`)
	return uid, groups
}

func readTail(c *cursor, options string, w *policy.Write) {
	w.DryRun = c.skip(`true`)
	if !w.DryRun {
		c.expect(`false`)
	}
	c.expect(`,"options":{"kind":"`)
	c.expect(options)
	c.expect(`","apiVersion":"meta.k8s.io/v1"`)
	c.skip(`,"dryRun":["All"]`)
	w.FieldManager = string(c.optionalField(`,"fieldManager":`))
	c.optionalField(`,"fieldValidation":`)
	c.expect(`}}}`)
}
