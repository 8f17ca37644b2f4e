package status

import (
	"cmp"
	"slices"
	"strings"

	"sluice.dev/sluice/internal/cli"
)

const (
	// The prompt takes the fortieth line.
	screenWidth, screenHeight = 80, 39
	indent                    = "  "
	// maxRows is what a table has while the screen has room, and maxSentenceLines what a sentence has.
	maxRows, maxSentenceLines = 5, 3
)

// A severity orders the sections. One that is worse comes later in this list.
type severity int

const (
	aside severity = iota
	inForce
	fine
	notEnforcing
	wouldRefuse
	degraded
	refusing
	filling
	notReady
	lockedOut
	shortOfRoom
	down
)

func (s severity) colour() string {
	const bold, green, yellow, red = "\x1b[1m", "\x1b[1;32m", "\x1b[1;33m", "\x1b[1;31m"
	switch {
	case s >= notReady:
		return red
	case s > fine:
		return yellow
	case s == fine:
		return green
	}
	return bold
}

// A section is one subject of the screen.
type section struct {
	severity  severity
	headline  string
	sentences []string
	// rows has the titles first.
	rows [][]string
	// next is the command to run if this is the worst section that has one. Each element stays on one line.
	next []string
}

// screen also sets Next.
func (s *status) screen(coloured bool) (lines []string) {
	sections := slices.DeleteFunc([]section{
		s.sluiceSection(), s.storageSection(), s.lockoutSection(), s.refusalSection(), s.writerSection(), s.freezeSection(), s.grantSection(),
	}, func(x section) bool { return x.headline == "" })
	slices.SortStableFunc(sections, func(a, b section) int { return cmp.Compare(b.severity, a.severity) })
	next := sections[slices.IndexFunc(sections, func(x section) bool { return x.next != nil })].next
	next = slices.Concat(next, s.clusterFlags)
	s.Next = strings.Join(next, " ")

	for room := maxRows; room == maxRows || room > 0 && len(lines) > screenHeight; room-- {
		lines = nil
		for i := range sections {
			lines = append(append(lines, sections[i].lines(room, coloured)...), "")
		}
		lines = append(append(lines, "Next, run:"), commandLines(next)...)
	}
	return lines
}

// lines shows at most so many rows, and so many sentences.
func (x *section) lines(room int, coloured bool) (lines []string) {
	for _, line := range cli.Wrap(x.headline, screenWidth) {
		if coloured {
			line = x.severity.colour() + line + "\x1b[0m"
		}
		lines = append(lines, line)
	}
	var body []string
	for _, sentence := range x.sentences[:min(len(x.sentences), room)] {
		wrapped := cli.Wrap(sentence, screenWidth-len(indent))
		if most := min(maxSentenceLines, room+1); len(wrapped) > most {
			wrapped = append(wrapped[:most-1], cli.Wrap(wrapped[most-1], screenWidth-len(indent+" .."))[0]+" ..")
		}
		body = append(body, wrapped...)
	}
	if shown := min(len(x.rows), 1+room); shown > 1 {
		if body = append(body, cli.Columns(x.rows[:shown], screenWidth-len(indent))...); shown < len(x.rows) {
			body = append(body, "and more")
		}
	}
	for _, line := range body {
		lines = append(lines, indent+line)
	}
	return lines
}

// commandLines breaks a command only where a shell joins it again. So a very long name is whole, and too wide.
func commandLines(words []string) []string {
	lines := []string{indent + words[0]}
	for _, word := range words[1:] {
		if last := &lines[len(lines)-1]; cli.Width(*last+" "+word+` \`) <= screenWidth {
			*last += " " + word
		} else {
			*last += ` \`
			lines = append(lines, indent+indent+word)
		}
	}
	return lines
}
