package webhook

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admission/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	"pgregory.net/rapid"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/testkit/storetest"
)

// podReview was sent by kube-apiserver 1.34.
//
//go:embed testdata/pod-review.json
var podReview []byte

// decodeStandard does decodeReview's job with Kubernetes' own types and decoder.
func decodeStandard(body []byte) (uid string, w *policy.Write, err error) {
	var r admissionv1.AdmissionReview
	if err := utiljson.Unmarshal(body, &r); err != nil || r.Request == nil {
		return "", nil, errors.Join(err, errors.New("no request"))
	}
	q := r.Request
	w = &policy.Write{
		User: q.UserInfo.Username, Groups: q.UserInfo.Groups, Operation: v1alpha1.Operation(q.Operation),
		Resource:  policy.Resource{Group: q.Resource.Group, Name: q.Resource.Resource, Subresource: q.SubResource},
		Namespace: q.Namespace, Name: q.Name, DryRun: ptr.Deref(q.DryRun, false),
		Unchanged: q.Object.Raw != nil && bytes.Equal(q.Object.Raw, q.OldObject.Raw),
	}
	var object, old metav1.PartialObjectMetadata
	var options metav1.DeleteOptions
	var createOptions metav1.CreateOptions
	if err := errors.Join(decodeRaw(q.Object, &object), decodeRaw(q.OldObject, &old), decodeRaw(q.Options, &options), decodeRaw(q.Options, &createOptions)); err != nil {
		return "", nil, err
	}
	w.Object, w.OldObject = reduceStandard(q.Object, &object), reduceStandard(q.OldObject, &old)
	if w.Graceful = ptr.Deref(options.GracePeriodSeconds, 0) > 0; w.Name == "" {
		w.Name = old.Name
	}
	w.FieldManager = createOptions.FieldManager
	w.Propagation = propagationOf(ptr.Deref(options.PropagationPolicy, ""), options.OrphanDependents) //nolint:staticcheck // the API server still honours it
	w.Content.Object, w.Content.OldObject = q.Object.Raw, q.OldObject.Raw
	if w.Resource.IsEviction() && w.Object != nil {
		var eviction policyv1.Eviction
		if err := decodeRaw(q.Object, &eviction); err != nil {
			return "", nil, err
		}
		w.SetEviction(eviction.DeleteOptions)
	}
	return string(q.UID), w, nil
}

func decodeRaw(raw runtime.RawExtension, into runtime.Object) error {
	if raw.Raw == nil {
		return nil
	}
	return utiljson.Unmarshal(raw.Raw, into)
}

func reduceStandard(raw runtime.RawExtension, o *metav1.PartialObjectMetadata) *policy.Object {
	if raw.Raw == nil {
		return nil
	}
	reduced := &policy.Object{
		UID: string(o.UID), ResourceVersion: o.ResourceVersion, Labels: o.Labels, Finalizers: min(policy.MaxFinalizers, sets.New(o.Finalizers...).Len()),
		Terminating: o.DeletionTimestamp != nil, Size: len(raw.Raw), InGracePeriod: ptr.Deref(o.DeletionGracePeriodSeconds, 0) > 0,
		Orphans: slices.Contains(o.Finalizers, "orphan"), Foreground: slices.Contains(o.Finalizers, "foregroundDeletion"),
	}
	if owner := metav1.GetControllerOf(o); owner != nil {
		reduced.Owner = policy.Owner{Kind: owner.Kind, Name: owner.Name}
	}
	return reduced
}

func drawText() *rapid.Generator[string] {
	return rapid.OneOf(rapid.SampledFrom([]string{"", "metadata", `"},"dryRun":true,"x":{"`, "<\u2028\\"}), rapid.StringN(0, 8, -1))
}

func drawObject(t *rapid.T) runtime.RawExtension {
	text, texts := drawText(), rapid.MapOfN(drawText(), drawText(), 0, 3)
	if rapid.IntRange(0, 3).Draw(t, "absent") == 0 {
		return runtime.RawExtension{}
	}
	object := &corev1.ConfigMap{Data: texts.Draw(t, "data"), ObjectMeta: metav1.ObjectMeta{
		Name: text.Draw(t, "name"), UID: types.UID(text.Draw(t, "uid")), ResourceVersion: text.Draw(t, "version"),
		Labels: texts.Draw(t, "labels"), Annotations: texts.Draw(t, "annotations"), Finalizers: rapid.SliceOfN(text, 0, 40).Draw(t, "finalizers"),
		DeletionTimestamp:          rapid.Ptr(rapid.Just(metav1.NewTime(storetest.Start())), true).Draw(t, "deletion"),
		DeletionGracePeriodSeconds: rapid.Ptr(rapid.Int64Range(0, 30), true).Draw(t, "grace"),
	}}
	for range rapid.IntRange(0, 3).Draw(t, "owners") {
		object.OwnerReferences = append(object.OwnerReferences, metav1.OwnerReference{
			Kind: text.Draw(t, "kind"), Name: text.Draw(t, "owner"), Controller: rapid.Ptr(rapid.Bool(), true).Draw(t, "controller"),
		})
	}
	return runtime.RawExtension{Object: object}
}

