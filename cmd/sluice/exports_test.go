package main

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"sluice.dev/sluice/internal/testkit/storetest"
)

// export returns a log of five creates by ci, a second apart and newest first. In
// the template of an entry, EVENT is the event, TEXT the same in a string, and CELL the same for CSV.
func export(head, entry, separator, tail string) string {
	var entries []string
	for second := range 5 {
		at, line := storetest.Start().Add(time.Duration(second)*time.Second), event(second, "ci")
		entries = append(entries, strings.NewReplacer(
			"EVENTS", "EVENTS", "EVENT", line, "TEXT", strconv.Quote(line), "CELL", `"`+strings.ReplaceAll(line, `"`, `""`)+`"`,
			"SPACED", at.Format("2006-01-02 15:04:05.000"), "TIME", at.Format(time.RFC3339), "MILLIS", fmt.Sprint(at.UnixMilli()), "NUMBER", fmt.Sprint(second),
		).Replace(entry))
	}
	slices.Reverse(entries)
	return head + strings.Join(entries, separator) + tail
}

var _ = Describe("An export", func() {
	const (
		plain = `{"stage":"ResponseComplete","verb":"create","user":{"username":"ci"},"objectRef":{"resource":"pods","namespace":"a"},"requestReceivedTimestamp":%s}`
		gke   = `{"insertId":"NUMBER","timestamp":"TIME","operation":{"first":true,"last":true},"protoPayload":{"serviceName":"k8s.io","status":{},` +
			`"authenticationInfo":{"principalEmail":"ci"},"methodName":"io.k8s.core.v1.pods.create","resourceName":"core/v1/namespaces/a/pods/pNUMBER"}}`
		aks = `{"AuditId":"NUMBER","Stage":"ResponseComplete","Verb":"create","RequestReceivedTime":"TIME","User":%s,"ObjectRef":%s,"ResponseStatus":%s,"RequestObject":%s}`

		user, object, status = `{"username":"ci"}`, `{"resource":"pods","namespace":"a"}`, `{"code":201}`
	)
	q := strconv.Quote
	text := func(key, value string) string {
		return fmt.Sprintf(`{"key":%q,"value":{"stringValue":%q}}`, key, value)
	}
	tree := func(key string, members ...string) string {
		return fmt.Sprintf(`{"key":%q,"value":{"kvlistValue":{"values":[%s]}}}`, key, strings.Join(members, ","))
	}
	parsed := `{"body":{"kvlistValue":{"values":[` + strings.Join([]string{
		text("stage", "ResponseComplete"), text("verb", "create"), text("requestReceivedTimestamp", "TIME"), tree("user", text("username", "ci")),
		tree("objectRef", text("resource", "pods"), text("namespace", "a")), tree("responseStatus", `{"key":"code","value":{"intValue":"201"}}`),
	}, ",") + `]}}}`
	simulate := func(spec, log string, args ...string) (string, error) {
		return run(log, append([]string{"simulate", "-f", file(clusterPolicy("p", "limit: 3, period: 1h, "+spec))}, args...)...)
	}

	DescribeTable("is read as it comes", func(log string) {
		Expect(simulate("", log)).To(And(
			ContainSubstring("From 2030-01-01T00:00:00Z to 2030-01-01T00:00:04Z."), ContainSubstring("requests 5, refused 2"), ContainSubstring(" ci in namespace a\n")))
		Expect(run(gzipped(log), "recommend", "-f", file(clusterPolicy("p", "limit: 3, period: 1h")))).To(ContainSubstring("burst: 10\n"))
	},
		Entry("with a warehouse's times", export("", fmt.Sprintf(plain, `"SPACED"`), "\n", "")),
		Entry("with BigQuery's times", export("", fmt.Sprintf(plain, `"SPACED UTC"`), "\n", "")),
		Entry("with a warehouse's times that have a zone", export("", fmt.Sprintf(plain, `"SPACED+00:00"`), "\n", "")),
		Entry("from aws logs filter-log-events", export(`{"events":[{"message":"I0101 Started"},`, `{"timestamp":MILLIS,"message":TEXT}`, ",", `],"searchedLogStreams":[]}`)),
		Entry("from that with a query for the messages", export("[", "TEXT", ",", "]")),
		Entry("from that with text output", export("", "EVENTS\tNUMBER\tMILLIS\tkube-apiserver-audit-1\tEVENT\tMILLIS", "\n", "\n")),
		Entry("from aws logs tail", export("2030-01-01T00:00:00+00:00 kube-scheduler-1 I0101 {a b}\n", "TIME kube-apiserver-audit-1 EVENT", "\r\n", "\n")),
		Entry("from CloudWatch to S3", export("", "TIME EVENT", "\n", "\n")),
		Entry("from a CloudWatch subscription", export("", `{"messageType":"DATA_MESSAGE","logEvents":[{"id":"NUMBER","message":TEXT}]}`, "", "")),
		Entry("from aws logs get-query-results", export(`{"results":[`, `[{"field":"@timestamp","value":"SPACED"},{"field":"@message","value":TEXT}]`, ",", `],"status":"Complete"}`)),
		Entry("from Logs Insights in JSON", export("[", `{"@timestamp":"SPACED","@message":EVENT}`, ",", "]")),
		Entry("from Logs Insights in CSV", export("@timestamp,@message\n", "SPACED,CELL", "\n", "\n")),
		Entry("from Azure's storage", export(`{"category":"guard","properties":{"log":"started"}}`, `{"category":"kube-audit-admin","properties":{"log":TEXT}}`, "\n", "")),
		Entry("from Event Hubs", export(`{"records":[`, `{"category":"kube-audit","time":"TIME","properties":{"log":TEXT}}`, ",", "]}")),
		Entry("from AzureDiagnostics", export("[", `{"Category":"kube-audit","log_s":TEXT}`, ",", "]")),
		Entry("from AKSAudit", export("", fmt.Sprintf(aks, user, object, status, "null"), "\n", "")),
		Entry("from AKSAudit through az", export("[", fmt.Sprintf(aks, q(user), q(object), q(status), `"None"`), ",", "]")),
		Entry("from Azure's query API", export(`{"tables":[{"columns":[{"name":"TimeGenerated"},{"name":"log_s"}],"rows":[`, `["TIME",TEXT]`, ",", "]}]}")),
		Entry("from gcloud logging read", export(`[{"protoPayload":{"serviceName":"container.googleapis.com"}},`, gke, ",", "]")),
		Entry("from Cloud Logging's API", export(`{"entries":[`, gke, ",", "]}")),
		Entry("from Cloud Logging through BigQuery", export("", strings.NewReplacer("protoPayload", "protopayload_auditlog", "TIME", "SPACED UTC").Replace(gke), "\n", "")),
		Entry("in OTLP", export(`{"resourceLogs":[{"resource":{},"scopeLogs":[{"logRecords":[`, `{"body":{"stringValue":TEXT}}`, ",", "]}]}]}")),
		Entry("in OTLP, parsed", export(`{"resourceLogs":[{"scopeLogs":[{"logRecords":[`, parsed, ",", "]}]}]}")),
	)

	It("counts the events that were cut short, and keeps those that still say who wrote what", func() {
		head, _, _ := strings.Cut(event(9, "ci"), `"requestReceivedTimestamp"`)
		log := fmt.Sprintf(`{"events":[{"timestamp":1893456009000,"message":%q},{"timestamp":1893456009000,"message":%q}],"nextToken":"a"}`,
			head+`"requestObject":{"kind":"Pod","data":"xx`, head[:150]) +
			fmt.Sprintf(strings.Replace(aks, "TIME", "2030-01-01T00:00:10Z", 1), user, object, status, `"skipped-too-big-size-object"`)
		Expect(simulate("", log)).To(And(
			ContainSubstring("From 2030-01-01T00:00:09Z"), ContainSubstring("requests 2,"), ContainSubstring("only a part of the log"),
			ContainSubstring("counted without their objects: 2."), ContainSubstring("and are left out: 1."), ContainSubstring("no column for an impersonated user: 1.")))
		var report struct{ CutShort int }
		output, _ := simulate("", log, "-o", "json")
		Expect(json.Unmarshal([]byte(output), &report)).To(Succeed())
		Expect(report.CutShort).To(Equal(3))
	})

	DescribeTable("gives an event that was cut short the time of its envelope", func(envelope string) {
		head, _, _ := strings.Cut(event(9, "ci"), `"requestReceivedTimestamp"`)
		Expect(simulate("", strings.NewReplacer("TEXT", q(head), "EVENT", head).Replace(envelope))).To(ContainSubstring("From 2030-01-01T00:00:09Z"))
	},
		Entry("in CloudWatch's CSV", "timestamp,message\n1893456009000,"+`"{""stage"":""ResponseComplete"",""verb"":""create"",""user"":{""username"":""ci""},`+
			`""objectRef"":{""resource"":""pods""},""responseStatus"":{""code"":201},"`),
		Entry("in Logs Insights", `{"@timestamp":"2030-01-01 00:00:09.000","@message":TEXT}`),
		Entry("in aws logs tail", "2030-01-01T00:00:09.000000+00:00 kube-apiserver-audit-1 EVENT"),
		Entry("in its short format", "2030-01-01T00:00:09 EVENT"),
		Entry("in Azure's storage", `{"time":"2030-01-01T00:00:09.0000000Z","properties":{"log":TEXT}}`),
		Entry("in AzureDiagnostics", `{"TimeGenerated":"2030-01-01T00:00:09Z","log_s":TEXT}`),
		Entry("in OTLP", `{"timeUnixNano":"1893456009000000000","body":{"stringValue":TEXT}}`),
	)

	DescribeTable("is refused, and not misread,", func(log, cause string) {
		Expect(simulate("", log)).Error().To(MatchError(ContainSubstring(cause)))
	},
		Entry("if there is text before its JSON", export("# exported today\n", `{"properties":{"log":TEXT}}`, "\n", ""), "remove any text before"),
		Entry("if carriage returns alone end its lines", export("", "TIME kube-apiserver-audit-1 EVENT", "\r", "\r"), "line 1 has a carriage return inside it"),
		Entry("if an event's time is a number with no unit", export("", fmt.Sprintf(plain, `MILLIS`), "\n", ""), "1893456004000 is not a time such as"),
		Entry("if that of a GKE entry is", export("", strings.Replace(gke, `"TIME"`, "MILLIS", 1), "\n", ""), "a timestamp such as"),
	)

	It("from GKE is said to lack groups, and the policy that needs them is named", func() {
		Expect(simulate("subjects: [{kind: Group, name: dev}]", export("", gke, "\n", ""))).To(And(
			ContainSubstring("logs no groups and no extras of a user: 5."), ContainSubstring("ClusterRateLimitPolicy p goes by groups")))
	})

	DescribeTable("from GKE gives the write that admission saw", func(method, resource, want string, replacements ...string) {
		log := export("", strings.NewReplacer(append(replacements, "io.k8s.core.v1.pods.create", method, "core/v1/namespaces/a/pods/pNUMBER", resource)...).Replace(gke), "\n", "")
		Expect(simulate(`per: [Object], resourceRules: [{resources: ["*/*"], operations: ["*"]}]`, log)).To(ContainSubstring(want))
	},
		Entry(nil, "io.k8s.apps.v1.deployments.scale.patch", "apps/v1/namespaces/a/deployments/web/scale", " deployments.apps/web in namespace a\n"),
		Entry(nil, "io.k8s.authorization.rbac.v1.clusterroles.create", "rbac.authorization.k8s.io/v1/clusterroles/r", " clusterroles.rbac.authorization.k8s.io/r\n"),
		Entry(nil, "com.example.v1beta1.widgets.delete", "example.com/v1beta1/namespaces/a/widgets/w", " widgets.example.com/w in namespace a\n"),
		Entry(nil, "io.k8s.core.v1.namespaces.delete", "core/v1/namespaces/a", " namespaces/a\n"),
		Entry(nil, "io.k8s.core.v1.namespaces.finalize.update", "core/v1/namespaces/a/finalize", " namespaces/a\n"),
		Entry(nil, "io.k8s.core.v1.pods.exec.create", "core/v1/namespaces/a/pods/p/exec/p", "replayed: 5", `,"last":true`, ""),
		Entry(nil, "io.k8s.core.v1.pods.exec.create", "core/v1/namespaces/a/pods/p/exec/p", "other stages of a write 5", `"first":true,`, ""),
		Entry(nil, "io.k8s.core.v1.pods.create", "core/v1/namespaces/a/pods/p", "failed before admission 5", `"status":{}`, `"status":{"code":7}`),
		Entry(nil, "io.k8s.core.v1.pods.create", "core/v1/namespaces/a/pods/p", "replayed: 5", `"status":{}`, `"status":{"code":10}`),
		Entry(nil, "io.k8s.core.v1.pods.create", "core/v1/namespaces/a/pods/p", "dry runs 5", `"operation"`, `"labels":{"command.gke.io/dryRun":"All"},"operation"`),
		Entry(nil, "io.k8s.core.v1.pods.create", "core/v1/namespaces/a/pods/p", "protected 5", `"ci"`, `"system:node:n"`),
		Entry(nil, "io.k8s.get", "readyz", "reads 5"),
	)
})
