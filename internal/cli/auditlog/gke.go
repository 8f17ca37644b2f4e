package auditlog

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"sluice.dev/sluice/internal/policy"
)

// A gkeEntry is an entry of Cloud Logging, which rewrites each event as one of Google's own audit logs.
type gkeEntry struct {
	InsertID  string `json:"insertId"`
	Operation *struct {
		ID    string `json:"id"`
		First bool   `json:"first"`
		Last  bool   `json:"last"`
	} `json:"operation"`
	Labels *struct {
		annotations
		DryRun string `json:"command.gke.io/dryRun"`
	} `json:"labels"`
	Audit         *gkeAudit `json:"protoPayload"`
	BigQueryAudit *gkeAudit `json:"protopayload_auditlog"`
}

type gkeAudit struct {
	Service string `json:"serviceName"`
	// Method is such as io.k8s.apps.v1.deployments.scale.patch.
	Method string `json:"methodName"`
	// Resource is such as apps/v1/namespaces/shop/deployments/web/scale.
	Resource       string `json:"resourceName"`
	Authentication struct {
		Email   string `json:"principalEmail"`
		Subject string `json:"principalSubject"`
	} `json:"authenticationInfo"`
	Status struct {
		Code    quotableInt `json:"code"`
		Message string      `json:"message"`
	} `json:"status"`
	Request          payload `json:"request"`
	Response         payload `json:"response"`
	BigQueryRequest  payload `json:"requestJson"`
	BigQueryResponse payload `json:"responseJson"`
}

func (r *reader) acceptGKE(entry *gkeEntry, at time.Time) error {
	audit := cmp.Or(entry.Audit, entry.BigQueryAudit)
	if audit.Service != "k8s.io" && audit.Service != "" {
		r.gaps.Foreign++
		return nil
	}
	name := cmp.Or(audit.Authentication.Email, audit.Authentication.Subject)
	e := Event{
		AuditID: entry.InsertID, Stage: "ResponseComplete", Received: Time{at}, User: user{Name: name, Groups: policy.ImpliedGroups(name)},
		Status:        status{Code: httpCode(audit.Status.Code, audit.Status.Message), Message: audit.Status.Message},
		RequestObject: jsontext.Value(slices.Concat(audit.Request, audit.BigQueryRequest)), ResponseObject: jsontext.Value(slices.Concat(audit.Response, audit.BigQueryResponse)),
	}
	if e.Verb, e.Object = audit.target(); !e.isComplete() || audit.Resource == "" && e.operation() != "" {
		r.stopError = errors.New("this entry of Cloud Logging lacks methodName, resourceName or a timestamp such as 2030-03-01T18:00:00Z")
		return r.stopError
	}
	// A connection has one entry when it opens, and another when it closes.
	isConnection := policy.Resource{Group: e.Object.Group, Name: e.Object.Resource, Subresource: e.Object.Subresource}.IsConnection()
	if o := entry.Operation; isConnection && (o == nil || o.First) || o != nil && o.First && !o.Last {
		e.Stage = "ResponseStarted"
	}
	if entry.Labels != nil {
		if e.Annotations = entry.Labels.annotations; entry.Labels.DryRun != "" {
			e.URI = "?dryRun=All"
		}
	}
	r.gaps.GKE++
	return r.emit(&e)
}

// target returns the verb and the object of a request. The group, the namespace and the
// name come from resourceName. The verb, the resource and the subresource come from methodName.
func (a *gkeAudit) target() (verb string, object reference) {
	verb = a.Method[strings.LastIndex(a.Method, ".")+1:]
	path := strings.SplitN(a.Resource, "/", 8)
	if len(path) < 3 {
		return verb, object
	}
	version := strings.LastIndex(a.Method, "."+path[1]+".")
	if version < 0 {
		return verb, object
	}
	resource := strings.TrimSuffix(a.Method[version+len(path[1])+2:], "."+verb)
	object.Resource, object.Subresource, _ = strings.Cut(resource, ".")
	if path[0] != "core" {
		object.Group = path[0]
	}
	if path = path[2:]; len(path) > 2 && path[0] == "namespaces" && path[2] == object.Resource {
		object.Namespace, path = path[1], path[2:]
	}
	if len(path) > 1 {
		object.Name = path[1]
	}
	if object.Group == "" && object.Resource == "namespaces" {
		object.Namespace = object.Name // as admission has it
	}
	return verb, object
}

// httpCode undoes Cloud Logging's translation of a status into a code of gRPC, as far as a replay needs.
func httpCode(code quotableInt, message string) quotableInt {
	const ok, invalidArgument, alreadyExists, resourceExhausted, aborted = 0, 3, 6, 8, 10
	switch {
	case code == ok && message == http.StatusText(http.StatusCreated):
		return http.StatusCreated
	case code == ok:
		return http.StatusOK
	case code == invalidArgument:
		return http.StatusBadRequest
	case code == alreadyExists, code == aborted:
		return http.StatusConflict
	case code == resourceExhausted:
		return http.StatusTooManyRequests
	case code >= http.StatusContinue:
		return code
	}
	return http.StatusInternalServerError
}