// drawReview draws a review with the fields of every object in a random order.
func drawReview(t *rapid.T) []byte {
	text := drawText()
	q := &admissionv1.AdmissionRequest{
		UID: "1", Resource: metav1.GroupVersionResource{Group: text.Draw(t, "group"), Resource: "r" + text.Draw(t, "resource")},
		SubResource: text.Draw(t, "subresource"), Name: text.Draw(t, "name"), Namespace: text.Draw(t, "namespace"),
		Operation: rapid.SampledFrom([]admissionv1.Operation{"CREATE", "UPDATE", "DELETE", "CONNECT"}).Draw(t, "operation"),
		UserInfo:  authenticationv1.UserInfo{Username: text.Draw(t, "user"), Groups: rapid.SliceOfN(text, 0, 3).Draw(t, "groups")},
		Object:    drawObject(t), OldObject: drawObject(t), DryRun: rapid.Ptr(rapid.Bool(), true).Draw(t, "dryRun"),
		Options: runtime.RawExtension{Object: &metav1.DeleteOptions{
			GracePeriodSeconds: rapid.Ptr(rapid.Int64Range(0, 1), true).Draw(t, "grace"),
			PropagationPolicy:  rapid.Ptr(rapid.Just(metav1.DeletePropagationOrphan), true).Draw(t, "propagation"),
		}},
	}
	if rapid.Bool().Draw(t, "has a field manager") {
		q.Options.Object = &metav1.UpdateOptions{FieldManager: text.Draw(t, "manager")}
	}
	if rapid.IntRange(0, 3).Draw(t, "has deleteOptions") == 3 {
		q.Object.Object = &policyv1.Eviction{DeleteOptions: rapid.SampledFrom([]*metav1.DeleteOptions{
			{DryRun: []string{"All"}}, nil, metav1.NewDeleteOptions(5), metav1.NewPreconditionDeleteOptions("u"),
		}).Draw(t, "deleteOptions")}
		if rapid.Bool().Draw(t, "is an eviction") {
			q.Resource, q.SubResource = metav1.GroupVersionResource{Resource: "pods"}, "eviction"
		}
	}
	if rapid.Bool().Draw(t, "unchanged") {
		q.OldObject = q.Object
	}
	body, err := json.Marshal(&admissionv1.AdmissionReview{TypeMeta: metav1.TypeMeta{APIVersion: reviewVersion, Kind: reviewKind}, Request: q})
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return shuffled(t, body, map[string][]byte{})
}

// shuffled gives equal values an equal order, as one encoder would.
func shuffled(t *rapid.T, value []byte, done map[string][]byte) []byte {
	var fields map[string]json.RawMessage
	if json.Unmarshal(value, &fields) != nil || fields == nil {
		return value
	}
	if done[string(value)] == nil {
		var members [][]byte
		for _, name := range rapid.Permutation(slices.Sorted(maps.Keys(fields))).Draw(t, "order") {
			quoted, _ := json.Marshal(name)
			members = append(members, slices.Concat(quoted, []byte(": "), shuffled(t, fields[name], done)))
		}
		done[string(value)] = slices.Concat([]byte("{"), bytes.Join(members, []byte(",\n")), []byte("}"))
	}
	return done[string(value)]
}

// expectSame finds the JSON of the request and of the user's extras in its own way.
func expectSame(g Gomega, body []byte, got, want *policy.Write) {
	var whole struct {
		Request json.RawMessage `json:"request"`
	}
	var request struct {
		UserInfo struct {
			Extra json.RawMessage `json:"extra"`
		} `json:"userInfo"`
	}
	g.Expect(utiljson.Unmarshal(body, &whole)).To(Succeed())
	g.Expect(utiljson.Unmarshal(whole.Request, &request)).To(Succeed())
	want.Content.Request, want.Content.Extra = whole.Request, request.UserInfo.Extra
	expectSameLabels(g, got, got.Content.Object, want.Object)
	expectSameLabels(g, got, got.Content.OldObject, want.OldObject)
	got.Content.ReadLabels = nil
	if got.Content.ReadOwner != nil { // a create, of whose object no policy reads more than this
		want.Object = &policy.Object{Owner: want.Object.Owner, Size: want.Object.Size}
		g.Expect(got.Owner()).To(Equal(want.Owner()))
		c := &got.Content
		g.Expect(json.Valid(slices.Concat(c.Request, c.RequestEnd))).To(BeTrue())
		c.Request, c.RequestEnd = slices.Concat(c.Request, []byte(`,"object":`), c.Object, c.RequestEnd), nil
	} else if c := &got.Content; c.RequestEnd != nil { // an update
		g.Expect(json.Valid(slices.Concat(c.Request, c.RequestEnd))).To(BeTrue())
		c.Request, c.RequestEnd = slices.Concat(c.Request, []byte(`,"object":`), c.Object, []byte(beforeOld), c.OldObject, c.RequestEnd), nil
	}
	g.Expect(got).To(Equal(want))
}

