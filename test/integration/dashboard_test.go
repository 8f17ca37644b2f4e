package integration_test

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"sluice.dev/sluice/internal/testkit/testproc"
	"sluice.dev/sluice/test/internal/cluster"
	. "sluice.dev/sluice/test/internal/harness"
)

var _ = It("gives Prometheus data for every query of the dashboard", func() {
	testproc.Require("prometheus")
	replica, ns := Running(), NewNamespace()
	Apply(ns, "algorithm: LeakyBucket, limit: 20, period: 1s, burst: 2")
	further := Apply("", `limit: 900, unit: MiB, period: 1s, lockout: 1s, enforceWhen: {storageAbove: 6Gi}, `+
		`matchConditions: [{name: any, expression: "true"}], `+InNamespace(ns))
	Grant(further, "namespaces: ["+ns+"], limit: 976, "+ForAnHour())
	ApplyGuard("")
	Apply(ns, "limit: 1, period: 1h, mode: Audit")
	StartTraffic(User(ns, "dev"))
	stray := CallerOf(replica)
	stray.Path = "/"
	Expect(stray.Post(nil)).Error().To(HaveOccurred())

	address := testproc.Address(testproc.FreePort())
	prometheus := Must(testproc.Start(GinkgoT().TempDir(), nil, "prometheus", "--web.listen-address="+address, "--config.file="+TempFile(
		fmt.Sprintf("scrape_configs: [{job_name: sluice, scrape_interval: 1s, static_configs: [{targets: [%q]}]}]", replica.Metrics))))
	DeferCleanup(prometheus.Kill)

	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	Expect(json.Unmarshal(Must(os.ReadFile(filepath.Join(Kube.Root, "charts/sluice/files/dashboard.json"))), &dashboard)).To(Succeed())
	Expect(dashboard.Panels).NotTo(BeEmpty())
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			query := strings.NewReplacer("$job", "sluice", "$__rate_interval", "1m").Replace(target.Expr)
			Eventually(cluster.Get).WithArguments("http://"+address+"/api/v1/query?query="+url.QueryEscape(query)).
				WithPolling(200*time.Millisecond).Should(MatchRegexp(`"value":\[[\d.]+,"\d`), query)
		}
	}
})
