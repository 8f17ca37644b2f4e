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

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/admission/lockout"
	"sluice.dev/sluice/internal/apiservers"
	"sluice.dev/sluice/internal/exemption"
	"sluice.dev/sluice/internal/health"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/policy/diagnosis"
	"sluice.dev/sluice/internal/policy/rawpolicy"
	"sluice.dev/sluice/internal/registration/webhookpath"
	"sluice.dev/sluice/internal/stats"
	"sluice.dev/sluice/internal/storageguard"
	"sluice.dev/sluice/internal/testkit/healthtest"
	"sluice.dev/sluice/internal/testkit/policytest"
	"sluice.dev/sluice/internal/timing"
)

func newFakeClient(funcs interceptor.Funcs, objects ...client.Object) client.Client {
	GinkgoHelper()
	scheme := runtime.NewScheme()
	Expect(errors.Join(corev1.AddToScheme(scheme), admissionv1.AddToScheme(scheme), rawpolicy.AddToScheme(scheme))).To(Succeed())
	return fake.NewClientBuilder().WithScheme(scheme).WithObjects(objects...).WithInterceptorFuncs(funcs).
		WithStatusSubresource(&rawpolicy.RateLimitPolicy{}, &rawpolicy.ClusterRateLimitPolicy{}, &rawpolicy.RateLimitGrant{}, &rawpolicy.StorageGuard{}).Build()
}

// newPolicy returns the object that policytest.Compile compiles.
func newPolicy(namespace, name, spec string) client.Object {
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

// fakeServers is a cluster's API servers.
type fakeServers struct {
	roster  apiservers.Roster
	groups  *[]string
	catalog *diagnosis.Catalog
	size    int64
	metrics *apiservers.Metrics
	// maxAge is what the last call of Catalog or Metrics asked for.
	maxAge time.Duration
}

func (s *fakeServers) Roster(context.Context) *apiservers.Roster { return &s.roster }
func (s *fakeServers) Groups() *[]string                         { return s.groups }
func (*fakeServers) Version() string                             { return "v1.34.3" }
func (*fakeServers) WantStorageSize(bool)                        {}
func (s *fakeServers) StorageSize() (int64, apiservers.Problem)  { return s.size, "" }

func (s *fakeServers) Catalog(_ context.Context, maxAge time.Duration) (*diagnosis.Catalog, error) {
	if s.maxAge = maxAge; s.catalog == nil {
		return nil, errors.New("refused")
	}
	return s.catalog, nil
}

func (s *fakeServers) Metrics(_ context.Context, maxAge time.Duration) *apiservers.Metrics {
	s.maxAge = maxAge
	return s.metrics
}

func (s *fakeServers) serve(more ...*metav1.APIResourceList) {
	GinkgoHelper()
	var err error
	s.catalog, err = diagnosis.NewCatalog(append(policytest.Resources(), more...), nil)
	Expect(err).NotTo(HaveOccurred())
}

type fakeInventory struct{ wanted, loading bool }

func (i *fakeInventory) Want(wanted bool) { i.wanted = wanted }
func (i *fakeInventory) Loading() bool    { return i.loading }

// A rig is the options of one replica's controllers, with fakes behind them.
type rig struct {
	*Options
	clock   *clocktesting.FakeClock
	servers *fakeServers
	events  []string

	namespaces map[string]*metav1.ObjectMeta
	inventory  fakeInventory
}

func newRig(api client.Client) *rig {
	r := &rig{clock: policytest.NewClock(), servers: &fakeServers{
		roster: apiservers.Roster{Servers: []apiservers.Server{{Address: "a:443"}}, Total: 1}, groups: &[]string{"apps"},
	}}
	r.servers.serve()
	r.Options = &Options{
		Client: api, State: &State{}, Namespace: "sluice-system", Configuration: "sluice",
		Protection: exemption.DefaultProtection(), NamespaceLabels: policy.BareNamespace,
		KeepLabels: func(context.Context, policy.NamespaceLabelKeys) error { return nil },
		Replicas:   (&healthtest.Cluster{}).NewReplica("own", r.clock), Stats: stats.NewTable(r.clock, logr.Discard()),
		APIServers: r.servers, Lockouts: &lockout.Tracker{}, Guard: &storageguard.Guard{OnNeedsReading: func() {}}, Router: webhookpath.NewRouter(r.clock),
		Event:        func(_ *policy.Policy, _, message string) { r.events = append(r.events, message) },
		LockoutEvent: func(_ string, _ types.UID, reason, _ string) { r.events = append(r.events, reason) },
		GetNamespace: func(name string) *metav1.ObjectMeta { return r.namespaces[name] }, Inventory: &r.inventory,
		Forget: func(string) {}, Draining: func() bool { return false }, Clock: r.clock, Intervals: timing.Default(),
	}
	return r
}

// load publishes policies as the compiler would.
func (r *rig) load(policies ...*policy.Policy) {
	c := &compiled{policies: snapshotOf(policies...), exemptions: policytest.Exemptions()}
	if old := r.State.compiled.Load(); old != nil {
		c.exemptions = old.exemptions
	}
	r.Stats.Track(c.policies)
	r.State.compiled.Store(c)
}

// diagnosed publishes one policy's finding as the checker would.
func (r *rig) diagnosed(p *policy.Policy, finding diagnosis.Finding) {
	r.State.checked.Store(&checks{p.UID: {health.PolicyFacts{Policy: p, Diagnosis: finding}, health.Conditions{Ready: finding}}})
}

// ready returns what the replica's record makes of Ready, for a policy that is sound.
func (r *rig) ready() diagnosis.Finding {
	return r.Replicas.View().Conditions(&health.PolicyFacts{Policy: policytest.Compile("a", "p", ""), Diagnosis: active()}).Ready
}

func active() diagnosis.Finding {
	return diagnosis.Finding{Reason: v1alpha1.ReasonActive, Message: "Counted."}
}