// expectSameLabels compares the labels in an object's JSON with the wanted object's, and then takes them out of that.
func expectSameLabels(g Gomega, got *policy.Write, object []byte, want *policy.Object) {
	if want == nil {
		return
	}
	index := got.Content.ReadLabels(object).(*labelIndex)
	g.Expect(index.starts).To(HaveLen(len(want.Labels)))
	for _, key := range append(slices.Collect(maps.Keys(want.Labels)), "", "metadata", "absent") {
		g.Expect(index.Has(key)).To(Equal(labels.Set(want.Labels).Has(key)), key)
		g.Expect(index.Get(key)).To(Equal(want.Labels[key]), key)
	}
	want.Labels = nil
}

var _ = It("decodes a review as Kubernetes' own decoder does, in any order of fields", func() {
	storetest.Property(func(t *rapid.T) {
		g, body := NewWithT(t), drawReview(t)
		_, want, err := decodeStandard(body)
		g.Expect(err).NotTo(HaveOccurred())
		uid, got, err := decodeReview(body)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(uid).To(Equal("1"))
		expectSame(g, body, got, want)
		got.Content, want.Content = policy.Content{}, policy.Content{}
		clear(body) // the buffer goes back to its pool
		g.Expect(got).To(Equal(want))
	})
})

// isAsStored reports whether an object is valid JSON, with no metadata after managed fields that follow its UID.
func isAsStored(object []byte) bool {
	dec, hasUID, isOver := jsontext.NewDecoder(bytes.NewReader(object)), false, false
	for {
		token, err := dec.ReadToken()
		if _, count := dec.StackIndex(dec.StackDepth()); err != nil {
			return json.Valid(object)
		} else if token.Kind() == '"' && count%2 == 1 && dec.StackPointer().Parent() == "/metadata" {
			if isOver {
				return false
			}
			hasUID, isOver = hasUID || token.String() == "uid", hasUID && token.String() == "managedFields"
		}
	}
}

func FuzzDecodeReview(f *testing.F) {
	f.Add(podReview)
	f.Add([]byte(creation))
	f.Add(rapid.Custom(drawReview).Example(1))
	f.Add(rapid.Custom(func(t *rapid.T) []byte { return drawCreate(t, true) }).Example(1))
	f.Add(withObject(`{"metadata":{"labels":{"a":"b"}},` + forgedEnd + `}`))
	f.Add(asUpdate(withObject(`{"metadata":{"uid":"a","finalizers":["b"],"managedFields":[]}}`), `{"metadata":{"finalizers":["b"],"managedFields":[],"uid":"a"}}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		senderOf(body[:min(len(body), headSize)]) // which only chooses a lane, but must not panic
		uid, got, err := decodeReview(body)
		if err != nil {
			return
		}
		// What was not scanned is taken on trust to be as the API server writes it.
		if c := &got.Content; c.RequestEnd != nil && (!isAsStored(c.Object) || c.OldObject != nil && !isAsStored(c.OldObject)) {
			_, _ = got.Labels(), got.Owner()
			return
		}
		if !json.Valid(body) {
			t.Fatal("accepted what is not JSON")
		}
		// Decoders differ on duplicate names, which no API server sends.
		if wantUID, want, err := decodeStandard(body); err == nil && jsontext.Value(body).IsValid() {
			g := NewWithT(t)
			g.Expect(uid).To(Equal(wantUID))
			expectSame(g, body, got, want)
		}
	})
}

// FuzzObject checks that no object changes what the rest of its review says.
func FuzzObject(f *testing.F) {
	f.Add(`{"metadata":{"labels":{"a":"b"}},` + forgedEnd + `}`)
	f.Add(`{"request":{"object":{},` + forgedEnd + `}}`)
	f.Fuzz(func(t *testing.T, object string) {
		if !strings.HasPrefix(object, "{") || !strings.HasSuffix(object, "}") || !json.Valid([]byte(object)) {
			t.Skip()
		}
		_, got, ok := decodeQuickly(withObject(object))
		if !ok || got.DryRun || got.User != "admin" || got.Namespace != "team-a" || string(got.Content.Object) != object {
			t.Fatalf("decoded as %+v", got)
		}
		const plain = `{"metadata":{"uid":"a"}}`
		for _, pair := range [][2]string{{object, plain}, {plain, object}} {
			_, got, ok := decodeQuickly(asUpdate(withObject(pair[0]), pair[1]))
			if ok && (got.DryRun || got.User != "admin" || pair != [2]string{string(got.Content.Object), string(got.Content.OldObject)}) {
				t.Fatalf("the update is decoded as %+v", got)
			}
		}
	})
}
