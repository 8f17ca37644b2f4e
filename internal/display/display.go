// Package display words values for people: in messages, logs and terminals.
package display

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// MaxName is the length in bytes past which a name is cut short.
const MaxName = 253

// Name returns text that a client chose, fit to show inside a line: cut short,
// and quoted if it holds anything that could pass for more than a name.
func Name(text string) string {
	text = Shorten(text)
	if !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return r == '"' || !strconv.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}

// ShellWord returns text as one word of a shell's command line. What a terminal would act
// on is written as escapes, which bash and zsh read.
func ShellWord(text string) string {
	isSpecial := func(r rune) bool {
		return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune(":@._-/", r)
	}
	switch {
	case text != "" && !strings.ContainsFunc(text, isSpecial):
		return text
	case utf8.ValidString(text) && Lines(text) == text && !strings.ContainsAny(text, "\n\t"):
		return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
	}
	word := []byte("$'")
	for _, b := range []byte(text) {
		if isSpecial(rune(b)) {
			word = fmt.Appendf(word, `\x%02x`, b)
		} else {
			word = append(word, b)
		}
	}
	return string(word) + "'"
}

// Lines returns a message with all that a terminal would act on, but for line
// breaks and tabs, made visible.
func Lines(message string) string {
	return strings.Map(func(r rune) rune {
		if r == '\n' || r == '\t' || strconv.IsPrint(r) {
			return r
		}
		return utf8.RuneError
	}, message)
}

// Shorten cuts text to MaxName bytes, and marks the cut.
func Shorten(text string) string {
	const mark = "..."
	if len(text) <= MaxName {
		return text
	}
	return strings.ToValidUTF8(text[:MaxName-len(mark)], "") + mark
}

// Duration spells d as a policy would: 1h30m, not 1h30m0s.
func Duration(d time.Duration) string {
	text := d.String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// Count words a number, such as 12,345.
func Count(n int64) string { return message.NewPrinter(language.English).Sprint(n) }

// CountOf words a number of things, such as "1 write" or "2 writes".
func CountOf(n int64, one, several string) string {
	if n == 1 {
		return "1 " + one
	}
	return Count(n) + " " + several
}

// Size is Bytes for any size: it also words none, a loss, and GiB.
func Size(size int64) string {
	switch {
	case size < 0:
		return "-" + Size(-size)
	case size == 0:
		return "0"
	case size >= 10<<30:
		return Count((size+1<<29)>>30) + " GiB"
	}
	return Bytes(size)
}

// Bytes words a size, such as 900 KiB, 1.5 MiB or 2048 MiB.
func Bytes(size int64) string {
	switch {
	case size < 1<<20:
		return strconv.FormatInt((size+1023)>>10, 10) + " KiB"
	case size < 10<<20:
		return strconv.FormatFloat(float64(size)/(1<<20), 'f', 1, 64) + " MiB"
	}
	return strconv.FormatInt((size+1<<19)>>20, 10) + " MiB"
}
