package controllers

import (
	"context"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/apiservers"
	"sluice.dev/sluice/internal/health"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/policy/rawpolicy"
	"sluice.dev/sluice/internal/storageguard"
	"sluice.dev/sluice/internal/testkit/policytest"
)

var _ = Describe("The storage guard's status", func() {
	var (
		r      *rig
		reader *storageReader
		guard  *policy.Policy
	)
	start := func(api client.Client) {
		r = newRig(api)
		run(newCompiler(r.Options, func() {}), client.ObjectKey{})
		guard, reader = r.State.Policies().Guard(), &storageReader{Options: r.Options, changed: func(*policy.Policy, bool) {}}
		r.diagnosed(guard, active())
		r.Replicas.Update(func(own *health.Record) { own.FailedOpen.At = r.clock.Now().Add(1) })
	}
	given := func(spec string) {
		start(newFakeClient(interceptor.Funcs{}, &rawpolicy.StorageGuard{Object: rawpolicy.Object{
			ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.StorageGuardName, UID: "guard", Generation: 1}, Spec: policytest.GuardSpec(spec),
		}}))
	}
	// after returns the status after a reading of a file that holds some MiB of Secrets. A size of zero is a failure.
	after := func(span time.Duration, size, secrets int64) *rawpolicy.Object {
		r.clock.Step(span)
		r.servers.metrics = &apiservers.Metrics{At: r.clock.Now(), Problem: apiservers.NoAnswer}
		if size > 0 {
			r.servers.metrics.Problem, r.servers.metrics.Readings = "", []apiservers.Reading{{
				MainBytes: size << 20, Counts: map[string]storageguard.Count{"secrets": {Objects: 1, Bytes: secrets << 20}},
			}}
		}
		run(reader, client.ObjectKey{})
		run(newStatusWriter(r.Options), keyOf(guard))
		object, err := load(context.Background(), r.Client, keyOf(guard))
		Expect(err).NotTo(HaveOccurred())
		return object.Fields()
	}
	degraded := func(status metav1.ConditionStatus, reason, message string) OmegaMatcher {
		return HaveField("Status.Conditions", ContainElement(And(
			HaveField("Type", v1alpha1.ConditionDegraded), HaveField("Status", status), HaveField("Reason", reason), HaveField("Message", ContainSubstring(message)))))
	}

	It("is Full, and then Sluice does not store a tenant's large policy again for its status", func(ctx context.Context) {
		given("quota: 128Mi")
		after(time.Second, 117, 117)
		large := newPolicy("team-a", "large", "limit: 1, period: 1m, message: "+strings.Repeat("x", 500_000))
		for _, object := range []client.Object{large, newPolicy("team-b", "small", "limit: 1, period: 1m")} {
			Expect(r.Client.Create(ctx, object)).To(Succeed())
		}
		run(newCompiler(r.Options, func() {}), client.ObjectKey{})
		hasStatus := func(namespace, name string) bool {
			key := client.ObjectKey{Namespace: namespace, Name: name}
			object, _ := load(ctx, r.Client, key)
			r.diagnosed(r.State.Policies().Find(object.GetUID(), object.GetGeneration()), active())
			run(newStatusWriter(r.Options), key)
			object, _ = load(ctx, r.Client, key)
			return len(object.Fields().Status.Conditions) > 0
		}
		Expect([]bool{hasStatus("team-a", "large"), hasStatus("team-b", "small")}).To(Equal([]bool{false, true}))
		after(time.Hour, 117, 10)
		Expect(hasStatus("team-a", "large")).To(BeTrue())
	})

	It("has the figures, from one reading in 100 s while the cluster is quiet", func() {
		given("quota: 8G")
		after(time.Second, 1000, 500)
		Expect(after(30*time.Minute, 1000, 750).Storage).To(And(
			HaveField("State", v1alpha1.StorageOpen), HaveField("Size", "1000Mi"), HaveField("Used", "750Mi"), HaveField("Growth", "250Mi"),
			HaveField("Quota", "8G"), HaveField("QuotaSource", "Spec"), HaveField("FullTime.Time", BeTemporally("~", r.clock.Now().Add(825*time.Minute), 2*time.Minute)),
			HaveField("GrowingResources", HaveExactElements(v1alpha1.StoredResource{Resource: "secrets", Objects: 1, Size: "750Mi", Growth: "250Mi"}))))
		Expect(r.servers.maxAge).To(Equal(100 * time.Second))
		version := after(0, 1000, 750).ResourceVersion
		Expect(after(time.Second, 1001, 750).ResourceVersion).To(Equal(version))
	})

	It("says that the quota is only assumed, and asks for it once the file is larger", func() {
		given("")
		Expect(after(time.Second, 100, 50)).To(And(HaveField("Storage.QuotaSource", "Assumed"), degraded(metav1.ConditionFalse, v1alpha1.ReasonExact, "only assumed")))
		Expect(after(time.Minute, 3072, 3000)).To(And(HaveField("Storage.State", v1alpha1.StorageOpen), degraded(metav1.ConditionTrue, v1alpha1.ReasonQuotaUnknown, "Set spec.quota")))
	})

	It("says when the size is unknown or stale, and then shows none", func() {
		given("quota: 2Gi")
		unknown := And(HaveField("Storage.Size", ""), degraded(metav1.ConditionTrue, v1alpha1.ReasonStorageSizeUnknown, "do not answer. The guard still bounds rewrites"))
		Expect(after(time.Second, 0, 0)).To(unknown)
		after(time.Second, 100, 50)
		Expect(after(9*time.Minute, 0, 0)).To(And(HaveField("Storage.Size", "100Mi"), degraded(metav1.ConditionFalse, v1alpha1.ReasonExact, "")))
		Expect(after(2*time.Minute, 0, 0)).To(unknown)
	})

	It("says when the file grows by writes that the guard cannot see", func() {
		given("quota: 2Gi")
		for range 20 {
			after(time.Minute, 100, 50)
		}
		Expect(after(time.Minute, 200, 50)).To(degraded(metav1.ConditionTrue, v1alpha1.ReasonUnguardedGrowth, "grew by more than the guard has admitted"))
	})

	It("makes one Event for a state, and lets the next replica know that the file has no free pages", func() {
		given("quota: 2Gi")
		after(time.Second, 1690, 800)
		Expect(after(time.Second, 1700, 850).Storage).To(And(HaveField("State", v1alpha1.StorageRationing), HaveField("Used", "1700Mi")))
		after(time.Minute, 1700, 850)
		Expect(r.events).To(HaveExactElements(ContainSubstring("state is Rationing")))

		start(r.Client)
		Expect(after(time.Hour, 1700, 850).Storage.State).To(Equal(v1alpha1.StorageRationing))
	})

	It("is not Degraded by a fault of the store, which it does not use", func() {
		given("quota: 2Gi")
		r.Replicas.Set(health.Fault{Cause: health.StoreUnavailable}, true)
		Expect(after(time.Second, 100, 50)).To(degraded(metav1.ConditionFalse, v1alpha1.ReasonExact, ""))
	})
})
