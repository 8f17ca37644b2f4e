// Package policytest makes policies and deciders for specs.
// It keeps no state, and so has no lock.
package policytest

import (
	"encoding/json"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/yaml"

	"sluice.dev/sluice/internal/admission"
	"sluice.dev/sluice/internal/exemption"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/testkit/storetest"
	"sluice.dev/sluice/internal/testkit/writes"
	"sluice.dev/sluice/limiter"
)

// Spec returns the JSON of a spec in YAML's flow style, without its braces. It
// has the CRD's defaults, and a limit of 1 per hour unless it gives another.
func Spec(text string) []byte {
	GinkgoHelper()
	fields := map[string]json.RawMessage{}
	for _, layer := range []string{"algorithm: TokenBucket, limit: 1, period: 1h, mode: Enforce, per: [User, Namespace]", text} {
		Expect(yaml.UnmarshalStrict([]byte("{"+layer+"}"), &fields)).To(Succeed())
	}
	spec, err := json.Marshal(fields)
	Expect(err).NotTo(HaveOccurred())
	return spec
}

// Compile compiles a Spec. An empty namespace makes a cluster policy.
func Compile(namespace, name, text string) *policy.Policy {
	GinkgoHelper()
	return policy.Compile(&metav1.ObjectMeta{Namespace: namespace, Name: name, UID: types.UID(namespace + "." + name), Generation: 1}, Spec(text))
}

// NewClock returns a clock that stands still until a spec steps it.
func NewClock() *clocktesting.FakeClock { return clocktesting.NewFakeClock(storetest.Start()) }

// Exemptions returns the table of a default installation.
func Exemptions() *exemption.Table { return exemption.NewTable(exemption.DefaultProtection(), nil) }

// NewAssessor returns an assessor for which no namespace has labels of its own.
func NewAssessor(table *exemption.Table) admission.Assessor {
	return admission.Assessor{Exemptions: func() *exemption.Table { return table }, NamespaceLabels: policy.BareNamespace, Cluster: &writes.Cluster{}}
}

// NewDecider returns a decider with the default settings and an empty store.
func NewDecider(clock clock.PassiveClock) *admission.Decider {
	return &admission.Decider{
		Assessor:      NewAssessor(Exemptions()),
		Store:         limiter.NewMemory(limiter.MemoryOptions{Now: clock.Now}),
		Clock:         clock,
		MaxDelay:      time.Second,
		MaxRetryAfter: 10 * time.Second,
	}
}
