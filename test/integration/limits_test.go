package integration_test

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sluice.dev/sluice/test/internal/cluster"
	. "sluice.dev/sluice/test/internal/harness"
)

var _ = Describe("A policy", func() {
	var (
		ns      string
		replica *cluster.Replica
	)
	BeforeEach(func() { replica, ns = Running(), NewNamespace() })

	DescribeTable("holds 64 parallel writers to 50 an hour, and leaves their neighbour alone", func(algorithm string, want int) {
		runaway, neighbour := Account(ns, "runaway"), Account(ns, "neighbour")
		Apply(ns, "limit: 50, period: 1h, algorithm: "+algorithm)
		Expect(Together(64, func(int) int { return Admitted(runaway, 3) })).To(Equal(want))
		Expect(Stored(ns)).To(Equal(want))
		Expect(Admitted(neighbour, want)).To(Equal(want))
	},
		Entry("TokenBucket", "TokenBucket", 50),
		Entry("LeakyBucket", "LeakyBucket", 1),
		Entry("FixedWindow", "FixedWindow", 50),
		Entry("SlidingWindow", "SlidingWindow", 50),
	)

	It("gives the members of a group an override's limit", func() {
		Apply(ns, "limit: 5, period: 1h, per: [User], overrides: [{name: ops, subjects: [{kind: Group, name: ops}], limit: 50}]")
		Expect(Admitted(User(ns, "a"), 10)).To(Equal(5))
		Expect(Admitted(User(ns, "b"), 10)).To(Equal(5))
		Expect(Admitted(User(ns, "c", "ops"), 60)).To(Equal(50))
	})

	It("refills as time passes", func() {
		Apply(ns, "limit: 10, period: 1h")
		w := User(ns, "dev")
		Expect(Admitted(w, 12)).To(Equal(10))
		clock.Step(30 * time.Minute)
		Expect(Admitted(w, 12)).To(Equal(5))
	})

	It("charges a total nothing for what another policy refused", func() {
		Apply(ns, "limit: 3, period: 1h, per: [User]")
		Apply(ns, "limit: 10, period: 1h, per: [Namespace]")
		Expect(Admitted(User(ns, "greedy"), 100)).To(Equal(3))
		Expect(Together(4, func(i int) int { return Admitted(User(ns, fmt.Sprint("other-", i)), 5) })).To(Equal(7))
	})

	It("in Audit mode records, and changes nothing for one that enforces", func() {
		Apply(ns, "limit: 100, period: 1h")
		trial := Apply(ns, "limit: 10, period: 1h, mode: Audit")
		w := User(ns, "dev")
		Expect(Admitted(w, 50)).To(Equal(50))
		Expect(replica.Metric("sluice_decisions_total", KeyOf(trial), "audited")).To(BeEquivalentTo(40))
		Expect(Admitted(w, 51)).To(Equal(50))
	})

	It("in Warn mode warns kubectl's user", func(ctx context.Context) {
		policy := Apply(ns, "limit: 0, period: 1h, mode: Warn")
		_, err := Kube.Run("", "kubectl", "create", "configmap", "a", "-n", ns, "--warnings-as-errors")
		Expect(err).To(MatchError(ContainSubstring("Warning: RateLimitPolicy %s: admin is over 0 per 1h", KeyOf(policy))))
		Expect(Kube.Core.CoreV1().ConfigMaps(ns).Get(ctx, "a", metav1.GetOptions{})).Error().NotTo(HaveOccurred())
	})

	DescribeTable("keeps the 8 of 10 that were used across an edit", func(change string, left int) {
		policy, w := Apply(ns, "limit: 10, period: 1h"), User(ns, "dev")
		Expect(Admitted(w, 8)).To(Equal(8))
		Edit(policy, change)
		Expect(Admitted(w, 20)).To(Equal(left))
	},
		Entry("of a label", `{"metadata":{"labels":{"a":"b"}}}`, 2),
		Entry("up to 20", `{"spec":{"limit":20}}`, 12),
		Entry("but not of the period", `{"spec":{"period":"2h"}}`, 10),
	)

	It("tells the true wait when 8 are used and the limit falls to 5", func(ctx context.Context) {
		policy, w := Apply(ns, "limit: 10, period: 1h"), User(ns, "dev")
		Expect(Admitted(w, 8)).To(Equal(8))
		Edit(policy, `{"spec":{"limit":5}}`)
		Expect(w.Create(ctx)).To(MatchError(MatchRegexp(`over 5 per 1h; retry in (48m|47m\d+s)$`)))
	})

	It("drops its buckets and its series when it is deleted", func() {
		policy := Apply(ns, "limit: 1, period: 1h")
		Expect(Admitted(User(ns, "dev"), 2)).To(Equal(1))
		Expect(replica.Metric("sluice_buckets")).To(BeEquivalentTo(1))
		Remove(policy)
		Eventually(replica.Metric).WithArguments("sluice_buckets").Should(BeZero())
		Expect(Admitted(User(ns, "dev"), 2)).To(Equal(2))
	})

	It("charges nothing for dry runs", func(ctx context.Context) {
		Apply(ns, "limit: 3, period: 1h")
		w := User(ns, "dev")
		for range 50 {
			Must(w.CoreV1().ConfigMaps(ns).Create(ctx, ConfigMap(ns, "dry"), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}))
		}
		Expect(Admitted(w, 5)).To(Equal(3))
	})

	It("gives Events one budget through both of their groups", func(ctx context.Context) {
		Apply(ns, `limit: 10, period: 1h, per: [Namespace], resourceRules: [{apiGroups: [""], resources: [events]}]`)
		metadata, about := metav1.ObjectMeta{Namespace: ns, GenerateName: "e-"}, corev1.ObjectReference{Namespace: ns}
		for i := range 8 {
			Expect(Passes(Kube.Client.Create(ctx, &corev1.Event{ObjectMeta: metadata, InvolvedObject: about}))).To(Equal(i < 5))
			Expect(Passes(Kube.Client.Create(ctx, &eventsv1.Event{
				ObjectMeta: metadata, Regarding: about, EventTime: metav1.NowMicro(), Type: "Normal",
				ReportingController: "example.com/test", ReportingInstance: "test", Action: "Test", Reason: "Test",
			}))).To(Equal(i < 5))
		}
	})

	It("paces a client-go loop, which sees no error", Label("slow"), func(ctx context.Context) {
		Apply(ns, "limit: 2, period: 1s, burst: 2")
		var waits waitRecorder
		config := rest.CopyConfig(Kube.Config)
		config.Wrap(waits.wrap)
		w, began := Must(cluster.NewWriter(config, ns)), time.Now()
		for i := range 20 {
			Must(w.CoreV1().ConfigMaps(ns).Create(ctx, ConfigMap(ns, fmt.Sprint("c", i)), metav1.CreateOptions{}))
		}

		// The 18 writes after the burst need 9s of refill. A slow machine takes
		// longer, so the upper bound is on the waits that Sluice asked for.
		Expect(time.Since(began)).To(BeNumerically(">=", 9*time.Second))
		Expect(waits.retryAfter).To(HaveEach("1"))
		Expect(len(waits.retryAfter)).To(BeNumerically("<=", 9), "each wait refills the whole burst")
	})

	It("spaces the writes that a leaky bucket holds", func() {
		Apply(ns, "algorithm: LeakyBucket, limit: 10, period: 1s")
		w, began := User(ns, "dev"), time.Now()
		Expect(Together(8, func(int) int { return Admitted(w, 1) })).To(Equal(8))
		Expect(time.Since(began)).To(BeNumerically(">=", 700*time.Millisecond))
	})

	It("fails kubectl at once when the wait is long, and says why", func() {
		policy := Apply(ns, "limit: 1, period: 1h")
		Kubectl("create", "configmap", "a", "-n", ns)
		Expect(Kube.Run("", "kubectl", "create", "configmap", "b", "-n", ns)).Error().To(MatchError(
			MatchRegexp(`RateLimitPolicy %s: admin is over 1 per 1h; retry in (1h|59m\d+s)`, KeyOf(policy))))
		Expect(replica.Metric("sluice_decisions_total", KeyOf(policy), "refused")).To(BeEquivalentTo(1), "kubectl must not retry")
	})

	It("gives one user 3 namespaces, not 3 in each", func(ctx context.Context) {
		Apply("", "limit: 3, period: 1h, resourceRules: [{resources: [namespaces]}]")
		for i := range 6 {
			Expect(Passes(Kube.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "n-"}}))).To(Equal(i < 3))
		}
	})

	It("follows a namespace's labels as they change", func(ctx context.Context) {
		Apply("", "limit: 0, period: 1h, namespaceSelector: {matchLabels: {frozen: today}}")
		w := User(ns, "dev")
		Expect(w.Create(ctx)).To(Succeed())
		Kubectl("label", "namespace", ns, "frozen=today")
		Eventually(ctx, w.Create).WithTimeout(10 * time.Second).Should(BeThrottled())
		Kubectl("label", "namespace", ns, "frozen-")
		Eventually(ctx, w.Create).WithTimeout(10 * time.Second).Should(Succeed())
	})

	It("limits exec, which arrives as CONNECT", func(ctx context.Context) {
		Create(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: ns, Name: "web"}, Spec: PodSpec()})
		Apply(ns, "limit: 0, period: 1h, resourceRules: [{resources: [pods/exec], operations: [CONNECT]}]")
		Expect(Kube.Core.CoreV1().RESTClient().Post().Namespace(ns).Resource("pods").Name("web").SubResource("exec").
			Param("command", "true").Param("stdout", "true").Do(ctx).Error()).To(BeThrottled())
	})

	It("in each of 500 namespaces has the API server make no call for any other", Label("slow"), func() {
		SubmitMany(499, func(i int) client.Object { return PolicyOf(LongNamespace(i), "limit: 0, period: 1h") })
		Running()
		Apply(ns, "limit: 0, period: 1h, "+EveryWrite)

		other, before := NewNamespace(), WebhookCalls()
		Expect(Admitted(User(other, "dev"), 10)).To(Equal(10))
		Expect(Admitted(User(ns, "dev"), 1)).To(BeZero())
		Expect(WebhookCalls()).To(Equal(before + 1))
	})
})
