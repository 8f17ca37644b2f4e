package report

import (
	_ "embed" // for the template
	"html/template"
	"io"
	"slices"
	"time"

	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/history"
)

//go:embed page.html
var pageTemplate string

const stampLayout = "2006-01-02 15:04"

type page struct {
	Subject  string
	Answers  []answer
	Notes    []string
	Sections []pageSection
	Lockouts []lockoutRow
}

type pageSection struct {
	Title  string
	Charts []*chart
}

type lockoutRow struct{ At, Policy, Budget, Kind string }

func render(w io.Writer, from *source) error {
	p := page{Subject: from.subject(), Answers: from.answers(), Notes: from.allNotes()}
	if t := newTimeline(from); len(t.columns) > 0 {
		p.Sections = t.sections()
	}
	for _, section := range p.Sections {
		for _, c := range section.Charts {
			if err := c.draw(); err != nil {
				return err
			}
		}
	}
	for _, l := range slices.Backward(from.history.Lockouts) {
		kind := "enforced"
		if l.Predicted || from.isLog() {
			kind = "only predicted"
		}
		p.Lockouts = append(p.Lockouts, lockoutRow{l.At.Format(time.DateTime), display.Name(l.Policy), display.Lines(l.Budget), kind})
	}
	parsed, err := template.New("page").Parse(pageTemplate)
	if err != nil {
		return err
	}
	return parsed.Execute(w, p)
}

func (s *source) subject() string {
	text := "The history"
	if s.isLog() {
		text = "Audit logs"
	}
	if watched := s.history.Watched; len(watched) > 0 {
		text += " from " + watched[0].From.Format(stampLayout) + " to " + watched.End().Format(stampLayout)
	}
	return text + ", written on " + s.now.UTC().Format(stampLayout) + ". Times are in UTC."
}

func (s *source) allNotes() (notes []string) {
	h := &s.history
	for _, note := range s.notes {
		notes = append(notes, display.Lines(note))
	}
	if !s.isLog() {
		notes = append(notes, "Sluice sees the writes that a policy or the storage guard matches. It does not see those of nodes, or most of the control plane's. "+
			"It counts a write that it has admitted as stored, although a quota or another webhook can still refuse that.")
	}
	if n := len(h.Watched); n > 1 {
		unwatched := h.Watched.End().Sub(h.Watched[0].From) - h.Watched.Length()
		notes = append(notes, "Nothing is known of "+display.Duration(max(time.Second, unwatched.Round(time.Second)))+" of this time. "+
			"A column with no data is shaded, and one with only some says so in the figures.")
	}
	flows := h.Flows()
	folded := history.Total(slices.DeleteFunc(slices.Clone(flows), func(f history.Flow) bool { return !f.IsFolded() }))
	if total := history.Total(flows); folded.Writes+folded.Refused > 0 {
		notes = append(notes, "There was no room for every name. "+display.Count(folded.Writes+folded.Refused)+" of "+display.Count(total.Writes+total.Refused)+
			" writes have lost their writer, their namespace or their resource, and count under “others”. So a name's figures can be too low, but the sums are exact.")
	}
	if !h.Replaced.IsZero() && s.now.Sub(h.Replaced) < history.Retention {
		notes = append(notes, "On "+h.Replaced.Format(stampLayout)+" Sluice found its history damaged, and started a new one.")
	}
	if len(h.Lockouts) == history.MaxLockouts {
		notes = append(notes, "Only the latest "+display.Count(history.MaxLockouts)+" lockouts are kept.")
	}
	return notes
}
