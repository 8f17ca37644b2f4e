// Package valkeytest runs real Valkey servers on loopback.
// A Server belongs to the spec that started it, and has no lock.
package valkeytest

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"sluice.dev/sluice/internal/testkit/testproc"
)

// A Server runs until the end of the spec that started it.
type Server struct {
	*testproc.Process
	Port int

	config string
}

// Start starts a server with further lines of configuration. The program is
// $VALKEY_SERVER if that is set, which may be a redis-server.
func Start(lines ...string) *Server { return start(nil, lines) }

func start(flags, lines []string) *Server {
	GinkgoHelper()
	testproc.Require("valkey-server", "valkey-cli")
	s := &Server{Port: testproc.FreePort(), config: filepath.Join(GinkgoT().TempDir(), "valkey.conf")}
	lines = append(lines, "bind 127.0.0.1", fmt.Sprint("port ", s.Port))
	Expect(os.WriteFile(s.config, []byte(strings.Join(lines, "\n")), 0o600)).To(Succeed())
	s.Restart(flags...)
	DeferCleanup(func() { s.Kill() })
	return s
}

// Restart kills the server if it runs, and starts it again with no data.
func (s *Server) Restart(flags ...string) {
	GinkgoHelper()
	if s.Process != nil {
		s.Kill()
	}
	var err error
	program := cmp.Or(os.Getenv("VALKEY_SERVER"), "valkey-server")
	s.Process, err = testproc.Start(filepath.Dir(s.config), nil, program, append([]string{s.config}, flags...)...)
	Expect(err).NotTo(HaveOccurred())
	s.await(Or(Equal("PONG"), HavePrefix("NOAUTH")), "PING")
}

// Address returns the server's host and port.
func (s *Server) Address() string { return testproc.Address(s.Port) }

// URL returns the server's URL.
func (s *Server) URL() string { return "valkey://" + s.Address() }

// Do runs a command, and returns its answer or its error as text.
func (s *Server) Do(command ...string) string {
	output, _ := exec.Command("valkey-cli", append([]string{"-p", strconv.Itoa(s.Port)}, command...)...).CombinedOutput()
	return strings.TrimSpace(string(output))
}

// Calls returns how often clients have sent a command.
func (s *Server) Calls(command string) int {
	_, rest, _ := strings.Cut(s.Do("INFO", "commandstats"), "cmdstat_"+command+":calls=")
	count, _, _ := strings.Cut(rest, ",")
	calls, _ := strconv.Atoi(count) // the server lists only the commands that it has run
	return calls
}

func (s *Server) await(answer OmegaMatcher, command ...string) {
	GinkgoHelper()
	Eventually(func() string { return s.Do(command...) }, 30*time.Second, 20*time.Millisecond).Should(answer, s.Log)
}

// StartSentinel starts a primary, its replica and a Sentinel, and returns the
// primary and the URL of them all.
func StartSentinel() (primary *Server, url string) {
	GinkgoHelper()
	primary = Start("repl-diskless-sync-delay 0")
	Start(fmt.Sprint("replicaof 127.0.0.1 ", primary.Port)).await(ContainSubstring("master_link_status:up"), "INFO", "replication")
	sentinel := StartSentinelOf(primary, "sentinel down-after-milliseconds counts 1000")
	sentinel.await(MatchRegexp(`master-link-status\s+ok`), "SENTINEL", "REPLICAS", "counts")
	return primary, SentinelURL(sentinel)
}

// StartSentinelOf starts a Sentinel that watches a primary under the name
// counts, with further lines of configuration.
func StartSentinelOf(primary *Server, lines ...string) *Server {
	GinkgoHelper()
	return start([]string{"--sentinel"}, append([]string{fmt.Sprintf("sentinel monitor counts 127.0.0.1 %d 1", primary.Port)}, lines...))
}

// StartTwoSentinelsOf starts two Sentinels, and waits until they know each other.
// News of a Sentinel makes a client connect anew, which would hide a hung connection.
func StartTwoSentinelsOf(primary *Server) (first, second *Server) {
	GinkgoHelper()
	first, second = StartSentinelOf(primary), StartSentinelOf(primary)
	for _, sentinel := range []*Server{first, second} {
		sentinel.await(ContainSubstring("sentinels=2"), "INFO", "sentinel")
	}
	return first, second
}

// SentinelURL returns the URL of some Sentinels. A client tries them in this order.
func SentinelURL(first *Server, others ...*Server) string {
	parts := []string{first.URL() + "?master_set=counts"}
	for _, other := range others {
		parts = append(parts, other.Address())
	}
	return strings.Join(parts, "&addr=")
}

// StartCluster starts a Cluster of three nodes with further lines of
// configuration, and returns its URL.
func StartCluster(lines ...string) (url string) {
	GinkgoHelper()
	_, url = StartClusterNodes(lines...)
	return url
}

// StartClusterNodes is StartCluster for a spec that also needs the nodes.
func StartClusterNodes(lines ...string) (nodes []*Server, url string) {
	GinkgoHelper()
	create := []string{"--cluster-yes", "--cluster", "create"}
	for range 3 {
		node := Start(append([]string{"cluster-enabled yes", fmt.Sprint("cluster-port ", testproc.FreePort())}, lines...)...)
		nodes, create = append(nodes, node), append(create, node.Address())
	}
	Expect(nodes[0].Do(create...)).To(ContainSubstring("All 16384 slots covered"))
	for _, node := range nodes {
		node.await(ContainSubstring("cluster_state:ok"), "CLUSTER", "INFO")
	}
	return nodes, nodes[0].URL() + "?addr=" + nodes[1].Address() + "&addr=" + nodes[2].Address()
}
