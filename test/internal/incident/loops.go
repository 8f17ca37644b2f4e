package incident

import (
	"context"
	"net/http"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// LargeObject is the size in bytes of the data in each object of a rewrite.
const LargeObject = 1_000_000

// The loops of updates.
var (
	HotObject  = Incident{"A controller updates one object", "hot-object", rewrite(1, 10)}
	HotLease   = Incident{"A client renews one Lease", "hot-lease", renewLease}
	RewriteOne = Incident{"An account rewrites a 1 MB object", "object-bytes", rewrite(1, LargeObject)}
)

// rewrite updates some ConfigMaps of a size in turn.
func rewrite(objects, size int) func(context.Context, *scene) (attempt, error) {
	return func(ctx context.Context, s *scene) (attempt, error) {
		state := strings.Repeat("x", size)
		version := func(number int) *corev1.ConfigMap {
			return &corev1.ConfigMap{
				ObjectMeta: metav1.ObjectMeta{Name: s.name(number % objects)},
				Data:       map[string]string{"state": state, "turn": strconv.Itoa(number)},
			}
		}
		for i := range objects {
			if _, err := s.cluster.Core.CoreV1().ConfigMaps(s.namespace).Create(ctx, version(i), metav1.CreateOptions{}); err != nil {
				return nil, err
			}
		}
		// An update in protobuf is the fastest way to store a large object.
		return func(ctx context.Context, number int) error {
			next := version(objects + number)
			return s.runaway.request(http.MethodPut).UseProtobufAsDefault().Namespace(s.namespace).Resource("configmaps").Name(next.Name).
				Body(next).Do(ctx).Error()
		}, nil
	}
}

func renewLease(ctx context.Context, s *scene) (attempt, error) {
	leases := "/apis/coordination.k8s.io/v1/namespaces/" + s.namespace + "/leases"
	return func(ctx context.Context, number int) error {
		return s.runaway.touch(ctx, leases+"/leader", number)
	}, s.admin.create(ctx, leases, `{"metadata":{"name":"leader"}}`)
}
