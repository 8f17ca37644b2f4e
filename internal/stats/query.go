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

// A QueryHandler answers the command line's questions, and decides how much of the
// answer each client may see. It is safe for concurrent use.
type QueryHandler struct {
	decider *admission.Decider
	table   *Table
	caveat  func() string

	questions *limiter.Memory
	busy      string // the answer to a question that is over that rate
}

// NewQueryHandler takes a function that says why the figures may be too low, if they may.
func NewQueryHandler(decider *admission.Decider, table *Table, caveat func() string) *QueryHandler {
	return &QueryHandler{
		decider: decider, table: table, caveat: caveat,
		questions: limiter.NewMemory(limiter.MemoryOptions{Now: decider.Clock.Now, MaxBuckets: maxRows}),
		busy:      live.Pack(live.Usage{Refusal: "this namespace asks too many questions at once", Busy: true}, nil),
	}
}

// Answer returns the warning that answers the question which a dry run carries.
func (h *QueryHandler) Answer(ctx context.Context, policies *policy.Snapshot, request *policy.Write) string {
	if request.Namespace != "" {
		limit := limiter.Limit{Requests: questionsPerSecond, Period: time.Second, Burst: questionBurst}
		if verdict, _ := h.questions.Take(ctx, []limiter.Check{{Group: "questions", Key: request.Namespace, Limit: limit}}, 1); !verdict.Admitted() {
			return h.busy
		}
	}
	request.At = h.decider.Clock.Now()
	page, cursors, err := h.answer(ctx, policies, request)
	if err != nil {
		page = live.Usage{Refusal: display.Shorten(err.Error())}
	}
	return live.Pack(page, cursors)
}

func (h *QueryHandler) answer(ctx context.Context, policies *policy.Snapshot, request *policy.Write) (page live.Usage, cursors []string, err error) {
	who, err := requesterOf(request)
	if err != nil {
		return page, nil, err
	}
	var (
		object   metav1.PartialObjectMetadata
		question live.Question
	)
	if json.Unmarshal(request.Content.Object, &object) != nil || json.Unmarshal([]byte(object.Annotations[live.Key]), &question) != nil {
		return page, nil, errors.New("the question is malformed")
	}

	var (
		rows []Row
		size int
	)
	if question.Writer != "" {
		page.Seen = who.Namespace == "" && h.table.HasSeen(question.Writer)
	} else if question.Write == nil {
		rows = h.table.Rows(who.prefixes(policies, h.decider.NamespaceLabels), question.After, pageRows, question.Throttled)
	} else if rows, err = h.rowsOf(policies, who, &question); err != nil {
		return page, nil, err
	} else {
		size = question.Write.Size
	}

	if page.Budgets, err = h.describe(ctx, rows, who, size); err != nil {
		return page, nil, err
	}
	for i := range rows {
		cursors = append(cursors, rows[i].Cursor)
	}
	if len(rows) == pageRows {
		page.Next = cursors[pageRows-1]
	}
	page.Since, page.Omitted = h.table.Coverage()
	page.Caveat = h.caveat()
	return page, cursors, nil
}

// rowsOf returns the budgets that the write in a question would be charged to.
func (h *QueryHandler) rowsOf(policies *policy.Snapshot, who requester, question *live.Question) (rows []Row, err error) {
	w, err := who.writeOf(question.Write)
	if err != nil {
		return nil, err
	}
	add := func(p *policy.Policy, figures live.Budget) {
		if p.Key() > question.After {
			rows = append(rows, Row{Match: p.Match(w, h.decider.NamespaceLabels), Cursor: p.Key(), Figures: figures})
		}
	}
	assessment := h.decider.Assess(policies, w)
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

// describe adds what is left of each budget, and the wait for an object of some size.
func (h *QueryHandler) describe(ctx context.Context, rows []Row, who requester, size int) ([]live.Budget, error) {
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
	balances, err := h.decider.Peek(ctx, charges, who.At)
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
		b.Left, b.FullInSeconds, b.WaitSeconds, b.LockedOut = balances[i].Remaining, seconds(balances[i].FullIn), seconds(c.Verdict.Wait), c.LockedOut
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
