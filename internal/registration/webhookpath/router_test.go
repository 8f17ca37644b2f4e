package webhookpath_test

import (
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	clocktesting "k8s.io/utils/clock/testing"

	"sluice.dev/sluice/internal/registration/webhookpath"
	"sluice.dev/sluice/internal/testkit/policytest"
)

func TestWebhookPath(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Webhook paths")
}

var _ = Describe("Router", func() {
	var (
		clock  *clocktesting.FakeClock
		router *webhookpath.Router
	)
	isOpen := func(path string) bool {
		_, ok := router.Resolve(path)
		return ok
	}
	BeforeEach(func() {
		clock = policytest.NewClock()
		router = webhookpath.NewRouter(clock)
	})

	It("opens nothing but a token's own paths", func() {
		token := webhookpath.NewToken()
		Expect(isOpen("/limit/")).To(BeFalse())
		router.Open(token)
		Expect(isOpen(token.LimitPath())).To(BeTrue())
		for _, path := range []string{"/", "/limit/", token.LimitPath() + "/", token.ProbePath(""), webhookpath.NewToken().LimitPath()} {
			Expect(isOpen(path)).To(BeFalse(), path)
		}
	})

	It("keeps the previous token open for a minute", func() {
		previous := webhookpath.NewToken()
		router.Open(previous)
		router.Open(webhookpath.NewToken())
		Expect(isOpen(previous.LimitPath())).To(BeTrue())
		clock.Step(time.Minute)
		Expect(isOpen(previous.LimitPath())).To(BeFalse())
	})
})

var _ = It("hides every token in a message", func() {
	url := `"https://sluice.sluice-system.svc:443` + webhookpath.NewToken().ProbePath("0a1b") + `?timeout=3s"`
	const hidden = `"https://sluice.sluice-system.svc:443/probe/...?timeout=3s"`
	Expect(webhookpath.Redact("Post " + url + ", then " + url)).To(Equal("Post " + hidden + ", then " + hidden))
})

var _ = It("takes no guessable path for a token", func() {
	Expect(webhookpath.TokenIn("/limit/validate")).To(BeEmpty())
})
