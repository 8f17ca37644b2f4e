package report

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/duration"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/cli"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/history"
	"sluice.dev/sluice/internal/storageguard"
)

// An answer is what the page begins with. Its Tone is a class of the style sheet.
type answer struct{ Question, Text, Tone string }

const good, bad = "good", "bad"

func (s *source) answers() []answer {
	all := []answer{s.isSafe(), s.whenFull(), s.whoWrites(), s.whatRefused()}
	for i, question := range []string{"Is etcd safe?", "When would it be full?", "Who writes the most?", "What has Sluice refused?"} {
		all[i].Question = question
	}
	if s.isLog() {
		all[3].Question = "What would Sluice have refused?"
	}
	return all
}

func (s *source) isSafe() answer {
	switch g := s.guard; {
	case s.isLog():
		return answer{Text: "A log cannot tell, because it does not show the size of etcd. Install the storage guard in mode Audit to see that."}
	case g == nil:
		return answer{Text: "Nothing keeps it from filling, because the cluster has no storage guard.", Tone: bad}
	case g.Figures.ReadTime == nil:
		return answer{Text: "That is not known, because the storage guard has no reading of its size.", Tone: bad}
	}
	f := &s.guard.Figures
	used, quota := cli.BytesOf(f.Used), cli.BytesOf(f.Quota)
	a := answer{Text: fmt.Sprintf("About %s of its %s is in use, which is %d%%.", display.Size(used), display.Size(quota), 100*used/max(1, quota)), Tone: bad}
	switch {
	case s.now.Sub(f.ReadTime.Time) > storageguard.StaleAfter:
		a.Text = "That is not known, because the last reading is from " + f.ReadTime.UTC().Format(stampLayout) + "."
	case !s.guard.Enforces():
		a.Text += " The storage guard is in mode " + string(s.guard.Mode) + ", so it would not stop a flood."
	case !s.isLive || !meta.IsStatusConditionTrue(s.guard.Status.Conditions, v1alpha1.ConditionReady):
		a.Text += " The storage guard may not be in force. Run sluice status."
	case f.State != v1alpha1.StorageOpen && !storageguard.IsShortOfRoom(used, quota):
		a.Text += " That leaves room, but the storage guard has been rationing in the last few minutes. Run sluice status."
	case f.State != v1alpha1.StorageOpen:
		a.Text = "It is short of room. " + a.Text + " The storage guard is refusing those who use the most."
	case meta.IsStatusConditionTrue(s.guard.Status.Conditions, v1alpha1.ConditionDegraded):
		a.Text += " The storage guard is enforced, but reports a fault. Run sluice status."
	default:
		a.Text, a.Tone = "Yes. "+a.Text+" The storage guard is enforced, so it would stop the largest writers in time.", good
	}
	if f.QuotaSource == storageguard.SourceAssumed {
		a.Text += " The quota is only assumed."
	}
	return a
}

func (s *source) whenFull() answer {
	if s.guard == nil || s.guard.Figures.ReadTime == nil {
		return answer{Text: "That is not known without the size of etcd."}
	}
	full := s.guard.Figures.FullTime
	switch {
	case full == nil && s.history.Watched.Between(s.now.Add(-time.Hour), s.now) < cli.PaceKnownAfter:
		return answer{Text: "It is too early to say."}
	case full == nil:
		return answer{Text: "Not within a year, at its recent pace.", Tone: good}
	case !full.After(s.now):
		return answer{Text: "It would be by now, if nothing had stopped its recent pace.", Tone: bad}
	}
	a := answer{Text: fmt.Sprintf("In %s, on %s, if nothing stopped its recent pace.", duration.HumanDuration(full.Sub(s.now)), full.UTC().Format(stampLayout))}
	if full.Sub(s.now) < cli.FullSoon {
		a.Tone = bad
	}
	return a
}

