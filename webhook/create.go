package webhook

import (
	"bytes"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/policy"
)

const (
	reviewStart = `{"kind":"` + reviewKind + `","apiVersion":"` + reviewVersion + `","request":`
	afterObject = `,"oldObject":null,"dryRun":`

	// maxTail is ample for what follows the object. The API server bounds its only free text, the field manager, at 128 bytes.
	maxTail = 512
)

// decodeCreate decodes the review of a create without scanning its object, which is
// nearly all of the body and which few policies read. It reads up to the object, and
// from the object's end. It reports false unless both parts are written exactly as
// the API server writes them, field by field.
//
// An object cannot pass any of its own text for the second part, because that part
// must run to the very end of the body, and the API server writes that end itself.
func decodeCreate(body []byte) (uid string, w *policy.Write, ok bool) {
	head, q := cursor{rest: body}, policy.Write{Operation: v1alpha1.OperationCreate}
	uid = readHead(&head, &q)
	objectStart := len(body) - len(head.rest)
	head.expect(`{`)
	if head.failed || uid == "" || q.Resource.Name == "" || q.Resource.IsEviction() { // an eviction can ask for a dry run in its object
		return "", nil, false
	}

	from := max(objectStart, len(body)-maxTail)
	at := bytes.LastIndex(body[from:], []byte(`}`+afterObject))
	if at < 0 {
		return "", nil, false
	}
	objectEnd := from + at + len(`}`)
	tail := cursor{rest: bytes.TrimSuffix(body[objectEnd:], []byte("\n"))}
	requestEnd := objectEnd + len(tail.rest) - len(`}`)
	readTail(&tail, &q)
	if tail.failed || len(tail.rest) > 0 {
		return "", nil, false
	}

	q.Content.Request, q.Content.RequestEnd = body[len(reviewStart):objectStart-len(`,"object":`)], body[objectEnd:requestEnd]
	q.Content.Object = body[objectStart:objectEnd]
	q.Object = &policy.Object{Size: objectEnd - objectStart}
	q.Content.ReadLabels, q.Content.ReadOwner = readLabels, readOwner
	return uid, new(q), true
}

func readHead(c *cursor, w *policy.Write) (uid string) {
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

	w.User = string(c.field(`,"operation":"CREATE","userInfo":{"username":`))
	c.optionalField(`,"uid":`)
	if c.skip(`,"groups":`) {
		list, _, _ := bytes.Cut(c.rest, []byte(`"]`))
		w.Groups = make([]string, 0, countStrings(list)+1) // the cut has taken the last quote
		c.list(func(group []byte) { w.Groups = append(w.Groups, string(group)) })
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
	return uid
}

func readTail(c *cursor, w *policy.Write) {
	c.expect(afterObject)
	w.DryRun = c.skip(`true`)
	if !w.DryRun {
		c.expect(`false`)
	}
	c.expect(`,"options":{"kind":"CreateOptions","apiVersion":"meta.k8s.io/v1"`)
	c.skip(`,"dryRun":["All"]`)
	w.FieldManager = string(c.optionalField(`,"fieldManager":`))
	c.optionalField(`,"fieldValidation":`)
	c.expect(`}}}`)
}
