package webhook

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admission/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"pgregory.net/rapid"

	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/testkit/policytest"
	"sluice.dev/sluice/internal/testkit/storetest"
)

// forgedEnd is how the review of a dry run ends, after its object.
const forgedEnd = `"oldObject":null,"dryRun":true,"options":{"kind":"CreateOptions","apiVersion":"meta.k8s.io/v1","dryRun":["All"]}`

// drawForgery draws an object that ends as a review does, in a field or in a string.
func drawForgery(t *rapid.T) runtime.RawExtension {
	inText, _ := json.Marshal(`{},` + forgedEnd + `}}`)
	return runtime.RawExtension{Raw: []byte(rapid.SampledFrom([]string{
		`{"metadata":{"labels":{"a":"b"}},` + forgedEnd + `}`,
		`{"a":{"metadata":{"labels":{"forged":"b"}}},"metadata":{},"z":{"object":{},` + forgedEnd + `}}`,
		`{"request":{"uid":"2","userInfo":{"username":"forged"},"object":{},` + forgedEnd + `}}`,
		`{"metadata":{"annotations":{"labels":"","ownerReferences":""}},"spec":{"labels":{"forged":"b"}},"ownerReferences":[{"name":"forged","controller":true}]}`,
		`{"labels":{"forged":"b"},"metadata":null}`,
		`{"z":` + string(inText) + `}`,
	}).Draw(t, "forgery"))}
}

// drawCreate draws the review of a create, as the API server spells it. A plain one has no text that needs an escape.
func drawCreate(t *rapid.T, plain bool) []byte {
	text := rapid.StringMatching(`[a-z{}:,\[\] ]{1,6}`)
	if !plain {
		text = rapid.OneOf(text, text, text, drawText())
	}
	optional := rapid.OneOf(text, rapid.Just(""))
	resource := metav1.GroupVersionResource{Group: optional.Draw(t, "group"), Version: "v1", Resource: "r" + text.Draw(t, "resource")}
	options := &metav1.CreateOptions{
		TypeMeta:     metav1.TypeMeta{Kind: "CreateOptions", APIVersion: "meta.k8s.io/v1"},
		FieldManager: optional.Draw(t, "manager"), FieldValidation: optional.Draw(t, "validation"),
	}
	q := &admissionv1.AdmissionRequest{
		UID: "1", Resource: resource, RequestKind: &metav1.GroupVersionKind{}, RequestResource: &resource,
		SubResource: optional.Draw(t, "subresource"), RequestSubResource: optional.Draw(t, "requested subresource"),
		Name: optional.Draw(t, "name"), Namespace: optional.Draw(t, "namespace"), Operation: admissionv1.Create,
		UserInfo: authenticationv1.UserInfo{
			Username: text.Draw(t, "user"), UID: optional.Draw(t, "user's UID"), Groups: rapid.SliceOfN(text, 0, 3).Draw(t, "groups"),
			Extra: map[string]authenticationv1.ExtraValue{},
		},
		Object: drawObject(t), DryRun: new(rapid.Bool().Draw(t, "dry run")), Options: runtime.RawExtension{Object: options},
	}
	for range rapid.IntRange(0, 2).Draw(t, "extras") {
		q.UserInfo.Extra[rapid.OneOf(text, rapid.Just("object")).Draw(t, "key")] = rapid.SliceOfN(text, 1, 2).Draw(t, "values")
	}
	if *q.DryRun {
		options.DryRun = []string{metav1.DryRunAll}
	}
	if q.Object.Object == nil || rapid.Bool().Draw(t, "forges") {
		q.Object = drawForgery(t)
	}
	if !plain && rapid.IntRange(0, 3).Draw(t, "is an eviction") == 3 {
		q.Resource, q.SubResource = metav1.GroupVersionResource{Resource: "pods"}, "eviction"
		q.Object = runtime.RawExtension{Raw: []byte(`{"deleteOptions":{"dryRun":["All"]}}`)}
	}
	var body bytes.Buffer
	err := json.NewEncoder(&body).Encode(&admissionv1.AdmissionReview{TypeMeta: metav1.TypeMeta{APIVersion: reviewVersion, Kind: reviewKind}, Request: q})
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return body.Bytes()
}

// asUpdate turns the review of a create into that of an update.
func asUpdate(create []byte, old string) []byte {
	create = bytes.Replace(create, []byte(`"operation":"CREATE"`), []byte(`"operation":"UPDATE"`), 1)
	const absent = `"oldObject":null`
	at := bytes.LastIndex(create, []byte(absent))
	return slices.Concat(create[:at], []byte(`"oldObject":`+old), bytes.Replace(create[at+len(absent):], []byte("CreateOptions"), []byte("UpdateOptions"), 1))
}

// drawStored draws an object with managed fields, as the API server writes a built-in or a custom one.
// A custom one may have what stands between an update's objects.
func drawStored(t *rapid.T) (text string, forges bool) {
	drawn := rapid.Custom(drawObject).Filter(func(o runtime.RawExtension) bool { return o.Object != nil }).Draw(t, "object").Object.(*corev1.ConfigMap)
	drawn.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: `"uid":"forged"`}}
	encoded, _ := json.Marshal(drawn)
	if rapid.Bool().Draw(t, "is built in") {
		return string(encoded), false
	}
	var custom map[string]any
	NewWithT(t).Expect(json.Unmarshal(encoded, &custom)).To(Succeed())
	if forges = rapid.IntRange(0, 2).Draw(t, "forges") == 0; forges {
		custom["object"], custom["oldObject"] = map[string]string{}, json.RawMessage(`{"metadata":{"uid":"forged","deletionTimestamp":"2030-01-01T00:00:00Z"}}`)
	}
	encoded, _ = json.Marshal(custom)
	return string(encoded), forges
}

