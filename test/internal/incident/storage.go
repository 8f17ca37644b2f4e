package incident

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const floodObject = 900_000

// The floods that only the storage guard holds.
var (
	CrowdRewrites    = Incident{Name: "40 accounts rewrite 900 kB objects", prepare: rewriteInCrowd}
	CrowdSecrets     = Incident{Name: "30 accounts create 400 kB Secrets", prepare: createSecrets(30, 30, false)}
	ManyAccounts     = Incident{Name: "200 accounts flood their namespace", prepare: createSecrets(200, 1, false)}
	ManyNamespaces   = Incident{Name: "One account floods 200 namespaces", prepare: createSecrets(1, 200, true)}
	ScaleFlips       = Incident{Name: "A user scales 900 kB Deployments", prepare: flipScale}
	AddOn            = Incident{Name: "An add-on creates 50 kB objects", prepare: createAsAddOn}
	LargeEvents      = Incident{Name: "An account sends 200 kB Events", prepare: createPadded("/api/v1", "events", `"involvedObject":{"namespace":%q}`)}
	LargePolicies    = Incident{Name: "A tenant creates 200 kB policies", prepare: createPadded("/apis/sluice.dev/v1alpha1", "ratelimitpolicies", policyFields)}
	LargeLeases      = Incident{Name: "An account renews 900 kB Leases", prepare: renewLargeLeases}
	FinalizedLeak    = Incident{Name: "An account leaks objects with finalizers", prepare: createWithFinalizer}
	RepeatedDeletion = Incident{Name: "An account deletes an object again", prepare: deleteAgain}
)

const policyFields = `"apiVersion":"sluice.dev/v1alpha1","kind":"RateLimitPolicy","spec":{"limit":1,"period":"1h","subjects":[{"kind":"User","name":%q}]}`

func configMap(namespace, name string, size, turn int) *corev1.ConfigMap {
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Data:       map[string]string{"state": strings.Repeat("x", size), "turn": strconv.Itoa(turn)},
	}
}

// store creates or replaces a ConfigMap in protobuf, which is the fastest way to store a large object.
func (a api) store(ctx context.Context, method string, object *corev1.ConfigMap) error {
	request := a.request(method).UseProtobufAsDefault().Namespace(object.Namespace).Resource("configmaps").Body(object)
	if method == http.MethodPut {
		request.Name(object.Name)
	}
	return request.Do(ctx).Error()
}

func rewriteInCrowd(ctx context.Context, s *scene) (attempt, error) {
	namespaces, err := s.namespaces(ctx, 40)
	for i := 0; err == nil && i < len(namespaces); i++ {
		err = s.admin.store(ctx, http.MethodPost, configMap(namespaces[i], "state", 0, 0))
	}
	return func(ctx context.Context, number int) error {
		namespace := namespaces[number%len(namespaces)]
		return s.account(namespace, "runaway").store(ctx, http.MethodPut, configMap(namespace, "state", floodObject, number))
	}, err
}

// createSecrets has each account write to its own namespace, unless they all live apart from where they write.
func createSecrets(accounts, count int, apart bool) func(context.Context, *scene) (attempt, error) {
	return func(ctx context.Context, s *scene) (attempt, error) {
		namespaces, err := s.namespaces(ctx, count)
		data := map[string][]byte{"state": make([]byte, 400_000)}
		return func(ctx context.Context, number int) error {
			namespace := namespaces[number%count]
			home := namespace
			if apart {
				home = s.namespace
			}
			return s.account(home, fmt.Sprint("runaway-", number%accounts)).request(http.MethodPost).UseProtobufAsDefault().Namespace(namespace).Resource("secrets").
				Body(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: s.name(number), Labels: map[string]string{Label: ""}}, Data: data}).Do(ctx).Error()
		}, err
	}
}

func flipScale(ctx context.Context, s *scene) (attempt, error) {
	const deployment = `{"metadata":{"name":"app-%d"},"spec":{"replicas":0,"selector":{"matchLabels":{"app":"%[1]d"}},"template":{"metadata":{"labels":{"app":"%[1]d"}},
		"spec":{"containers":[{"name":"main","image":"example.invalid/main","args":[%q]}]}}}}`
	path := "/apis/apps/v1/namespaces/" + s.namespace + "/deployments"
	for number := range 2 {
		if err := s.admin.create(ctx, path, deployment, number, strings.Repeat("x", floodObject)); err != nil {
			return nil, err
		}
	}
	// A write that repeats the present number would store nothing.
	var replicas [2]atomic.Int32
	return func(ctx context.Context, number int) error {
		next := 1 - replicas[number%2].Load()
		err := s.as("dev").send(ctx, http.MethodPatch, fmt.Sprintf("%s/app-%d/scale", path, number%2), "application/merge-patch+json",
			fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, next))
		if err == nil {
			replicas[number%2].Store(next)
		}
		return err
	}, nil
}

func createAsAddOn(_ context.Context, s *scene) (attempt, error) {
	return func(ctx context.Context, number int) error {
		return s.account("kube-system", "add-on-controller").store(ctx, http.MethodPost, configMap(s.namespace, s.name(number), 50_000, 0))
	}, nil
}

func createWithFinalizer(_ context.Context, s *scene) (attempt, error) {
	return func(ctx context.Context, number int) error {
		object := configMap(s.namespace, s.name(number), 400_000, 0)
		object.Labels, object.Finalizers = map[string]string{Label: ""}, []string{"example.com/held"}
		return s.runaway.store(ctx, http.MethodPost, object)
	}, nil
}

// createPadded creates objects with a large annotation. Their other fields take the namespace.
func createPadded(prefix, resource, fields string) func(context.Context, *scene) (attempt, error) {
	return func(_ context.Context, s *scene) (attempt, error) {
		padding := strings.Repeat("x", 200_000)
		return func(ctx context.Context, number int) error {
			return s.runaway.create(ctx, prefix+"/namespaces/"+s.namespace+"/"+resource,
				`{"metadata":{"name":%q,"annotations":{"padding":%q}},`+fields+`}`, s.name(number), padding, s.namespace)
		}, nil
	}
}

func renewLargeLeases(ctx context.Context, s *scene) (attempt, error) {
	const count = 8
	leases := "/apis/coordination.k8s.io/v1/namespaces/" + s.namespace + "/leases"
	for number := range count {
		if err := s.admin.create(ctx, leases, `{"metadata":{"name":%q},"spec":{"holderIdentity":%q}}`, s.name(number), strings.Repeat("x", floodObject)); err != nil {
			return nil, err
		}
	}
	return func(ctx context.Context, number int) error {
		return s.runaway.touch(ctx, leases+"/"+s.name(number%count), number)
	}, nil
}

// deleteAgain stores a terminating object once more with each deletion, by changing its propagation.
func deleteAgain(ctx context.Context, s *scene) (attempt, error) {
	object := configMap(s.namespace, "held", floodObject, 0)
	object.Finalizers = []string{"example.com/held"}
	return func(ctx context.Context, number int) error {
		return s.runaway.send(ctx, http.MethodDelete, s.core("configmaps/held"), "application/json",
			fmt.Appendf(nil, `{"propagationPolicy":%q}`, []string{"Orphan", "Foreground"}[number%2]))
	}, s.admin.store(ctx, http.MethodPost, object)
}
