package auditlog

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/policy"
)

// An Event is the part of an audit event that tells what admission saw.
type Event struct {
	AuditID  string `json:"auditID"`
	Stage    string `json:"stage"`
	URI      string `json:"requestURI"`
	Verb     string `json:"verb"`
	Received Time   `json:"requestReceivedTimestamp"`

	User         user      `json:"user"`
	Impersonated user      `json:"impersonatedUser"`
	Object       reference `json:"objectRef"`
	Status       status    `json:"responseStatus"`

	RequestObject  jsontext.Value `json:"requestObject"`
	ResponseObject jsontext.Value `json:"responseObject"`
	Annotations    annotations    `json:"annotations"`
}

type user struct {
	Name   string         `json:"username"`
	Groups []string       `json:"groups"`
	Extra  jsontext.Value `json:"extra"`
}

type reference struct {
	Group       string `json:"apiGroup"`
	Resource    string `json:"resource"`
	Subresource string `json:"subresource"`
	Namespace   string `json:"namespace"`
	Name        string `json:"name"`
}

type status struct {
	Code    quotableInt `json:"code"`
	Message string      `json:"message"`
	Details struct {
		RetryAfter int32 `json:"retryAfterSeconds"`
	} `json:"details"`
}

type annotations struct {
	// Truncated is "true" if the event was too large, and has lost its objects.
	Truncated string `json:"audit.k8s.io/truncated"`
	// Others has an entry for each mutating webhook that was called.
	Others jsontext.Value `json:",embed"` //nolint:staticcheck // it does not know this option
}

// Throttled reports whether Sluice refused the request, and how long it told the client to wait, if it did.
func (e *Event) Throttled() (retryAfter time.Duration, throttled bool) {
	return time.Duration(e.Status.Details.RetryAfter) * time.Second,
		e.Status.Code == http.StatusTooManyRequests && strings.Contains(e.Status.Message, "."+v1alpha1.GroupName+`" denied`)
}

// A Skip says why an event does not stand for a write that admission saw.
type Skip string

// The reasons to skip.
const (
	SkipRead   Skip = "reads"
	SkipStage  Skip = "other stages of a write"
	SkipFailed Skip = "failed before admission"
)

// Write returns the write that the webhook would have been asked about. Its
// Object is nil if the log does not have it. Its Content is valid until the next event.
func (e *Event) Write() (*policy.Write, Skip) {
	resource := policy.Resource{Group: e.Object.Group, Name: e.Object.Resource, Subresource: e.Object.Subresource}
	operation, stage := e.operation(), "ResponseComplete"
	if resource.IsConnection() { // which completes when it is closed, maybe hours later
		operation, stage = v1alpha1.OperationConnect, "ResponseStarted"
	}
	switch {
	case operation == "" || resource.Name == "":
		return nil, SkipRead
	case e.Stage != stage:
		return nil, SkipStage
	case !e.reachedWebhooks(operation) || e.wasRefusedInMutation():
		return nil, SkipFailed
	}

	writer := e.User
	if e.Impersonated.Name != "" {
		writer = e.Impersonated
	}
	w := &policy.Write{
		User: writer.Name, Groups: writer.Groups, Operation: operation, Resource: resource,
		Namespace: e.Object.Namespace, Name: e.Object.Name, At: e.Received.Time,
	}
	w.Content.Extra = writer.Extra
	w.Content.ObjectUnknown = operation != v1alpha1.OperationDelete
	w.Content.OldObjectUnknown = operation == v1alpha1.OperationDelete || operation == v1alpha1.OperationUpdate
	if _, query, _ := strings.Cut(e.URI, "?"); strings.Contains(query, "dryRun") {
		values, _ := url.ParseQuery(query) // the API server, too, takes what it can parse
		w.DryRun = values.Has("dryRun")
	}
	if resource.IsEviction() {
		w.SetEviction(nil)
	}
	e.addBodies(w)
	if w.Name == "" && operation == v1alpha1.OperationCreate {
		w.Name = "(generated in " + e.AuditID + ")"
	}
	return w, ""
}

func (e *Event) operation() v1alpha1.Operation {
	switch e.Verb {
	case "create":
		return v1alpha1.OperationCreate
	case "update", "patch":
		if e.Status.Code == http.StatusCreated {
			return v1alpha1.OperationCreate
		}
		return v1alpha1.OperationUpdate
	case "delete", "deletecollection":
		return v1alpha1.OperationDelete
	}
	return ""
}

// reachedWebhooks reports whether the request got as far as the validating webhooks.
// It did if it succeeded, or if it failed in a way that only comes at or after them.
func (e *Event) reachedWebhooks(operation v1alpha1.Operation) bool {
	return e.Status.Code < http.StatusBadRequest ||
		e.Status.Code == http.StatusBadRequest && operation == v1alpha1.OperationConnect ||
		e.Status.Code == http.StatusConflict && operation == v1alpha1.OperationCreate ||
		strings.Contains(e.Status.Message, `admission webhook "`) ||
		strings.Contains(e.Status.Message, "exceeded quota")
}

// wasRefusedInMutation reports whether a mutating webhook refused the request. No validating one is asked then.
func (e *Event) wasRefusedInMutation() bool {
	_, rest, refused := strings.Cut(e.Status.Message, `admission webhook "`)
	if !refused {
		return false
	}
	name, _, _ := strings.Cut(rest, `"`)
	var others map[string]string
	_ = json.Unmarshal(e.Annotations.Others, &others) // it fails if the log has none
	for key, call := range others {
		if strings.HasPrefix(key, "mutation.webhook.admission.k8s.io/") && strings.Contains(call, `"webhook":"`+name+`","mutated":false`) {
			return true
		}
	}
	return false
}

// A body is an object, a patch, a Status or the options of a deletion.
type body struct {
	Kind     string                `json:"kind"`
	DryRun   []string              `json:"dryRun"`
	Eviction *metav1.DeleteOptions `json:"deleteOptions"`
	Metadata struct {
		Name   string                  `json:"name"`
		Labels map[string]string       `json:"labels"`
		Owners []metav1.OwnerReference `json:"ownerReferences"`
	} `json:"metadata"`
}

// addBodies adds what levels above Metadata have logged. The response comes
// last, as it is the object after mutation.
func (e *Event) addBodies(w *policy.Write) {
	for i, logged := range [...]jsontext.Value{e.RequestObject, e.ResponseObject} {
		var b body
		if len(logged) == 0 || json.Unmarshal(logged, &b, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) != nil {
			continue // a JSON patch, for one, says nothing of the object
		}
		if b.Kind != "Status" && w.Resource.IsEviction() {
			w.SetEviction(b.Eviction)
		}
		if b.Kind == "DeleteOptions" {
			w.DryRun = w.DryRun || len(b.DryRun) > 0
		} else if b.Kind != "" && b.Kind != "Status" {
			w.Name = cmp.Or(w.Name, b.Metadata.Name)
			w.Object = &policy.Object{Labels: b.Metadata.Labels, Owner: policy.ControllerOf(b.Metadata.Owners)}
			switch isResponse := i > 0; {
			case w.Operation == v1alpha1.OperationDelete:
				w.Content.OldObject, w.Content.OldObjectUnknown = logged, false
			case isResponse || e.Verb != "patch": // a patch may hold only a part of the object
				w.Object.Size, w.Content.Object, w.Content.ObjectUnknown = len(logged), logged, false
			}
		}
	}
}