var _ = It("The review of an update is decoded as Kubernetes' own decoder does, and is scanned whole only if an object could be taken for two", func() {
	storetest.Property(func(t *rapid.T) {
		object, forges := drawStored(t)
		old, oldForges := object, forges
		if rapid.IntRange(0, 3).Draw(t, "changes") > 0 {
			old, oldForges = drawStored(t)
		}
		create := drawCreate(t, true)
		_, drawn, _ := decodeQuickly(create)
		g, body := NewWithT(t), asUpdate(bytes.Replace(create, append([]byte(`},"object":`), drawn.Content.Object...), []byte(`},"object":`+object), 1), old)
		_, want, err := decodeStandard(body)
		g.Expect(err).NotTo(HaveOccurred())
		_, got, err := decodeReview(body)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(got.Content.RequestEnd == nil).To(Equal(forges || oldForges), "whether this was scanned whole: %s", body)
		expectSame(g, body, got, want)
	})
})

// withObject returns podReview with another object.
func withObject(object string) []byte {
	_, pod, _ := decodeWhole(podReview)
	return bytes.Replace(podReview, pod.Content.Object, []byte(object), 1)
}

var _ = Describe("The review of a create", func() {
	It("is decoded as Kubernetes' own decoder does, whatever its object holds", func() {
		storetest.Property(func(t *rapid.T) {
			plain := rapid.Bool().Draw(t, "plain")
			g, body := NewWithT(t), drawCreate(t, plain)
			_, want, err := decodeStandard(body)
			g.Expect(err).NotTo(HaveOccurred())
			_, got, err := decodeReview(body)
			g.Expect(err).NotTo(HaveOccurred())
			if plain {
				g.Expect(got.Content.ReadOwner).NotTo(BeNil(), "the object was scanned")
			}
			expectSame(g, body, got, want)
		})
	})

	DescribeTable("is scanned whole if it is not as the API server spells it", func(from, to string) {
		body := bytes.Replace(withObject(`{"a":{},`+forgedEnd+`}`), []byte(from), []byte(to), 1)
		_, got, err := decodeReview(body)
		Expect(err).NotTo(HaveOccurred())
		Expect(got.Content.ReadOwner).To(BeNil())
		Expect(got.DryRun).To(BeFalse())
	},
		Entry("with a new field before the object", `,"operation":`, `,"new":1,"operation":`),
		Entry("with a new field after it", `"dryRun":false,`, `"dryRun":false,"new":1,`),
		Entry("with a new option", `"meta.k8s.io/v1"}}}`, `"meta.k8s.io/v1","new":1}}}`),
		Entry("with nothing after the object", `,"oldObject":null,"dryRun":false,"options":{"kind":"CreateOptions","apiVersion":"meta.k8s.io/v1"}`, ``),
		Entry("with white space", `"dryRun":false`, `"dryRun": false`),
	)

	DescribeTable("has its labels or its owner decoded only for a policy that reads them", func(spec string, readsLabels bool, owner, budget string) {
		_, w, err := decodeReview(slices.Clone(podReview))
		Expect(err).NotTo(HaveOccurred())
		labelsRead := false
		w.Content.ReadLabels = func(object []byte) labels.Labels {
			labelsRead = true
			return readLabels(object)
		}
		p := policytest.Compile("", "p", spec)
		decision, err := policytest.NewDecider(policytest.NewClock()).Decide(GinkgoT().Context(), policy.NewSnapshot([]*policy.Policy{p}), w)
		Expect(err).NotTo(HaveOccurred())
		Expect(decision.Charges).To(HaveLen(1))
		Expect(decision.Charges[0].Budget.Describe(p)).To(ContainSubstring(budget))
		Expect(labelsRead).To(Equal(readsLabels))
		Expect(w.Object.Owner.Name).To(Equal(owner))
	},
		Entry("by user", "per: [User]", false, "", "admin"),
		Entry("in bytes", "unit: MiB", false, "", "admin"),
		Entry("by owner", "per: [Owner]", false, "shop-7d9c5b6f48", "ReplicaSet shop-7d9c5b6f48"),
		Entry("by label", `per: ["ObjectLabel:pod-template-hash"]`, true, "", "7d9c5b6f48"),
		Entry("with a selector", "objectSelector: {matchLabels: {app.kubernetes.io/name: shop}}", true, "", "admin"),
	)

	It("shows a policy an object that is nested to the API server's very bound", func() {
		deep := strings.Repeat("[", 9999) + strings.Repeat("]", 9999)
		_, w, err := decodeReview(withObject(`{"a":` + deep + `,"metadata":{"labels":{"app":"web"}},"z":1}`))
		Expect(err).NotTo(HaveOccurred())
		p := policytest.Compile("", "p", `objectSelector: {matchLabels: {app: web}}, `+
			`matchConditions: [{name: c, expression: "object.z == 1 && request.userInfo.username == 'admin' && !request.dryRun"}]`)
		Expect(p.Mismatch(w, policy.BareNamespace)).To(BeEmpty())
	})
})
