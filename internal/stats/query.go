package stats

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"math"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/admission"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/live"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/policy/condition"
	"sluice.dev/sluice/limiter"
)

const (
	// pageRows is more than usually fit in one page.
	pageRows = 96

	// An answer costs far more than a review does, so each namespace has a rate of questions.
	questionsPerSecond = 10
	questionBurst      = 50
)

// QueryOptions are what a QueryHandler answers from.
type QueryOptions struct {
	Decider *admission.Decider
	Table   *Table
	// Namespace is Sluice's own.
	Namespace string
	// Caveat says why the figures may be too low, and HistoryProblem why the history is not being saved.
	Caveat, HistoryProblem func() string
}

// A QueryHandler answers the command line's questions, and decides how much of the
// answer each client may see. It is safe for concurrent use.
type QueryHandler struct {
	QueryOptions
	questions *limiter.Memory
	busy      string // the answer to a question that is over the rate
}

// NewQueryHandler returns a handler with no question counted.
func NewQueryHandler(o QueryOptions) *QueryHandler {
	return &QueryHandler{
		QueryOptions: o, busy: live.Refuse("this namespace asks too many questions at once", true),
		questions: limiter.NewMemory(limiter.MemoryOptions{Now: o.Decider.Clock.Now, MaxBuckets: maxRows}),
	}
}

// An answer has some rows. Its page puts so many of them into a page.
type answer struct {
	rows int
	page func(page *live.Usage, rows int)
}

// Answer returns the warning that answers the question which a dry run carries.
func (h *QueryHandler) Answer(ctx context.Context, policies *policy.Snapshot, request *policy.Write) string {
	who, err := requesterOf(request, h.Namespace)
	if err != nil {
		return live.Refuse(err.Error(), false)
	}
	if who.Namespace != "" {
		limit := limiter.Limit{Requests: questionsPerSecond, Period: time.Second, Burst: questionBurst}
		if verdict, _ := h.questions.Take(ctx, []limiter.Check{{Group: "questions", Key: who.Namespace, Limit: limit}}, 1); !verdict.Admitted() {
			return h.busy
		}
	}
	who.At = h.Decider.Clock.Now()
	found, err := h.answer(ctx, policies, who)
	if err != nil {
		return live.Refuse(display.Shorten(err.Error()), false)
	}
	common := live.Usage{Caveat: h.Caveat(), HistoryProblem: display.Shorten(h.HistoryProblem())}
	common.Since, common.Omitted = h.Table.Coverage()
	return live.Pack(found.rows, func(rows int) *live.Usage {
		page := common
		found.page(&page, rows)
		return &page
	})
}

func (h *QueryHandler) answer(ctx context.Context, policies *policy.Snapshot, who requester) (answer, error) {
	var (
		object   metav1.PartialObjectMetadata
		question live.Question
	)
	if json.Unmarshal(who.Content.Object, &object) != nil || json.Unmarshal([]byte(object.Annotations[live.Key]), &question) != nil {
		return answer{}, errors.New("the question is malformed")
	}
	who.Namespace = cmp.Or(who.Namespace, question.Namespace)
	switch {
	case question.Flows != nil:
		return h.flows(who, question.Flows, question.After), nil
	case question.Demands:
		return h.demands(who, policies, question.After), nil
	case question.Unsaved:
		return h.unsaved(who)
	case question.Writer != "":
		seen := who.Namespace == "" && h.Table.HasSeen(question.Writer)
		return answer{page: func(page *live.Usage, _ int) { page.Seen = seen }}, nil
	case question.Write == nil:
		return h.budgets(ctx, h.Table.Rows(who.prefixes(policies, h.Decider.NamespaceLabels), question.After, pageRows, question.Throttled), who, nil)
	}
	rows, err := h.rowsOf(policies, who, &question)
	if err != nil {
		return answer{}, err
	}
	return h.budgets(ctx, rows, who, question.Write)
}

func (h *QueryHandler) budgets(ctx context.Context, rows []Row, who requester, asked *live.Write) (answer, error) {
	budgets, err := h.describe(ctx, rows, who, asked)
	return answer{len(rows), func(page *live.Usage, fit int) {
		if page.Budgets = budgets[:fit]; fit < len(rows) || fit == pageRows {
			page.Next = rows[fit-1].Cursor
		}
	}}, err
}

