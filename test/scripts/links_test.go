package scripts_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var (
	codeBlock    = regexp.MustCompile("(?ms)^ *```.*?^ *```$")
	relativeLink = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	heading      = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation  = regexp.MustCompile(`[^\w -]`)
)

// prose returns a page without its code blocks.
func prose(page string) string {
	GinkgoHelper()
	text, err := os.ReadFile(page)
	Expect(err).NotTo(HaveOccurred())
	return codeBlock.ReplaceAllString(string(text), "")
}

// anchors returns the names that GitHub gives to the headings of a page.
func anchors(page string) (names []string) {
	for _, found := range heading.FindAllStringSubmatch(prose(page), -1) {
		names = append(names, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(found[1]), ""), " ", "-"))
	}
	return names
}

var _ = DescribeTable("Each relative link leads to a file and a heading, in", func(pattern string) {
	pages, err := filepath.Glob(filepath.Join("../..", pattern))
	Expect(err).NotTo(HaveOccurred())
	Expect(pages).NotTo(BeEmpty())
	Expect(InterceptGomegaFailures(func() {
		for _, page := range pages {
			for _, link := range relativeLink.FindAllStringSubmatch(prose(page), -1) {
				target := page
				if link[1] != "" {
					target = filepath.Join(filepath.Dir(page), link[1])
				}
				Expect(target).To(BeAnExistingFile(), "%s has %s", page, link[0])
				if link[2] != "" {
					Expect(anchors(target)).To(ContainElement(link[2]), "%s has %s", page, link[0])
				}
			}
		}
	})).To(BeEmpty())
},
	Entry("the README and the changelog", "*.md"),
	Entry("the manual", "docs/*.md"),
	Entry("the references", "docs/reference/*.md"),
)
