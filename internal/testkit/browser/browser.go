// Package browser opens a page from disk in a real Chromium. It keeps no state, and so has no lock.
package browser

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"sluice.dev/sluice/internal/testkit/testproc"
)

// A Visit is what happened when a page was opened.
type Visit struct {
	// DOM is the page as Chromium has parsed it, after its scripts have run.
	DOM string
	// Console has the page's messages, and those about what its policy has blocked.
	Console []string
	// Requests has the URLs that the page has asked the network for.
	Requests []string
}

// Open lets no name resolve, so that neither the page nor Chromium itself can reach a host.
func Open(path string) (v Visit) {
	GinkgoHelper()
	testproc.Require("chromium")
	dir := GinkgoT().TempDir()
	netLog := filepath.Join(dir, "net.json")
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync",
		"--host-resolver-rules=MAP * ~NOTFOUND", "--user-data-dir=" + dir, "--enable-logging=stderr", "--log-net-log=" + netLog, "--dump-dom", "file://" + path,
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	var dom, log bytes.Buffer
	command := exec.CommandContext(ctx, "chromium", args...)
	command.Stdout, command.Stderr = &dom, &log
	Expect(command.Run()).To(Succeed(), log.String())
	v.DOM, v.Console = dom.String(), regexp.MustCompile(`:CONSOLE.*`).FindAllString(log.String(), -1)

	text, err := os.ReadFile(netLog)
	Expect(err).NotTo(HaveOccurred())
	var network struct {
		Events []struct {
			Params struct {
				URL string `json:"url"`
				// Key begins with the page's site. Chromium's own requests have none, or another.
				Key string `json:"network_isolation_key"`
			}
		}
	}
	Expect(json.Unmarshal(text, &network)).To(Succeed())
	for _, e := range network.Events {
		if e.Params.URL != "" && strings.HasPrefix(e.Params.Key, "file:") {
			v.Requests = append(v.Requests, e.Params.URL)
		}
	}
	return v
}
