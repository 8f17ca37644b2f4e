package apiservers

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"sluice.dev/sluice/internal/storageguard"
)

func TestAPIServers(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "API servers")
}

var _ = Describe("An API server's metrics", func() {
	It("give the count of Sluice's limiting entry alone", func() {
		Expect(scanMetrics(strings.NewReader(`# HELP apiserver_admission_webhook_fail_open_count [ALPHA] Fail open count
apiserver_admission_webhook_fail_open_count{name="limit.sluice.dev",type="validating"} 1.000043e+06 1700000000000
apiserver_admission_webhook_fail_open_count{name="limit.sluice.dev.example.com",type="validating"} 7
process_start_time_seconds 1.7000000005e+09
`))).To(Equal(Reading{Started: time.UnixMilli(1700000000500), FailedOpen: 1000043, HasWebhooks: true}))
	})

	It("give the size of each database, and the counts under either name", func() {
		Expect(scanMetrics(strings.NewReader(`apiserver_resource_objects{group="apps",resource="deployments"} 3
apiserver_resource_size_estimate_bytes{group="apps",resource="deployments"} 9000
apiserver_storage_objects{resource="deployments.apps"} 3
apiserver_storage_objects{resource="pods"} -1
apiserver_storage_size_bytes{storage_cluster_id="etcd-0"} 1e+06
apiserver_storage_size_bytes{storage_cluster_id="etcd-1"} 2e+06
`))).To(Equal(Reading{
			StorageBytes: 2e6, MainBytes: 1e6, SecondBytes: 2e6,
			Counts: map[string]storageguard.Count{"deployments.apps": {Objects: 3, Bytes: 9000}, "pods": {Objects: -1}},
		}))
	})

	DescribeTable("give no size if that is", func(value string) {
		reading, _ := scanMetrics(strings.NewReader(`apiserver_storage_size_bytes{storage_cluster_id="etcd-0"} ` + value))
		Expect(reading.MainBytes).To(BeZero())
	}, Entry("cut short", "1.9"), Entry("not a number", "NaN\n"), Entry("endless", "+Inf\n"), Entry("negative", "-5\n"), Entry("absurd", "1e18\n"), Entry("a word", "many\n"))

	It("give an error for a sample with no value", func() {
		Expect(scanMetrics(strings.NewReader("process_start_time_seconds\n"))).Error().To(MatchError(ContainSubstring("no value")))
	})
})

var _ = DescribeTable("The coverage of a result", func(total int, answered []Server, seen int, complete bool) {
	Expect((&Roster{Total: total}).Coverage(answered)).To(And(HaveField("Seen", seen), HaveField("Complete()", complete)))
},
	Entry("is complete if all have answered", 2, []Server{{Address: "a"}, {Address: "b"}}, 2, true),
	Entry("is complete if the usual route can lead to only one", 1, []Server{{}}, 1, true),
	Entry("does not count the usual route as another server", 2, []Server{{Address: "a"}, {}}, 1, false),
	Entry("is not complete if several stand behind one address", 3, []Server{{Address: "a"}}, 1, false),
	Entry("is not complete if there is no list", 0, []Server{{}}, 1, false),
)

// FuzzScanMetrics checks that no text that is read changes the samples that follow it.
func FuzzScanMetrics(f *testing.F) {
	f.Add(`apiserver_admission_webhook_fail_open_count{name="limit.sluice.dev"} 1e+06 17` + "\napiserver_storage_size_bytes{a=\"}\"} 5\nprocess_start_time_seconds 1")
	f.Fuzz(func(t *testing.T, text string) {
		if reading, err := scanMetrics(strings.NewReader(text + "\nprocess_start_time_seconds 7\n")); err == nil {
			NewWithT(t).Expect(reading.Started).To(Equal(time.Unix(7, 0)))
		}
	})
}
