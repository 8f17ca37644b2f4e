package policy_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"sluice.dev/sluice/internal/policy"
)

var _ = Describe("The labels that a policy reads of a namespace", func() {
	keysOf := func(namespace, fields string) policy.NamespaceLabelKeys {
		GinkgoHelper()
		spec, err := yaml.YAMLToJSON([]byte("{algorithm: TokenBucket, mode: Enforce, limit: 1, period: 1m, " + fields + "}"))
		Expect(err).NotTo(HaveOccurred())
		p := policy.Compile(&metav1.ObjectMeta{Namespace: namespace, Name: "p"}, spec)
		Expect(p.Err).NotTo(HaveOccurred())
		return policy.NamespaceLabelKeysOf([]*policy.Policy{p})
	}
	when := func(expression string) string {
		return fmt.Sprintf("per: [User], matchConditions: [{name: c, expression: %q}]", expression)
	}

	DescribeTable("are those that it names", func(fields string) {
		keys := keysOf("", fields)
		Expect(keys.Has("a", "tier")).To(BeTrue())
		Expect(keys.Has("a", "junk")).To(BeFalse())
	},
		func(fields string) string { return fields },
		Entry(nil, "per: [User], namespaceSelector: {matchLabels: {tier: gold}}"),
		Entry(nil, "per: [User], namespaceSelector: {matchExpressions: [{key: tier, operator: DoesNotExist}]}"),
		Entry(nil, "per: [User], overrides: [{name: o, limit: 2, namespaceSelector: {matchLabels: {tier: gold}}}]"),
		Entry(nil, "per: ['NamespaceLabel:tier', 'ObjectLabel:junk']"),
		Entry(nil, when("namespaceObject.metadata.labels.tier == 'junk'")),
		Entry(nil, when("namespaceObject != null && .namespaceObject.metadata.labels['tier'].startsWith('g')")),
		Entry(nil, when("has(namespaceObject.metadata.labels) && has(namespaceObject.metadata.labels.tier)")),
		Entry(nil, when("'tier' in namespaceObject.metadata.labels && namespaceObject.metadata.name != 'a'")),
		Entry(nil, when("namespaceObject.?metadata.?labels[?'tier'].orValue('') == object.metadata.labels.junk")),
		Entry(nil, when("['gold'].exists(t, t == namespaceObject.metadata.labels.tier)")),
	)

	DescribeTable("are all, for a condition that does not name them", func(expression string) {
		Expect(keysOf("", when(expression)).Has("a", "junk")).To(BeTrue())
	},
		func(expression string) string { return expression },
		Entry(nil, "namespaceObject.metadata.labels.exists(key, key.startsWith('t'))"),
		Entry(nil, "size(namespaceObject.metadata.labels) > 3"),
		Entry(nil, "namespaceObject.metadata.labels[request.name] == 'a'"),
		Entry(nil, "request.name in namespaceObject.metadata.labels"),
		Entry(nil, "namespaceObject.metadata.labels == {'tier': 'gold'}"),
		Entry(nil, "[namespaceObject].exists(n, has(n.metadata.labels.tier))"),
	)

	It("are only those of its own namespace, for a tenant's policy", func() {
		own, everywhere := keysOf("a", "per: ['NamespaceLabel:tier']"), keysOf("", "per: ['NamespaceLabel:tier']")
		Expect(own.Has("a", "tier")).To(BeTrue())
		Expect(own.Has("b", "tier")).To(BeFalse())
		Expect(everywhere.Covers(own)).To(BeTrue())
		Expect(own.Covers(everywhere)).To(BeFalse())
		Expect(everywhere.Covers(keysOf("", when("size(namespaceObject.metadata.labels) > 3")))).To(BeFalse())
	})
})
