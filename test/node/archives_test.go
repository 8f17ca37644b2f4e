//go:build linux && node

package node_test

import (
	"archive/zip"
	"context"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("The archives of the command line", func() {
	// An empty program stands in for Sluice, which takes minutes to compile for every system.
	It("date each file from the release's fixed time, so that two runs give the same bytes", func(ctx context.Context) {
		dir := GinkgoT().TempDir()
		Expect(os.MkdirAll(filepath.Join(dir, "cmd/sluice"), 0o750)).To(Succeed())
		for name, text := range map[string]string{"go.mod": "module sluice", "cmd/sluice/main.go": "package main; func main() {}", "LICENSE": "text"} {
			Expect(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600)).To(Succeed())
		}
		must(kube.RunIn(ctx, dir, "env", "VERSION=1.0.0", "RELEASE_TIME=2000-01-01T00:00:00Z", "DOWNLOAD_URL=",
			"goreleaser", "release", "--snapshot", "--config", filepath.Join(kube.Root, ".goreleaser.yaml")))

		tarballs := must(filepath.Glob(filepath.Join(dir, "bin/goreleaser/*.tar.gz")))
		Expect(tarballs).To(HaveLen(4))
		for _, tarball := range tarballs {
			listing := strings.TrimSpace(must(kube.Run(ctx, "tar", "--list", "--verbose", "--utc", "--file", tarball)))
			Expect(strings.Split(listing, "\n")).To(ConsistOf(HaveSuffix("2000-01-01 00:00 LICENSE"), HaveSuffix("2000-01-01 00:00 sluice")))
		}
		windows := must(zip.OpenReader(filepath.Join(dir, "bin/goreleaser/sluice_1.0.0_windows_amd64.zip")))
		DeferCleanup(windows.Close)
		Expect(windows.File).To(And(HaveLen(2), HaveEach(HaveField("Modified.Year()", 2000))))
	})
})
