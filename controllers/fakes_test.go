package controllers

import (
	"context"
	"errors"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"sluice.dev/sluice/internal/admission/lockout"
	"sluice.dev/sluice/internal/exemption"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/policy/rawpolicy"
	"sluice.dev/sluice/internal/server/faults"
	"sluice.dev/sluice/internal/server/storage"
	"sluice.dev/sluice/internal/server/tally"
	"sluice.dev/sluice/internal/testkit/policytest"
)

func newFakeClient(funcs interceptor.Funcs, objects ...client.Object) client.Client {
	GinkgoHelper()
	scheme := runtime.NewScheme()
	Expect(errors.Join(corev1.AddToScheme(scheme), admissionv1.AddToScheme(scheme), rawpolicy.AddToScheme(scheme))).To(Succeed())
	return fake.NewClientBuilder().WithScheme(scheme).WithObjects(objects...).WithInterceptorFuncs(funcs).
		WithStatusSubresource(&rawpolicy.RateLimitPolicy{}, &rawpolicy.ClusterRateLimitPolicy{}, &rawpolicy.RateLimitGrant{}).Build()
}

// policyObject returns the object that policytest.Compile compiles.
func policyObject(namespace, name, spec string) client.Object {
	p := policytest.Compile(namespace, name, spec)
	object := rawpolicy.Object{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, UID: p.UID, Generation: p.Generation}, Spec: policytest.Spec(spec),
	}
	if namespace == "" {
		return &rawpolicy.ClusterRateLimitPolicy{Object: object}
	}
	return &rawpolicy.RateLimitPolicy{Object: object}
}

func snapshotOf(policies ...*policy.Policy) *policy.Snapshot { return policy.NewSnapshot(policies) }

// run reconciles once, and returns the wait until the next time.
func run(r reconcile.Reconciler, key client.ObjectKey) time.Duration {
	GinkgoHelper()
	result, err := r.Reconcile(context.Background(), reconcile.Request{NamespacedName: key})
	Expect(err).NotTo(HaveOccurred())
	return result.RequeueAfter
}

// newJournal returns the journal of a replica that can read the API server's counter.
func newJournal(api client.Client, clock *clocktesting.FakeClock) *faults.Journal {
	journal := faults.NewJournal(api, client.ObjectKey{Namespace: "sluice-system", Name: "journal"}, faults.NewLacks(logr.Discard()), clock, logr.Discard())
	journal.Have(faults.FeatureUncounted)
	return journal
}

func newCompiler(api client.Client, clock *clocktesting.FakeClock) *compiler {
	exemptions := policytest.Exemptions()
	return &compiler{
		client: api, state: &State{}, exemptions: func() *exemption.Table { return exemptions }, tally: tally.New(clock, logr.Discard()),
		lockouts: &lockout.Table{}, storage: &storage.Gauge{Clock: clock}, clock: clock,
		formerGroups: map[types.UID][]string{}, forget: func(string) {}, foundPredecessor: func(bool) {}, published: func() {},
	}
}
