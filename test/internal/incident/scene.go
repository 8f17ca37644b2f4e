package incident

import (
	"context"
	"fmt"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"sluice.dev/sluice/test/internal/cluster"
)

// Label is on the cluster-scoped objects that incidents make, so that they can be removed.
const Label = "incident"

// A scene is a fresh namespace, and the writer that runs away in it.
type scene struct {
	cluster   *cluster.Cluster
	namespace string
	attempts  int

	// The administrator sets the scene, so that this costs the runaway nothing.
	admin, runaway api
}

func newScene(ctx context.Context, c *cluster.Cluster, attempts int) (*scene, error) {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "incident-"}}
	if err := c.Client.Create(ctx, namespace); err != nil {
		return nil, err
	}
	s := &scene{cluster: c, namespace: namespace.Name, attempts: attempts, admin: api{client: c.Core.CoreV1().RESTClient()}}
	s.runaway = s.account(s.namespace, "runaway")
	return s, nil
}

// as returns a user who may do anything.
func (s *scene) as(user string, groups ...string) api {
	return api{s.admin.client, user, append(groups, "system:masters")}
}

func (s *scene) account(namespace, name string) api {
	return s.as("system:serviceaccount:" + namespace + ":" + name)
}

// namespaces makes some more, and returns their names.
func (s *scene) namespaces(ctx context.Context, count int) (names []string, _ error) {
	for number := range count {
		names = append(names, s.name(number))
		if err := s.admin.create(ctx, "/api/v1/namespaces", `{"metadata":{"name":%q}}`, s.name(number)); err != nil {
			return nil, err
		}
	}
	return names, nil
}

// core returns the path of a core resource in the scene's namespace.
func (s *scene) core(resource string) string {
	return "/api/v1/namespaces/" + s.namespace + "/" + resource
}

// name returns a name that no other scene uses.
func (s *scene) name(number int) string { return fmt.Sprint(s.namespace, "-", number) }

// An api sends JSON as it is given, and decodes no object, so that the client
// takes little of the processor from the servers. It does not retry a refusal.
type api struct {
	client rest.Interface
	// user is empty for the administrator.
	user   string
	groups []string
}

func (a api) request(method string) *rest.Request {
	request := a.client.Verb(method).MaxRetries(0).WarningHandler(rest.NoWarnings{})
	if a.user != "" {
		request.SetHeader("Impersonate-User", a.user).SetHeader("Impersonate-Group", a.groups...)
	}
	return request
}

func (a api) create(ctx context.Context, path, format string, args ...any) error {
	return a.send(ctx, http.MethodPost, path, "application/json", fmt.Appendf(nil, format, args...))
}

// touch changes an annotation.
func (a api) touch(ctx context.Context, path string, number int) error {
	return a.send(ctx, http.MethodPatch, path, "application/merge-patch+json", fmt.Appendf(nil, `{"metadata":{"annotations":{"turn":"%d"}}}`, number))
}

func (a api) delete(ctx context.Context, path string) error {
	return a.send(ctx, http.MethodDelete, path, "application/json", []byte("{}"))
}

func (a api) send(ctx context.Context, method, path, contentType string, body []byte) error {
	return a.request(method).AbsPath(path).SetHeader("Content-Type", contentType).Body(body).Do(ctx).Error()
}
