package integration_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"sluice.dev/sluice/internal/testkit/testcert"
	"sluice.dev/sluice/internal/testkit/testproc"
	"sluice.dev/sluice/internal/testkit/valkeytest"
	. "sluice.dev/sluice/test/internal/harness"
)

// documentedACL returns the manual's line of configuration for a user, with a password filled in.
func documentedACL(name, password string) string {
	GinkgoHelper()
	manual := Must(os.ReadFile(filepath.Join(Kube.Root, "docs/operations.md")))
	lines := regexp.MustCompile(`(?m)^user `+name+` on >PASSWORD .*$`).FindAll(manual, -1)
	Expect(lines).To(HaveLen(1))
	return strings.Replace(string(lines[0]), "PASSWORD", password, 1)
}

var _ = Describe("With no more rights than the manual's ACL, Sluice counts in", func() {
	const (
		password, sentinelPassword = "for-servers", "for-sentinels"

		// adminPassword shuts out the default user, so that Sluice cannot fall back on it.
		adminPassword = "for-admins"
	)
	asSluice := func(url string) string { return strings.Replace(url, "://", "://sluice@", 1) }

	// Each server has an eviction policy, because the status can name it only if the ACL allows INFO.
	serverLines := func(more ...string) []string {
		return append(more, documentedACL("sluice", password), "maxmemory-policy volatile-lru")
	}
	expectCounting := func(url string, data map[string][]byte, values ...string) {
		GinkgoHelper()
		Install(append(values, "store.url="+asSluice(url), "store.existingSecret=store", FailClosed)...)
		data["password"] = []byte(password)
		CreateSecret("store", data)
		replica, ns := Start(1)[0], NewNamespace()
		policy := Apply(ns, "limit: 5, period: 24h")
		Expect(Admitted(User(ns, "dev"), 8)).To(Equal(5))
		Eventually(DegradedOf(policy)).Should(Say("volatile-lru"))
		Expect(replica.Metric("sluice_store_errors_total")).To(BeZero())
	}
	expectNothingDenied := func(servers ...*valkeytest.Server) {
		GinkgoHelper()
		for _, server := range servers {
			Expect(server.Do("--no-auth-warning", "-a", adminPassword, "ACL", "LOG")).To(BeEmpty())
		}
	}

	It("a database of a server that asks for a client certificate", func() {
		ca, port := testcert.NewCA(), testproc.FreePort()
		certFile, keyFile := ca.Issue("valkey").Write(GinkgoT().TempDir())
		caFile, _ := ca.Write(GinkgoT().TempDir())
		server := valkeytest.Start(serverLines("requirepass "+adminPassword,
			fmt.Sprint("tls-port ", port), "tls-cert-file "+certFile, "tls-key-file "+keyFile, "tls-ca-cert-file "+caFile)...)
		pair := ca.Issue("sluice")
		expectCounting("valkeys://"+testproc.Address(port)+"/2", map[string][]byte{"ca.crt": ca.Cert, "tls.crt": pair.Cert, "tls.key": pair.Key},
			"store.caSecret=store", "store.clientCertSecret=store")
		expectNothingDenied(server)
	})

	It("a server that it finds through a Sentinel", func() {
		primary := valkeytest.Start(serverLines("requirepass " + adminPassword)...)
		sentinel := valkeytest.StartSentinelOf(primary,
			"sentinel auth-pass counts "+adminPassword, "requirepass "+adminPassword, documentedACL("sluice-sentinel", sentinelPassword))
		expectCounting(valkeytest.SentinelURL(sentinel),
			map[string][]byte{"sentinel-username": []byte("sluice-sentinel"), "sentinel-password": []byte(sentinelPassword)})
		expectNothingDenied(primary, sentinel)
	})

	It("a Cluster", func() {
		nodes, url := valkeytest.StartClusterNodes(serverLines()...)
		for _, node := range nodes {
			Expect(node.Do("CONFIG", "SET", "requirepass", adminPassword)).To(Equal("OK"))
		}
		expectCounting(url, map[string][]byte{})
		expectNothingDenied(nodes...)
	})
})
