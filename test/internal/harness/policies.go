package harness

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"sluice.dev/sluice/api/v1alpha1"
)

// EveryWrite is the part of a policy's spec that matches every write.
const EveryWrite = `resourceRules: [{resources: ["*/*"], operations: ["*"]}]`

// ConfigMapUpdates is the part of a policy's spec that matches only updates of ConfigMaps.
const ConfigMapUpdates = "resourceRules: [{resources: [configmaps], operations: [UPDATE]}]"

// InNamespace is the part of a cluster policy's spec that keeps it to one namespace.
func InNamespace(ns string) string {
	return "namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: " + ns + "}}"
}

// ExpiringAt is the part of a policy's or a grant's spec that says when it ends.
func ExpiringAt(end time.Time) string {
	return fmt.Sprintf("expiresAt: %q", end.UTC().Format(time.RFC3339))
}

// ForAnHour is ExpiringAt for an hour from now.
func ForAnHour() string { return ExpiringAt(time.Now().Add(time.Hour)) }

// Submit creates a policy that lasts for the spec. Its own spec is in YAML's
// flow style, without the braces. An empty namespace makes a cluster policy.
func Submit(namespace, spec string) client.Object {
	GinkgoHelper()
	policy := Create(PolicyOf(namespace, spec))
	DeferCleanup(Remove, policy)
	return policy
}

// PolicyOf returns the policy that Submit would create.
func PolicyOf(namespace, spec string) client.Object {
	GinkgoHelper()
	metadata := metav1.ObjectMeta{Namespace: namespace, GenerateName: "policy-"}
	var policy client.Object = &v1alpha1.RateLimitPolicy{ObjectMeta: metadata}
	if namespace == "" {
		policy = &v1alpha1.ClusterRateLimitPolicy{ObjectMeta: metadata}
	}
	Expect(yaml.UnmarshalStrict([]byte("spec: {"+spec+"}"), policy)).To(Succeed())
	return policy
}

// SubmitMany creates policies that last for the spec. It kills the replicas before
// it creates them and before it deletes them, because they would follow each change.
func SubmitMany(count int, policy func(i int) client.Object) {
	GinkgoHelper()
	policies := make([]client.Object, count)
	DeferCleanup(func() {
		KillReplicas()
		InParallel(count, func(i int) {
			if policies[i] != nil {
				Expect(Kube.Client.Delete(context.Background(), policies[i])).To(Succeed())
			}
		})
	})
	KillReplicas()
	InParallel(count, func(i int) { policies[i] = Create(policy(i)) })
}

// ApplySample applies a cluster policy from config/samples for the spec.
func ApplySample(name string) client.Object {
	GinkgoHelper()
	policy := &v1alpha1.ClusterRateLimitPolicy{}
	Expect(yaml.UnmarshalStrict(Must(os.ReadFile(filepath.Join(Kube.Root, "config/samples", name))), policy)).To(Succeed())
	DeferCleanup(Remove, Create(policy))
	AwaitReady(policy)
	return policy
}

// Apply submits a policy, and waits until it is Ready.
func Apply(namespace, spec string) client.Object {
	GinkgoHelper()
	policy := Submit(namespace, spec)
	AwaitReady(policy)
	return policy
}

// ApplyBeforeFault is Apply, and also waits for the second of the policy's creation
// to end. A fault within that second counts as older than the policy.
func ApplyBeforeFault(namespace, spec string) client.Object {
	GinkgoHelper()
	policy := Apply(namespace, spec)
	Eventually(time.Now).Should(BeTemporally(">", policy.GetCreationTimestamp().Add(time.Second)))
	return policy
}

// Edit patches a policy, and waits until it is Ready again.
func Edit(policy client.Object, mergePatch string) {
	GinkgoHelper()
	Patch(policy, mergePatch)
	AwaitReady(policy)
}

// AwaitReady waits until a policy is Ready at its latest generation.
func AwaitReady(policy client.Object) {
	GinkgoHelper()
	Expect(Kube.AwaitReady(context.Background(), policy)).To(Succeed())
}

// Remove deletes a policy, and waits until no running replica has it.
func Remove(policy client.Object) {
	GinkgoHelper()
	Expect(client.IgnoreNotFound(Kube.Client.Delete(context.Background(), policy))).To(Succeed())
	for _, replica := range Kube.Replicas {
		Eventually(func() (string, error) {
			if replica.Ended() {
				return "", nil // A replica that has ended has no policies.
			}
			return replica.Scrape()
		}).ShouldNot(ContainSubstring(policy.GetName()))
	}
}

// KeyOf names a policy as metrics and audit annotations do.
func KeyOf(policy client.Object) string {
	if policy.GetNamespace() == "" {
		return policy.GetName()
	}
	return policy.GetNamespace() + "/" + policy.GetName()
}
