package cli

import (
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/term"
	"golang.org/x/text/width"

	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/policy"
)

// TerminalWidth returns zero if the output is not a terminal.
func TerminalWidth(out io.Writer) int {
	file, ok := out.(*os.File)
	if !ok {
		return 0
	}
	columns, _, _ := term.GetSize(int(file.Fd())) // it is zero beside an error
	return columns
}

// WriterName returns a writer's name for a narrow column. A service account is NAMESPACE:NAME, as in --serviceaccount.
// A workload controller is only NAME, because their names would be alike once the middle is cut out.
func WriterName(user string) string {
	if namespace, name, ok := policy.ServiceAccount(user); policy.IsWorkloadController(user) && ok {
		return name
	} else if ok {
		return display.Name(namespace + ":" + name)
	}
	return display.Name(user)
}

// Columns lines up rows within a width, with a dash for each empty cell. It cuts the middle out of the widest
// cells for that. Text that a client chose must have been through display.Name.
func Columns(rows [][]string, within int) (lines []string) {
	const gap, narrowest = "  ", 8
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], 1, Width(cell))
		}
	}
	excess := len(gap)*(len(widths)-1) - within
	for _, w := range widths {
		excess += w
	}
	for ; excess > 0 && slices.Max(widths) > narrowest; excess-- {
		widths[slices.Index(widths, slices.Max(widths))]--
	}
	for _, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			if cell = Cut(cell, widths[i]); cell == "" {
				cell = "-"
			}
			line.WriteString(cell + strings.Repeat(" ", widths[i]-Width(cell)) + gap)
		}
		lines = append(lines, strings.TrimRight(line.String(), " "))
	}
	return lines
}

// Width returns how many columns of a terminal some text takes.
func Width(text string) (columns int) {
	for _, r := range text {
		if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
			columns++
		}
		columns++
	}
	return columns
}

// Cut leaves out the middle of a text that is too wide, because names often differ only at their ends.
func Cut(text string, within int) string {
	if Width(text) <= within {
		return text
	}
	for runes, keep := []rune(text), within-2; ; keep-- {
		keep = min(keep, len(runes))
		if cut := string(runes[:(keep+1)/2]) + ".." + string(runes[len(runes)-keep/2:]); Width(cut) <= within || keep == 0 {
			return cut
		}
	}
}

// Wrap breaks sentences into lines within a width, and cuts a word that is wider.
func Wrap(text string, within int) (lines []string) {
	for word := range strings.FieldsSeq(display.Lines(text)) {
		word = Cut(word, within)
		if n := len(lines); n > 0 && Width(lines[n-1])+1+Width(word) <= within {
			lines[n-1] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}
