// Package inquiry answers the command line's questions, and decides how much of the answer each client may see.
package inquiry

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
	"sluice.dev/sluice/internal/server/usage"
	"sluice.dev/sluice/limiter"
)

// maxRows is more than usually fit in one page.
const maxRows = 96

// A Desk is safe for concurrent use.
type Desk struct {
	Decider *admission.Decider
	Usage   *usage.Table
	// Caveat says why the figures may be too low, if they may.
	Caveat func() string
}

// Answer returns the warning that answers the question which a dry run carries.
func (d *Desk) Answer(ctx context.Context, policies *policy.Snapshot, carrier *policy.Write) string {
	carrier.At = d.Decider.Clock.Now()
	page, cursors, err := d.answer(ctx, policies, carrier)
	if err != nil {
		page = live.Usage{Refusal: display.Shorten(err.Error())}
	}
	return live.Pack(page, cursors)
}

func (d *Desk) answer(ctx context.Context, policies *policy.Snapshot, carrier *policy.Write) (page live.Usage, cursors []string, err error) {
	who, err := askerOf(carrier)
	if err != nil {
		return page, nil, err
	}
	var (
		object   metav1.PartialObjectMetadata
		question live.Question
	)
	if json.Unmarshal(carrier.Content.Object, &object) != nil || json.Unmarshal([]byte(object.Annotations[live.Key]), &question) != nil {
		return page, nil, errors.New("the question is malformed")
	}

	var (
		rows []usage.Row
		size int
	)
	if question.Write == nil {
		rows = d.Usage.Rows(question.After, maxRows, who.visibility(policies, d.Decider.NamespaceLabels), question.Throttled)
	} else if rows, err = d.rowsOf(policies, who, &question); err != nil {
		return page, nil, err
	} else {
		size = question.Write.Size
	}

	if page.Budgets, err = d.describe(ctx, rows, who, size); err != nil {
		return page, nil, err
	}
	for i := range rows {
		cursors = append(cursors, rows[i].Cursor)
	}
	if len(rows) == maxRows {
		page.Next = cursors[maxRows-1]
	}
	page.Since, page.Omitted = d.Usage.Coverage()
	page.Caveat = d.Caveat()
	return page, cursors, nil
}

// rowsOf returns the budgets that the write in a question would be charged to.
func (d *Desk) rowsOf(policies *policy.Snapshot, who asker, question *live.Question) (rows []usage.Row, err error) {
	w, err := who.writeOf(question.Write)
	if err != nil {
		return nil, err
	}
	add := func(p *policy.Policy, dependsOnContent bool) {
		if p.Key() > question.After {
			rows = append(rows, usage.Row{Match: p.Match(w, d.Decider.NamespaceLabels), Cursor: p.Key(), Figures: live.Budget{DependsOnContent: dependsOnContent}})
		}
	}
	assessment := d.Decider.Assess(policies, w)
	for i := range assessment.Charges {
		add(assessment.Charges[i].Policy, false)
	}
	for _, f := range assessment.Failures {
		if errors.Is(f.Err, admission.ErrNoSize) || errors.Is(f.Err, condition.ErrNoObject) {
			add(f.Policy, errors.Is(f.Err, condition.ErrNoObject))
		}
	}
	slices.SortFunc(rows, func(a, b usage.Row) int { return cmp.Compare(a.Cursor, b.Cursor) })
	return rows[:min(len(rows), maxRows)], nil
}

// describe adds what is left of each budget, and the wait for an object of some size.
func (d *Desk) describe(ctx context.Context, rows []usage.Row, who asker, size int) ([]live.Budget, error) {
	charges := make([]admission.Charge, len(rows))
	for i := range rows {
		charges[i] = admission.Charge{Match: rows[i].Match, Cost: 1}
		if m := &charges[i].Match; m.ResetAt.IsZero() {
			m.ResetAt = m.Policy.ResetAt(writeTo(m.Budget, who.At))
		}
		if rows[i].Policy.InBytes() {
			charges[i].Cost = max(1, (min(size, 1<<30)+1023)>>10)
		}
	}
	balances, err := d.Decider.Peek(ctx, charges, who.At)
	if err != nil {
		return nil, err
	}

	budgets := make([]live.Budget, len(rows))
	for i := range rows {
		c, p, b := &charges[i], charges[i].Policy, rows[i].Figures
		if !who.seesFigures(&c.Match) {
			b = live.Budget{Spans: true, DependsOnContent: b.DependsOnContent}
		}
		b.Policy, b.Mode, b.Algorithm, b.Period, b.Message = p.Key(), p.Mode, p.Spec.Algorithm, p.Spec.Period, p.Message
		if p.State.Standby {
			b.Message = "" // it is about a full etcd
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