// rowsOf returns the budgets that the write in a question would be charged to.
func (h *QueryHandler) rowsOf(policies *policy.Snapshot, who requester, question *live.Question) (rows []Row, err error) {
	w, err := who.writeOf(question.Write)
	if err != nil {
		return nil, err
	}
	add := func(p *policy.Policy, figures live.Budget) {
		if p.Key() > question.After {
			rows = append(rows, Row{Match: p.Match(w, h.Decider.NamespaceLabels), Cursor: p.Key(), Figures: figures})
		}
	}
	assessment := h.Decider.Assess(policies, w)
	for _, c := range slices.Concat(assessment.Charges, assessment.Free) {
		if c.Cost > 0 || c.Price.Why != "" {
			add(c.Policy, live.Budget{Cost: c.Price.Cost, Why: c.Price.Why})
		}
	}
	for _, f := range assessment.Failures {
		if f.IsUnknown() {
			add(f.Policy, live.Budget{DependsOnContent: errors.Is(f.Err, condition.ErrNoObject)})
		}
	}
	slices.SortFunc(rows, func(a, b Row) int { return cmp.Compare(a.Cursor, b.Cursor) })
	return rows[:min(len(rows), pageRows)], nil
}

// describe adds what is left of each budget, and the wait for a write that is asked about, which may be nil.
func (h *QueryHandler) describe(ctx context.Context, rows []Row, who requester, asked *live.Write) ([]live.Budget, error) {
	size := ptr.Deref(asked, live.Write{}).Size
	charges := make([]admission.Charge, len(rows))
	for i := range rows {
		charges[i] = admission.Charge{Match: rows[i].Match, Cost: max(1, rows[i].Figures.Cost)}
		if m := &charges[i].Match; m.ResetAt.IsZero() {
			m.ResetAt = m.Policy.ResetAt(writeTo(m.Budget, who.At))
		}
		if rows[i].Policy.InBytes() {
			charges[i].Cost = max(1, (min(size, 1<<30)+1023)>>10)
		}
	}
	balances, err := h.Decider.Peek(ctx, charges, who.At)
	if err != nil {
		return nil, err
	}

	budgets := make([]live.Budget, len(rows))
	for i := range rows {
		c, p, b := &charges[i], charges[i].Policy, rows[i].Figures
		if !who.seesFigures(&c.Match) {
			b = live.Budget{Spans: true, DependsOnContent: b.DependsOnContent, Cost: b.Cost, Why: b.Why}
		}
		b.Policy, b.Mode, b.Algorithm, b.Period, b.Message = p.Key(), p.Mode, p.Spec.Algorithm, p.Spec.Period, p.Message
		if p.State.Standby {
			b.Message = "" // it is about a full etcd
		}
		if b.Why != "" && b.Cost == 0 {
			c.Verdict.Wait = 0 // it passes even a lockout
		}
		if end := p.Spec.ExpiresAt; end != nil {
			c.Verdict.Wait = min(c.Verdict.Wait, max(0, end.Sub(who.At)))
		}
		b.InBytes, b.Limit, b.Burst, b.Override = p.InBytes(), c.Limit.Requests, c.Limit.Burst, c.Override
		short := c.Budget.Shortened()
		b.Budget, b.User, b.Namespace = display.Shorten(short.Describe(p)), short.Value(policy.PartUser), short.Value(policy.PartNamespace)
		if b.Hidden = b.Spans && asked != nil && p.CountsBy(v1alpha1.PerObjectLabel); !b.Hidden {
			b.Left, b.FullInSeconds, b.WaitSeconds, b.LockedOut = balances[i].Remaining, seconds(balances[i].FullIn), seconds(c.Verdict.Wait), c.LockedOut
		}
		budgets[i] = b
	}
	return budgets, nil
}

// writeTo returns what a budget says of the writes that are charged to it.
func writeTo(budget policy.Budget, at time.Time) *policy.Write {
	user := budget.Value(policy.PartUser)
	return &policy.Write{User: user, Groups: policy.ImpliedGroups(user), Namespace: budget.Value(policy.PartNamespace), At: at}
}

func seconds(d time.Duration) float64 {
	if d == limiter.Never {
		return -1
	}
	return math.Ceil(d.Seconds())
}
