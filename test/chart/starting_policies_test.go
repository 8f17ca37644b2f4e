package chart_test

import (
	"fmt"
	"os"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/yaml"

	"sluice.dev/sluice/api/v1alpha1"
)

const policiesChart = "../../charts/sluice-policies"

// startingPolicies returns the policies that the chart renders, by name.
func startingPolicies(arguments string) map[string]v1alpha1.ClusterRateLimitPolicy {
	GinkgoHelper()
	output, err := templateOf(policiesChart, arguments)
	Expect(err).NotTo(HaveOccurred(), output)
	policies := map[string]v1alpha1.ClusterRateLimitPolicy{}
	for _, document := range strings.Split(output, "---\n")[1:] {
		if strings.Contains(document, "\nkind: StorageGuard\n") {
			continue
		}
		var policy v1alpha1.ClusterRateLimitPolicy
		Expect(yaml.UnmarshalStrict([]byte(document), &policy)).To(Succeed())
		policies[policy.Name] = policy
	}
	return policies
}

var _ = Describe("The chart of starting policies", func() {
	guardSpec := func(arguments string) v1alpha1.StorageGuardSpec {
		GinkgoHelper()
		output, err := templateOf(policiesChart, "--show-only templates/storageguard.yaml "+arguments)
		Expect(err).NotTo(HaveOccurred(), output)
		var guard v1alpha1.StorageGuard
		Expect(yaml.UnmarshalStrict([]byte(output), &guard)).To(Succeed())
		return guard.Spec
	}

	It("only audits by default", func() {
		Expect(startingPolicies("")).To(HaveEach(HaveField("Spec.Mode", v1alpha1.ModeAudit)))
		Expect(guardSpec("")).To(Equal(v1alpha1.StorageGuardSpec{Mode: v1alpha1.ModeAudit, MaxObjects: 150_000}))
	})

	It("gives the storage guard the chart's mode unless it has its own, and a quota however it is typed", func() {
		Expect(guardSpec("--set mode=Enforce,storageGuard.quota=8Gi")).To(And(HaveField("Mode", v1alpha1.ModeEnforce), HaveField("Quota.Value()", int64(8<<30))))
		Expect(guardSpec(valuesFile("{mode: Enforce, storageGuard: {mode: Warn, quota: 8589934592, maxObjects: 2000000}}"))).To(And(
			HaveField("Mode", v1alpha1.ModeWarn), HaveField("Quota.Value()", int64(8<<30)), HaveField("MaxObjects", int32(2_000_000))))
		Expect(templateOf(policiesChart, "--set storageGuard.enabled=false,storageGuard.quota=0")).NotTo(ContainSubstring("StorageGuard"))
	})

	DescribeTable("refuses a mistyped quota before Helm has applied half of the chart", func(quota string) {
		output, err := templateOf(policiesChart, "--set storageGuard.quota="+quota)
		Expect(err).To(HaveOccurred())
		Expect(output).To(ContainSubstring(`storageGuard.quota is "` + quota + `". Write etcd's quota as a size from 64Mi to 1Ti`))
	}, Entry(nil, "2GB"), Entry(nil, "2gi"), Entry(nil, "8"), Entry(nil, "0"), Entry(nil, "8m"), Entry(nil, "-2Gi"), Entry(nil, "67M"), Entry(nil, "2Ti"))

	DescribeTable("takes the quota", func(quota string) {
		Expect(guardSpec("--set storageGuard.quota=" + quota).Quota.Cmp(resource.MustParse(quota))).To(BeZero())
	}, Entry(nil, "64Mi"), Entry(nil, "1Ti"), Entry(nil, "2.67Gi"), Entry(nil, "8G"), Entry(nil, "8e9"), Entry(nil, "2147483648"), Entry(nil, "2097152Ki"))

	It("has room for a restore of 50,000 objects, and for a job of 5,000 pods", func() {
		policies := startingPolicies("")
		Expect(*policies["creates"].Spec.Burst).To(BeNumerically(">", 50_000))
		Expect(*policies["pod-churn"].Spec.Burst).To(BeNumerically(">", 5000))
	})

	DescribeTable("refuses a value that the storage guard has replaced, and names that", func(setting, fix string) {
		output, err := templateOf(policiesChart, "--set "+setting)
		Expect(err).To(HaveOccurred())
		Expect(output).To(And(ContainSubstring("under storageGuard"), ContainSubstring(fix+"\n")))
	},
		Entry(nil, "storageAbove=6Gi", "--set storageAbove=null --set storageGuard.quota=8Gi"),
		Entry(nil, "storageAbove=6Gi,storageGuard.quota=7G", "--set storageAbove=null --set storageGuard.quota=7G"),
		Entry(nil, "policies.bytes.limit=5,policies.storage-brake.enabled=false", "--set policies.bytes=null --set policies.storage-brake=null"),
		Entry(nil, "policies.lease-bytes.limit=5", "--set policies.lease-bytes=null"),
	)

	DescribeTable("refuses a policy on deletions that the losses have replaced, and names that", func(name string) {
		output, err := templateOf(policiesChart, "--set policies."+name+".limit=5")
		Expect(err).To(HaveOccurred())
		Expect(output).To(And(ContainSubstring("policies.losses and policies.namespace-losses replace policies."+name), ContainSubstring("--set policies."+name+"=null\n")))
	}, Entry(nil, "namespace-deletions"), Entry(nil, "crd-deletions"), Entry(nil, "claim-deletions"), Entry(nil, "claim-cascades"))

	It("lets a policy's own mode and message replace those of all", func() {
		policies := startingPolicies("--set mode=Enforce,message=all,policies.events.mode=Warn,policies.events.message=own")
		Expect(policies["events"].Spec).To(And(HaveField("Mode", v1alpha1.ModeWarn), HaveField("Message", "own")))
		Expect(policies["creates"].Spec).To(And(HaveField("Mode", v1alpha1.ModeEnforce), HaveField("Message", "all")))
	})

	It("annotates each policy with the key under which its values are", func() {
		var settings []string
		for _, policy := range startingPolicies("") {
			settings = append(settings, fmt.Sprintf("%[1]s.limit=7,%[1]s.burst=9,%[1]s.period=3m", policy.Annotations["sluice.dev/values-key"]))
		}
		Expect(startingPolicies("--set " + strings.Join(settings, ","))).To(HaveEach(HaveField("Spec", And(
			HaveField("Limit", BeEquivalentTo(7)), HaveField("Burst", HaveValue(BeEquivalentTo(9))), HaveField("Period", "3m")))))
	})

	It("takes overrides and the largest limit from a file, and adds exclusions to its own", func() {
		spec := startingPolicies(valuesFile(`
policies:
  certificate-requests:
    limit: 1000000
    overrides: [{name: mesh, limit: 1000000, subjects: [{kind: User, name: mesh}]}]
    excludeSubjects: [{kind: User, name: issuer}]`))["certificate-requests"].Spec
		Expect(spec.Limit).To(BeEquivalentTo(1_000_000))
		Expect(spec.Overrides).To(HaveExactElements(HaveField("Limit", BeEquivalentTo(1_000_000))))
		Expect(spec.ExcludeSubjects).To(ContainElements(HaveField("Name", "issuer"), HaveField("Name", "kubelet-bootstrap")))
	})

	It("leaves out a policy, a burst or a lockout that is turned off", func() {
		policies := startingPolicies("--set policies.events.enabled=false,policies.losses.burst=null,policies.losses.lockout=")
		Expect(policies).NotTo(HaveKey("events"))
		Expect(policies["losses"].Spec).To(And(HaveField("Period", "1h"), HaveField("Burst", BeNil()), HaveField("Lockout", BeEmpty())))
	})

	It("has each policy's numbers on its page", func() {
		page, err := os.ReadFile("../../docs/starting-policies.md")
		Expect(err).NotTo(HaveOccurred())
		for name, policy := range startingPolicies("") {
			unit := map[v1alpha1.Unit]string{v1alpha1.UnitMiB: " MiB", v1alpha1.UnitLosses: " losses"}[policy.Spec.Unit]
			Expect(string(page)).To(ContainSubstring("| `%s` | %d%s, then %d%[3]s per %[5]s", name, *policy.Spec.Burst, unit, policy.Spec.Limit, policy.Spec.Period))
		}
	})

	DescribeTable("refuses, and names the value,", func(setting, name string) {
		output, err := templateOf(policiesChart, "--set "+setting)
		Expect(err).To(HaveOccurred())
		Expect(output).To(And(ContainSubstring("schema"), ContainSubstring(name)))
	},
		func(setting, _ string) string { return setting },
		Entry(nil, "mode=enforce", "mode"),
		Entry(nil, "storageGuard.qouta=8Gi", "qouta"),
		Entry(nil, "storageabove=6Gi", "storageabove"),
		Entry(nil, "policies.create.limit=5", "create"),
		Entry(nil, "policies.creates.limt=5", "limt"),
		Entry(nil, "policies.creates.limit=-1", "limit"),
		Entry(nil, "policies.creates.period=1d", "period"),
		Entry(nil, "policies.object-bytes.burst=977", "burst"),
		Entry(nil, "policies.losses.lockout=forever", "lockout"),
		Entry(nil, "policies.creates.overrides[0].name=ci,policies.creates.overrides[0].limit=5", "subjects"),
	)
})
