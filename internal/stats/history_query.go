package stats

import (
	"cmp"
	"errors"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	"sluice.dev/sluice/internal/history"
	"sluice.dev/sluice/internal/live"
	"sluice.dev/sluice/internal/policy"
)

// pageIntervals is how many of the watched intervals a page of demands has room for.
const pageIntervals = 32

// flows goes on after so many flows, which may have changed places since the page before.
func (h *QueryHandler) flows(who requester, question *live.Flows, after string) answer {
	question.Namespace = cmp.Or(who.Namespace, question.Namespace)
	traffic := question.Answer(h.Table.LastHour())
	skip, _ := strconv.Atoi(after)
	skip = max(0, min(skip, len(traffic.Flows)))
	rest := traffic.Flows[skip:]
	return answer{min(len(rest), pageRows), func(page *live.Usage, fit int) {
		page.Traffic, traffic.Flows = traffic, rest[:fit]
		if fit < len(rest) {
			page.Next = strconv.Itoa(skip + fit)
		}
	}}
}

// demands gives a namespace those on its own policies.
func (h *QueryHandler) demands(who requester, policies *policy.Snapshot, after string) answer {
	prefix := ""
	if who.Namespace != "" {
		prefix = hash(who.Namespace)
	}
	h.Table.mu.Lock()
	all := history.History{Demands: h.Table.demands(prefix, time.Time{})}
	h.Table.mu.Unlock()
	for _, part := range h.Table.histories() {
		all.Watched, all.Demands = all.Watched.With(part.Watched...), append(all.Demands, part.Demands...)
		if part.DemandsCut.After(all.DemandsCut) {
			all.DemandsCut = part.DemandsCut
		}
	}

	visible := map[string]bool{}
	for _, p := range policies.Policies() {
		visible[string(p.UID)] = who.Namespace == "" || p.Namespace == who.Namespace
	}
	demands := slices.DeleteFunc(all.Demands, func(d history.Demand) bool { return !visible[string(policy.UIDOf(d.Group))] })
	demands, _ = history.FoldDemands(history.MergeDemands(demands, false), math.MaxInt)
	byCursor := map[string]history.Demand{}
	for _, d := range history.MergeDemands(demands, false) {
		if cursor := hash(d.ID()); cursor > after {
			byCursor[cursor] = d
		}
	}
	cursors := slices.Sorted(maps.Keys(byCursor))
	return answer{min(len(cursors), pageRows), func(page *live.Usage, fit int) {
		page.History = &history.History{Watched: all.Watched.Longest(pageIntervals), DemandsCut: all.DemandsCut}
		for _, cursor := range cursors[:fit] {
			page.History.Demands = append(page.History.Demands, byCursor[cursor])
		}
		if fit < len(cursors) {
			page.Next = cursors[fit-1]
		}
	}}
}

// unsaved folds what is not saved yet into one page. Its Saves are those of the stored history that it adds to.
func (h *QueryHandler) unsaved(who requester) (answer, error) {
	if who.Namespace != "" {
		return answer{}, errors.New("with the rights of one namespace, you cannot read the history of the cluster")
	}
	all := h.Table.histories()
	sum := history.History{Saves: all[0].Saves}
	for _, part := range all[1:] {
		part.Demands = nil
		sum.Add(&part)
	}
	return answer{history.RecentRows, func(page *live.Usage, rows int) {
		folded := sum
		folded.Shrink(who.At, float64(rows)/history.RecentRows)
		page.History = &folded
	}}, nil
}
