package chart_test

import (
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("Sluice's image", func() {
	ownDigest := "sha256:" + strings.Repeat("a", 64)

	It("has the chart's appVersion as its tag by default", func() {
		spec := deployment("")
		Expect(spec.Template.Spec.Containers[0].Image).To(Equal("sluice:" + spec.Template.Labels["app.kubernetes.io/version"]))
	})

	DescribeTable("in a published chart", func(arguments, image string) {
		published := GinkgoT().TempDir()
		Expect(os.CopyFS(published, os.DirFS(chart))).To(Succeed())
		path := filepath.Join(published, "Chart.yaml")
		metadata, err := os.ReadFile(path)
		Expect(err).NotTo(HaveOccurred())
		Expect(os.WriteFile(path, append(metadata, "annotations: {sluice.dev/image-digest: 'sha256:published'}\n"...), 0o600)).To(Succeed())

		Expect(templateOf(published, "--show-only templates/deployment.yaml "+arguments)).To(ContainSubstring("image: %q", image))
	},
		Entry("is pinned to the published digest", "", "sluice@sha256:published"),
		Entry("stays pinned in a mirror", "--set image.repository=mirror.example.com/sluice", "mirror.example.com/sluice@sha256:published"),
		Entry("follows a tag that the user sets", "--set image.tag=mine", "sluice:mine"),
		Entry("follows a digest that the user sets", "--set image.tag=mine,image.digest="+ownDigest, "sluice@"+ownDigest),
	)
})
