package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"sluice.dev/sluice/internal/testkit/browser"
)

// reportOn returns the path of the page.
func reportOn(log string, args ...string) string {
	GinkgoHelper()
	path := filepath.Join(GinkgoT().TempDir(), "report.html")
	Expect(run("", append([]string{"report", file(log), "--file", path}, args...)...)).To(HavePrefix("Wrote " + path))
	return path
}

func textOf(path string) string {
	GinkgoHelper()
	text, err := os.ReadFile(path)
	Expect(err).NotTo(HaveOccurred())
	return string(text)
}

var _ = Describe("report, from audit logs,", func() {
	sized := func(size int) []string {
		return []string{`"level"`, `"responseObject":{"kind":"Pod","data":"` + strings.Repeat("x", size) + `"},"level"`}
	}

	It("begins with the answers, under the starting policies, and counts the writes that none matches too", func() {
		log := burst(0, 400, "operator", updateOf("web")...) + burst(5, 30, "system:node:a", updateOf("db")...) + burst(9, 2, "ann", sized(1<<20)...)
		Expect(textOf(reportOn(log + log))).To(And(
			ContainSubstring("A log cannot tell"),
			ContainSubstring("operator made 400 of the 432 writes. ann stored 2.0 MiB of the 2.0 MiB, mostly pods in namespace a."),
			ContainSubstring("100 writes, under the starting policies. The most, 100, were by operator under hot-object."),
			MatchRegexp(`</i>system:node:a</td><td>30</td>`)))
	})

	It("shows the lockouts under the policies of -f", func() {
		Expect(textOf(reportOn(burst(0, 5, "ann"), "-f", file(clusterPolicy("p", "limit: 2, period: 1h, lockout: UntilReset"))))).To(And(
			ContainSubstring("3 writes, under your policies."), ContainSubstring("It would have begun 1 lockout."), ContainSubstring("<td>ann in namespace a</td><td>p</td><td>only predicted</td>")))
	})

	It("shows a piece that the logs lack as a gap, and a quiet minute as zero", func() {
		page := textOf(reportOn(event(0, "ann") + event(150, "ann") + event(3000, "ann")))
		Expect(page).To(And(ContainSubstring("<td>2030-01-01 00:01</td><td>0</td>"), ContainSubstring("<td>2030-01-01 00:20</td><td>no data</td>")))
	})

	It("does not overwrite its input, or a page with a failure", func() {
		log := file(event(0, "ann"))
		Expect(run("", "report", log, "--file", log)).Error().To(MatchError(ContainSubstring("is also an input")))
		Expect(run("", "report", file("nonsense"), "--file", log)).Error().To(HaveOccurred())
		Expect(textOf(log)).To(Equal(event(0, "ann")))
	})

	Context("in Chromium,", Label("slow"), func() {
		It("would show a request and a console error, if a page had them", func() {
			path := filepath.Join(GinkgoT().TempDir(), "page.html")
			Expect(os.WriteFile(path, []byte(`<img src="http://page.invalid/a.png"><script>fail()</script>`), 0o600)).To(Succeed())
			Expect(browser.Open(path)).To(And(HaveField("Requests", ContainElement("http://page.invalid/a.png")), HaveField("Console", ContainElement(ContainSubstring("fail")))))
		})

		It("has neither, keeps names full of HTML as text, and stays under 3 MB with 500 writers", func() {
			const hostile = `</td><img src=//page.invalid onerror=alert(1)><script>alert('x')</script>`
			var log strings.Builder
			for column := range 79 {
				for writer := range 500 {
					name := fmt.Sprint(writer, hostile, strings.Repeat("x", 150))
					log.WriteString(burst(600*column, 1+5/(1+writer), name, append(sized(10),
						`"namespace":"a"`, `"namespace":`+strconv.Quote(name), `"resource":"pods"`, `"resource":`+strconv.Quote(name))...))
				}
			}
			path := reportOn(log.String(), "-f", file(clusterPolicy("p", "limit: 1, period: 1h, lockout: 1h")))
			AddReportEntry(fmt.Sprintf("%d kB", len(textOf(path))/1000))
			Expect(len(textOf(path))).To(BeNumerically("<", 3_000_000))

			visit := browser.Open(path)
			Expect(visit.Console).To(BeEmpty())
			Expect(visit.Requests).To(BeEmpty())
			Expect(strings.Count(visit.DOM, "<img") + strings.Count(visit.DOM, "<script")).To(BeZero())
			Expect(strings.Count(visit.DOM, "0&lt;/td&gt;&lt;img src=//page.invalid")).To(BeNumerically(">", 6))
			Expect(strings.Count(visit.DOM, "<svg")).To(Equal(2 * 9))
		})
	})
})
