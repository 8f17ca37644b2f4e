package policytest

import (
	"encoding/json"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/policy"
)

// GuardSpec returns the JSON of a storage guard's spec, which is in YAML's flow style, with the CRD's defaults.
func GuardSpec(spec string) []byte {
	GinkgoHelper()
	s := v1alpha1.StorageGuardSpec{Mode: v1alpha1.ModeEnforce, MaxObjects: 150_000}
	Expect(yaml.UnmarshalStrict([]byte("{"+spec+"}"), &s)).To(Succeed())
	text, err := json.Marshal(s)
	Expect(err).NotTo(HaveOccurred())
	return text
}

// CompileGuard compiles a GuardSpec.
func CompileGuard(spec string) *policy.Policy {
	GinkgoHelper()
	return policy.CompileGuard(&metav1.ObjectMeta{Name: v1alpha1.StorageGuardName, UID: "guard", Generation: 1}, GuardSpec(spec))
}

// InvalidGuards returns storage guards that the CRD refuses, each with a part of the message.
func InvalidGuards() (entries []TableEntry) {
	const sizes = "such as 8Gi or 8G"
	for _, c := range [][3]string{
		{"main", "", "write name: cluster"},
		{"cluster", `quota: "0"`, sizes},
		{"cluster", "quota: -8Gi", sizes},
		{"cluster", `quota: "8"`, sizes},
		{"cluster", "quota: 8", sizes},
		{"cluster", "quota: 8m", sizes},
		{"cluster", "quota: 8GB", sizes},
		{"cluster", "quota: 8Ti", sizes},
		{"cluster", "maxObjects: 0", "greater than or equal to 1"},
		{"cluster", "mode: enforce", `"Enforce"`},
		{"cluster", "excludeSubjects: [{kind: ServiceAccount, name: velero}]", "give each ServiceAccount a namespace"},
		{"cluster", "excludeSubjects: [{kind: User, name: a, namespace: b}]", "remove namespace"},
		{"cluster", "qouta: 8Gi", "unknown field"},
	} {
		entries = append(entries, Entry(c[0]+" with "+c[1], "{apiVersion: sluice.dev/v1alpha1, kind: StorageGuard, metadata: {name: "+c[0]+"}, spec: {"+c[1]+"}}", c[2]))
	}
	return entries
}
