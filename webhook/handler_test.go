package webhook

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing/iotest"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/admission"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/registration/webhookpath"
	"sluice.dev/sluice/internal/testkit/policytest"
	"sluice.dev/sluice/limiter"
)

const creation = `{"kind":"AdmissionReview","apiVersion":"admission.k8s.io/v1","request":{"uid":"1",` +
	`"resource":{"group":"","version":"v1","resource":"configmaps"},"namespace":"team-a","operation":"CREATE",` +
	`"userInfo":{"username":"dev"},"object":{"metadata":{"name":"a"},"data":{"k":"DATA"}},"oldObject":null,"dryRun":false}}`

type brokenStore struct{}

func (brokenStore) Take(context.Context, []limiter.Check, int) (limiter.Verdict, error) {
	return limiter.Verdict{}, errors.New("broken")
}

var _ = Describe("The handler", func() {
	var (
		token    webhookpath.Token
		decider  *admission.Decider
		policies *policy.Snapshot
		handler  http.Handler
	)
	given := func(spec string) {
		policies = policy.NewSnapshot([]*policy.Policy{policytest.Compile("team-a", "creates", spec)})
	}
	post := func(body string) *http.Request {
		r := httptest.NewRequest(http.MethodPost, token.LimitPath(), strings.NewReader(body))
		r.Header.Set("Content-Type", "application/json; charset=utf-8")
		return r
	}
	serve := func(r *http.Request) *httptest.ResponseRecorder {
		recorder := httptest.NewRecorder()
		handler.ServeHTTP(recorder, r)
		return recorder
	}
	ask := func(body string) *admissionv1.AdmissionResponse {
		GinkgoHelper()
		recorder := serve(post(body))
		Expect(recorder).To(HaveHTTPStatus(http.StatusOK))
		var reply admissionv1.AdmissionReview
		Expect(json.Unmarshal(recorder.Body.Bytes(), &reply)).To(Succeed())
		Expect(reply.TypeMeta).To(Equal(metav1.TypeMeta{APIVersion: "admission.k8s.io/v1", Kind: "AdmissionReview"}))
		return reply.Response
	}
	BeforeEach(func() {
		token, decider = webhookpath.NewToken(), policytest.NewDecider(policytest.NewClock())
		routes := webhookpath.NewRouter(policytest.NewClock())
		routes.Open(token)
		given("period: 4s")
		handler = NewHandler(Options{
			Routes:  routes,
			Decider: decider, Policies: func() *policy.Snapshot { return policies },
			Observe: func(*policy.Write, *admission.Decision, time.Duration) {}, ObserveFault: func(int) {},
		})
	})

	It("answers a probe with a warning that names the registration", func() {
		given("limit: 0")
		request := post(`{"kind":"AdmissionReview","apiVersion":"admission.k8s.io/v1","request":` +
			`{"uid":"1","resource":{"resource":"events"},"operation":"CREATE","name":"probe"}}`)
		request.URL.Path = token.ProbePath("0a1b")
		var review admissionv1.AdmissionReview
		Expect(json.Unmarshal(serve(request).Body.Bytes(), &review)).To(Succeed())
		Expect(review.Response.Allowed).To(BeTrue())
		Expect(review.Response.Warnings).To(HaveExactElements("probe answered: registration 0a1b"))
	})

	DescribeTable("answers a write over the limit", func(mode string, want admissionv1.AdmissionResponse) {
		given("period: 4s, mode: " + mode)
		Expect(ask(creation)).To(Equal(&admissionv1.AdmissionResponse{UID: "1", Allowed: true}))
		Expect(ask(creation)).To(Equal(&want))
	},
		Entry("with a 429", "Enforce", admissionv1.AdmissionResponse{
			UID: "1", AuditAnnotations: map[string]string{"refused": "team-a/creates"},
			Result: &metav1.Status{
				Code: 429, Reason: "TooManyRequests", Details: &metav1.StatusDetails{RetryAfterSeconds: 4},
				Message: "RateLimitPolicy team-a/creates: dev is over 1 per 4s; retry in 4s",
			},
		}),
		Entry("with a warning", "Warn", admissionv1.AdmissionResponse{
			UID: "1", Allowed: true, AuditAnnotations: map[string]string{"warned": "team-a/creates"},
			Warnings: []string{"RateLimitPolicy team-a/creates: dev is over 1 per 4s; this write would be refused in Enforce mode"},
		}),
		Entry("with a record alone", "Audit", admissionv1.AdmissionResponse{
			UID: "1", Allowed: true, AuditAnnotations: map[string]string{"audited": "team-a/creates"},
		}),
	)

	edited := func(from, to string) func() *http.Request {
		return func() *http.Request { return post(strings.Replace(creation, from, to, 1)) }
	}
	with := func(change func(*http.Request)) func() *http.Request {
		return func() *http.Request {
			r := post(creation)
			change(r)
			return r
		}
	}
	DescribeTable("turns away bad input, at no cost to anyone", func(request func() *http.Request, status int, cause string) {
		Expect(serve(request())).To(And(HaveHTTPStatus(status), HaveHTTPBody(ContainSubstring(cause))))
		Expect(ask(creation).Allowed).To(BeTrue())
	},
		Entry("another path", with(func(r *http.Request) { r.URL.Path = "/validate" }), 404, "not found"),
		Entry("a GET", with(func(r *http.Request) { r.Method = http.MethodGet }), 405, "POST"),
		Entry("YAML", with(func(r *http.Request) { r.Header.Set("Content-Type", "application/yaml") }), 415, "application/json"),
		Entry("no content type", with(func(r *http.Request) { r.Header.Del("Content-Type") }), 415, "application/json"),
		Entry("a length over 32 MiB, unread", with(func(r *http.Request) {
			r.ContentLength, r.Body = 32<<20+1, io.NopCloser(iotest.ErrReader(errors.New("read")))
		}), 413, "32 MiB"),
		Entry("over 32 MiB with no length", with(func(r *http.Request) {
			r.ContentLength, r.Body = -1, io.NopCloser(strings.NewReader(creation+strings.Repeat(" ", 32<<20)))
		}), 413, "32 MiB"),
		Entry("no body", edited(creation, ""), 400, "malformed review"),
		Entry("a cut-off body", edited("false}}", "fal"), 400, "malformed review"),
		Entry("text after the review", edited("false}}", "false}} x"), 400, "malformed review"),
		Entry("endless nesting", edited(`"DATA"`, strings.Repeat("[", 50_000)), 400, "malformed review"),
		Entry("a field of the wrong type", edited(`"dev"`, "7"), 400, "username"),
		Entry("another version", edited("k8s.io/v1", "k8s.io/v1beta1"), 400, "admission.k8s.io/v1"),
		Entry("no request", edited(`"request"`, `"response"`), 400, "request.uid"),
		Entry("a read", edited("CREATE", "GET"), 400, "request.operation"),
	)

	It("counts a review of 12 MB", func() {
		large := strings.Replace(creation, "DATA", strings.Repeat(`\u003c`, 2<<20), 1)
		Expect([]bool{ask(large).Allowed, ask(large).Allowed}).To(Equal([]bool{true, false}))
	})

	It("counts an object that is nested to the API server's very bound", func() {
		deep := strings.Replace(creation, `"DATA"`, strings.Repeat(`["]\"\\",`, 9998)+"1"+strings.Repeat("]", 9998), 1)
		Expect([]bool{ask(deep).Allowed, ask(deep).Allowed}).To(Equal([]bool{true, false}))
	})

	It("admits a dry run for nothing", func() {
		dry := strings.Replace(creation, `"dryRun":false`, `"dryRun":true`, 1)
		Expect([]bool{ask(dry).Allowed, ask(creation).Allowed, ask(dry).Allowed}).To(HaveEach(BeTrue()))
	})

	It("leaves its own faults to failurePolicy", func() {
		decider.Store = brokenStore{}
		Expect(serve(post(creation))).To(HaveHTTPStatus(http.StatusInternalServerError))
		policies = nil
		Expect(serve(post(creation))).To(HaveHTTPStatus(http.StatusServiceUnavailable))
	})
})