// chief returns the name with the most of a figure, and its flows' sum. It reports false if there is none.
func chief(flows []history.Flow, by history.Fields, figure func(history.Counts) int64) (history.Flow, bool) {
	sums := slices.DeleteFunc(history.Sum(flows, by.Of), func(f history.Flow) bool { return f.IsFolded() || f.Policy == history.Others || figure(f.Counts) <= 0 })
	if history.SortBy(sums, figure); len(sums) == 0 {
		return history.Flow{}, false
	}
	return sums[0], true
}

func writes(c history.Counts) int64 { return c.Writes }
func stored(c history.Counts) int64 { return c.Bytes }

func (s *source) whoWrites() answer {
	flows := s.history.Flows()
	total := history.Total(flows)
	busiest, ok := chief(flows, history.Fields{Writer: true}, writes)
	if !ok && total.Writes == 0 {
		return answer{Text: "No write has been seen."}
	} else if !ok {
		return answer{Text: "Nobody stands out among the " + display.Count(total.Writes) + " writes."}
	}
	text := fmt.Sprintf("%s made %s of the %s.", display.Name(busiest.Writer), display.Count(busiest.Writes), display.CountOf(total.Writes, "write", "writes"))
	if largest, ok := chief(flows, history.Fields{Writer: true}, stored); ok {
		who := display.Name(largest.Writer)
		if largest.Writer == busiest.Writer {
			who = "It also"
		}
		text += fmt.Sprintf(" %s stored %s of the %s", who, display.Size(largest.Bytes), display.Size(total.Bytes))
		own := slices.DeleteFunc(flows, func(f history.Flow) bool { return f.Writer != largest.Writer })
		if where, ok := chief(own, history.Fields{Namespace: true, Resource: true}, stored); ok && 2*where.Bytes > largest.Bytes {
			text += ", mostly " + display.Name(where.Resource)
			if where.Namespace != "" {
				text += " in namespace " + display.Name(where.Namespace)
			}
		}
		text += "."
	}
	return answer{Text: text}
}

func (s *source) whatRefused() answer {
	flows := s.history.Flows()
	total := history.Total(flows)
	refused, flagged := display.CountOf(total.Refused, "write", "writes"), display.CountOf(total.WouldRefuse, "write", "writes")
	var text string
	switch {
	case total.Writes+total.Refused == 0:
		return answer{Text: "Nothing is known, because no write has been seen."}
	case s.isLog() && total.Over() == 0:
		return answer{Text: "Nothing that the logs can show, under " + s.policies + ". The notes below say what they cannot."}
	case total.Over() == 0:
		return answer{Text: "Nothing, and no write was over a limit.", Tone: good}
	case s.isLog():
		text = flagged + ", under " + s.policies + "."
	case total.WouldRefuse == 0:
		text = refused + "."
	case total.Refused == 0:
		text = "Nothing. In mode Enforce it would have refused " + flagged + "."
	default:
		text = refused + ". In mode Enforce it would have refused " + display.Count(total.WouldRefuse) + " more."
	}
	if first, ok := chief(flows, history.Fields{Writer: true, Policy: true}, history.Counts.Over); ok {
		text += fmt.Sprintf(" The most, %s, were by %s under %s.", display.Count(first.Over()), display.Name(first.Writer), display.Name(first.Policy))
	}
	return answer{Text: text + s.describeLockouts()}
}

// describeLockouts counts the predicted ones only if there is no other.
func (s *source) describeLockouts() string {
	all := s.history.Lockouts
	counted, verb := slices.DeleteFunc(slices.Clone(all), func(l history.Lockout) bool { return l.Predicted || s.isLog() }), " It has begun "
	if len(counted) == 0 {
		counted, verb = all, " It would have begun "
	}
	switch len(all) {
	case 0:
		return ""
	case history.MaxLockouts:
		verb += "at least "
	}
	return verb + display.CountOf(int64(len(counted)), "lockout", "lockouts") + "."
}
