package main

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"sluice.dev/sluice/internal/testkit/storetest"
)

// event returns the line of a pod's creation, with pairs of replacements made in it.
func event(second int, user string, replacements ...string) string {
	at := storetest.Start().Add(time.Duration(second) * time.Second).Format("2006-01-02T15:04:05.000000Z")
	return strings.NewReplacer(replacements...).Replace(fmt.Sprintf(`{"kind":"Event","apiVersion":"audit.k8s.io/v1","level":"Metadata",`+
		`"auditID":"%d-%x","stage":"ResponseComplete","requestURI":"/api/v1/namespaces/a/pods","verb":"create","user":{"username":%[2]q},`+
		`"objectRef":{"resource":"pods","namespace":"a"},"responseStatus":{"code":201},"requestReceivedTimestamp":%q}`, second, user, at))
}

func gzipped(text string) string {
	var compressed bytes.Buffer
	writer := gzip.NewWriter(&compressed)
	_, _ = writer.Write([]byte(text))
	_ = writer.Close()
	return compressed.String()
}

var _ = Describe("simulate", func() {
	lines := []string{
		event(0, "ci"), event(1, "ci"), event(2, "ci"), event(3, "dev"), event(59, "ci"), event(60, "ci"), event(61, "ci"), event(62, "ci"), event(200, "ci"),
	}
	clean := strings.Join(lines, "\n") + "\n"
	const want = `Events: 9. Writes replayed: 9.
From 2030-01-01T00:00:00Z to 2030-01-01T00:03:20Z. A column of a timeline is 8s.

ClusterRateLimitPolicy p (FixedWindow, 2 per 1m): requests 9, refused 3, peak 4 in one 1m
  REQUESTS   REFUSED   PEAK   TIMELINE                     BUDGET
  8          3         4      ▆······█·················▂   ci
  1          0         1      █·························   dev

Note: A refused client retries, slows down or gives up. The log shows only what it did at the time.
`
	It("fails with --fail-if-refused, after it has printed its report", func() {
		output, err := run(clean, "simulate", "--fail-if-refused", "-f", file(clusterPolicy("p", "algorithm: FixedWindow, limit: 2, period: 1m, per: [User], mode: Audit")))
		Expect(err).To(MatchError("writes would be refused: 3 by p"))
		Expect(output).To(Equal(want))
	})
	simulateWith := func(spec, stdin string, args ...string) (string, error) {
		return run(stdin, append([]string{"simulate", "-f", file(clusterPolicy("p", spec))}, args...)...)
	}
	simulate := func(stdin string, args ...string) (string, error) {
		return simulateWith("algorithm: FixedWindow, limit: 2, period: 1m, per: [User]", stdin, args...)
	}
	reversed := slices.Clone(lines)
	slices.Reverse(reversed)

	DescribeTable("gives one report for a log", func(log string) { Expect(simulate(log)).To(Equal(want)) },
		Entry("that is clean", clean),
		Entry("with CRLF, blank lines and a byte-order mark", "\ufeff"+strings.Join(lines, "\r\n\r\n")),
		Entry("in gzip, of two members", gzipped(clean[:500])+gzipped(clean[500:])),
		Entry("as an EventList", `{"items": [`+strings.Join(lines, ",\n")+`], "kind": "EventList"}`),
		Entry("as several EventLists", `{"items":[`+strings.Join(lines[:4], ",")+"]}\n{\"items\":null}\n{\"items\":["+strings.Join(lines[4:], ",")+"]}"),
		Entry("as an array", "["+strings.Join(lines, ",")+"]"),
		Entry("with its numbers in quotes, as from a warehouse", strings.ReplaceAll(clean, `:201`, `:"201"`)),
		Entry("out of order", strings.Join(reversed, "\n")),
		Entry("with a line of megabytes", strings.Replace(clean, `"level"`, `"requestObject":{"data":"`+strings.Repeat("x", 5<<20)+`"},"level"`, 1)),
	)

	It("says so if an export has left out the users", func() {
		Expect(simulate(event(0, "ci", `"user":{"username":"ci"},`, ""))).To(ContainSubstring("Writes logged without a username, and so taken to be by one user: 1."))
	})

	It("merges files that overlap, in any order", func() {
		later := event(7200, "ci")
		Expect(simulate(strings.Join(lines[:5], "\n"), file(later), "-", file(gzipped(strings.Join(lines[3:], "\n"))))).
			To(And(ContainSubstring("requests 10, refused 3, peak 4"), ContainSubstring("duplicates 2")))
	})

	DescribeTable("warns of a last line that is cut off", func(log string) {
		Expect(simulate(log)).To(Equal(want + "Warning: standard input: line 10 is cut off, and is left out\n"))
	},
		Entry("in a string", clean+lines[0][:60]),
		Entry("and ended by an editor", clean+lines[0][:60]+"\r\n"),
		Entry("in gzip", strings.TrimSuffix(gzipped(clean+lines[0][:60]), "\x00")),
	)

	DescribeTable("refuses, naming the cause,", func(log, cause string) {
		Expect(simulate(log)).Error().To(MatchError(ContainSubstring(cause)))
	},
		Entry("nothing", "\n", "no audit event"),
		Entry("damage in the middle", lines[0]+"\n\n"+lines[1][:60]+"\n"+clean, "standard input: line 3: "),
		Entry("a last line that is whole but wrong", clean+strings.TrimSuffix(lines[0], "}")+",}\n", "line 10: "),
		Entry("a field of the wrong type", event(0, "ci", "201", `"Created"`), "line 1: /responseStatus/code is not as an API server writes it"),
		Entry("the legacy format", `2030-01-01T00:00:00Z AUDIT: id="1"`, "--audit-log-format=json"),
		Entry("other JSON", lines[0]+"\n{\"level\": \"info\"}\n"+clean, "line 2: this is not an audit event"),
		Entry("an endless event", `{"requestObject":"`+strings.Repeat("x", 140<<20), "64 MiB"),
		Entry("a username of megabytes", gzipped(event(0, strings.Repeat("x", 10<<20), `"auditID"`, `"other"`)), "line 1: a username may be 16 KiB at most"),
		Entry("an object's name of a megabyte", event(0, "ci", `"resource"`, `"name":"`+strings.Repeat("x", 1<<20)+`","resource"`), "64 KiB at most"),
		Entry("a time that could be either of two days", event(0, "ci", "2030-01-01T", "1/2/2030 "), "is not a time such as"),
		Entry("gcloud's YAML", "---\ninsertId: a\nprotoPayload:\n  status: {}\n", "gcloud --format=json"),
		Entry("an entry of GKE's without its resource", `[{"timestamp":"2030-01-01T00:00:00Z","protoPayload":{"methodName":"io.k8s.core.v1.pods.create"}}]`, "lacks methodName, resourceName"),
	)

	const code, verb, pods = `"code":201`, `"verb":"create"`, `"resource":"pods"`
	DescribeTable("counts what admission saw", func(want string, replacements ...string) {
		Expect(simulateWith("limit: 9, period: 1m, resourceRules: [{resources: [pods, pods/exec], operations: [CREATE, CONNECT]}]",
			event(0, "ci", replacements...))).To(ContainSubstring(want))
	},
		Entry("an apply that creates", "replayed: 1", verb, `"verb":"patch"`),
		Entry("a create that already exists", "replayed: 1", code, `"code":409`),
		Entry("a refusal by Sluice", "replayed: 1", code, `"code":429,"message":"admission webhook \"limit.sluice.dev\" denied"`),
		Entry("an exec under get, as it starts", "replayed: 1", verb, `"verb":"get"`, pods, pods+`,"subresource":"exec"`, "Complete", "Started", "201", "101"),
		Entry("the impersonated user", "   dev in namespace a", `"objectRef"`, `"impersonatedUser":{"username":"dev"},"objectRef"`),
		Entry("a name as text", `"a\n\x1b[2J"`, `"ci"`, `"a\n\u001b[2J"`),
		Entry("no update", "matched by no policy 1", verb, `"verb":"patch"`, code, `"code":200`),
		Entry("no read", "reads 1", verb, `"verb":"list"`),
		Entry("no other stage", "other stages of a write 1", "ResponseComplete", "RequestReceived"),
		Entry("nothing unauthorized", "failed before admission 1", code, `"code":403`),
		Entry("nothing that Priority and Fairness refused", "failed before admission 1", code, `"code":429`),
		Entry("no dry run", "dry runs 1", `a/pods"`, `a/pods?dryRun=All"`),
		Entry("nothing protected", "protected 1", `"namespace":"a"`, `"namespace":"kube-system"`),
	)

	It("says that a policy matched nothing, which is not the same as a safe limit", func() {
		Expect(simulateWith("limit: 1, period: 1m, resourceRules: [{resources: [pod]}]", clean)).To(ContainSubstring("ClusterRateLimitPolicy p matched no write"))
	})

	It("takes labels and owners from logged objects, and says when it lacks them", func() {
		log := event(0, "ci") + event(1, "ci", `"level"`, `"responseObject":{"kind":"Pod","metadata":{"labels":{"app":"web"},`+
			`"ownerReferences":[{"kind":"Job","name":"j","controller":true}]}},"level"`)
		Expect(simulateWith("limit: 1, period: 1m, per: [Owner], objectSelector: {matchLabels: {app: web}}", log)).
			To(And(ContainSubstring("Job j in namespace a"), ContainSubstring("no labels and no owner: 1.")))
	})

	It("charges a pod's eviction once however often it is tried, and a drain's dry run never", func() {
		evict := func(second int, pod string, replacements ...string) string {
			return event(second, "ci", append(replacements, `"resource":"pods"`, `"resource":"pods","subresource":"eviction","name":"`+pod+`"`)...)
		}
		log := evict(0, "dry", `"level"`, `"requestObject":{"kind":"Eviction","deleteOptions":{"dryRun":["All"]}},"level"`) +
			evict(1, "a") + evict(2, "a") + evict(3, "a") + evict(4, "b") + evict(5, "c")
		Expect(simulateWith("limit: 2, period: 1h, resourceRules: [{resources: [pods/eviction], operations: [CREATE]}]", log)).
			To(And(ContainSubstring("dry runs 1"), ContainSubstring("refused 1,")))
	})

	DescribeTable("goes by logged objects, and says what it had to leave out", func(spec, want string) {
		object := `"responseObject":{"kind":"Pod","gpu":true,"data":"` + strings.Repeat("x", 3000) + `"},"level"`
		log := event(0, "ci") + event(1, "ci", `"level"`, object) + event(2, "ci", `"level"`, object) + event(7200, "ci", `"level"`, object)
		Expect(simulateWith("period: 1h, "+spec, log)).To(MatchRegexp(want))
	},
		Entry(nil, "limit: 5, unit: KiB", `(?s)requests 3, refused 1, peak 6 KiB.*does not have their size: 1\.`),
		Entry(nil, "limit: 1, matchConditions: [{name: c, expression: object.gpu}]", `(?s)requests 3, refused 1,.*the log does not have: 1\.`),
		Entry(nil, "limit: 1, lockout: UntilReset", `(?s)requests 4, refused 3,.*shut at the end of the log: 1\.`),
		Entry(nil, `limit: 1, expiresAt: "2030-01-01T00:00:02Z"`, "requests 2, refused 1,"),
		Entry(nil, "limit: 1, enforceWhen: {storageAbove: 1Gi}", "as if etcd were over its threshold"),
	)

	It("does not guess what a delete has cost in losses", func() {
		deletion := func(second int, resource string) string {
			return event(second, "ci", `"create"`, `"delete"`, "pods", resource)
		}
		Expect(run(clusterPolicy("losses", "unit: Losses, limit: 1, period: 1h"), "simulate", "-f", "-", file(deletion(0, "secrets")+deletion(1, "secrets")+deletion(2, "pods")))).
			To(And(ContainSubstring("a log does not say how old their objects were, or what went with them: 2."), Not(MatchRegexp(`refused [1-9]`))))
	})

	It("sorts days of writes that come newest first, and more of them than it keeps in memory", func() {
		var log strings.Builder
		for second := 69_999; second >= 0; second-- {
			log.WriteString(event(second*3, "ci"))
		}
		Expect(simulate(log.String(), "-", file(event(300, "ci")))).To(And(
			ContainSubstring("requests 70000, refused 63000, peak 20 in"), ContainSubstring("duplicates 1")))
	})

	DescribeTable("gives the peak of distinct writes in a log that was taken under Enforce", func(reference func(write int) string) {
		// 80 writes come at once. Each second 10 pass, and the rest are told to retry.
		const refusal = `"code":429,"message":"admission webhook \"limit.sluice.dev\" denied the request","details":{"retryAfterSeconds":1}`
		var log strings.Builder
		for write := range 80 {
			for second := 0; second <= write/10; second++ {
				answer := refusal
				if second == write/10 {
					answer = code
				}
				log.WriteString(event(second, "ci", code, answer, pods, reference(write), `"auditID":"`, fmt.Sprintf(`"auditID":"%d-`, write)))
			}
		}
		Expect(simulate(log.String())).To(And(ContainSubstring("peak 80 (360 with retries) in one 1m"), ContainSubstring("when the log was taken: 280.")))
		Expect(simulate(log.String(), "-o", "json")).To(And(ContainSubstring(`"peak": 360`), ContainSubstring(`"distinctPeak": 80`)))
		Expect(run(log.String(), "recommend", "-f", file(clusterPolicy("p", "limit: 10, period: 1m")))).To(ContainSubstring("burst: 160\n"))
	},
		Entry("of named objects", func(write int) string { return fmt.Sprintf(`%s,"name":"p%d"`, pods, write) }),
		Entry("of generated names", func(int) string { return pods }),
	)

	It("keeps the totals and the worst of more budgets than it can follow", func() {
		var log strings.Builder
		for i := range 51_000 {
			log.WriteString(event(i/1000, fmt.Sprint("u", i)))
		}
		text, err := simulate(clean+log.String(), "-o", "json")
		Expect(err).NotTo(HaveOccurred())
		var report struct {
			Policies []struct {
				Requests, Refused int
				Budgets           []struct{ User string }
			}
		}
		Expect(json.Unmarshal([]byte(text), &report)).To(Succeed())
		Expect(report.Policies[0]).To(And(HaveField("Requests", 51_009), HaveField("Refused", 3)))
		Expect(report.Policies[0].Budgets[0].User).To(Equal("ci"))
		Expect(len(report.Policies[0].Budgets)).To(BeNumerically("<=", 50_000))
	})
})
