package stats

import (
	"context"
	"encoding/json"
	"strconv"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clocktesting "k8s.io/utils/clock/testing"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/live"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/testkit/policytest"
	"sluice.dev/sluice/internal/testkit/writes"
)

var _ = Describe("A question from a namespace", func() {
	var (
		clock    *clocktesting.FakeClock
		policies *policy.Snapshot
		h        *QueryHandler
	)
	account, none := policy.ServiceAccountUser, func() string { return "" }
	write := func(user, namespace string) {
		w := writes.New(writes.By(user), writes.In(namespace))
		decision, err := h.Decider.Decide(context.Background(), policies, w)
		Expect(err).NotTo(HaveOccurred())
		h.Table.Observe(w, &decision)
	}
	ask := func(user, namespace, after string) *live.Usage {
		GinkgoHelper()
		question, err := json.Marshal(live.Question{After: after})
		Expect(err).NotTo(HaveOccurred())
		request := &policy.Write{User: user, Namespace: namespace, DryRun: true, Operation: v1alpha1.OperationCreate, Resource: policy.Resource{Name: "configmaps"}}
		request.Content.Object, err = json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{live.Key: string(question)}}})
		Expect(err).NotTo(HaveOccurred())
		page, err := live.Unpack(h.Answer(context.Background(), policies, request))
		Expect(err).NotTo(HaveOccurred())
		return page
	}
	budgets := func(user, namespace string) (names []string) {
		for page := ask(user, namespace, ""); ; page = ask(user, namespace, page.Next) {
			for _, b := range page.Budgets {
				names = append(names, b.Budget)
			}
			if page.Next == "" {
				return names
			}
		}
	}
	BeforeEach(func() {
		clock = policytest.NewClock()
		policies = policy.NewSnapshot([]*policy.Policy{
			policytest.Compile("", "users", "limit: 1000, per: [User]"), policytest.Compile("", "namespaces", "limit: 1000, per: [Namespace]"),
			policytest.Compile("", "all", "limit: 1000, per: [Policy]"),
		})
		h = NewQueryHandler(QueryOptions{Decider: policytest.NewDecider(clock), Table: NewTable(clock, logr.Discard()), Caveat: none, HistoryProblem: none})
		h.Table.Track(policies)
	})

	It("gets its namespace's budgets, its accounts' and the requester's own, and no others", func() {
		for _, user := range []string{"alice", "bob", account("a", "x"), account("b", "x"), account("b", "y")} {
			write(user, "a")
			write(user, "b")
		}
		Expect(budgets("alice", "a")).To(ConsistOf("namespace a", "the shared budget", account("a", "x"), "alice"))
		Expect(budgets(account("b", "x"), "a")).To(ConsistOf("namespace a", "the shared budget", account("a", "x"), account("b", "x")))
	})

	It("gets each budget once, over several pages", func() {
		for i := range 300 {
			write(account("a", strconv.Itoa(i)), "a")
		}
		names := budgets(account("a", "7"), "a")
		Expect(names).To(And(HaveLen(302), ContainElements("namespace a", account("a", "7"), account("a", "299"))))
	})

	It("is put off past that namespace's rate, while another's is answered", func() {
		answered := 0
		for range 1000 {
			if !ask("flooder", "a", "").Busy {
				answered++
			}
			clock.Step(time.Millisecond)
		}
		Expect(answered).To(Equal(questionBurst + questionsPerSecond - 1))
		Expect(ask("other", "b", "").Refusal).To(BeEmpty())
	})
})
