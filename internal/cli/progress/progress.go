// Package progress shows how far long work has come, on a terminal and nowhere else.
package progress

import (
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// A Bar is a progress bar. It never fails, even if the work turns out larger than its total.
type Bar struct {
	bar *progressbar.ProgressBar // nil if there is no terminal
}

// Bytes returns a bar for reading so many bytes. Give zero if the size is not known.
func Bytes(w io.Writer, what string, size int64) *Bar { return newBar(w, what, size, true) }

// Count returns a bar for so many steps. Give zero if their number is not known.
func Count(w io.Writer, what string, steps int) *Bar { return newBar(w, what, int64(steps), false) }

func newBar(w io.Writer, what string, total int64, inBytes bool) *Bar {
	if file, ok := w.(*os.File); !ok || !IsTerminal(file) {
		return &Bar{}
	}
	if total == 0 {
		total = -1
	}
	return &Bar{progressbar.NewOptions64(total, progressbar.OptionSetWriter(w), progressbar.OptionSetDescription(what), progressbar.OptionShowBytes(inBytes),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish(), progressbar.OptionSetSpinnerChangeInterval(0))}
}

// Add advances the bar.
func (b *Bar) Add(n int) {
	if b.bar != nil {
		_ = b.bar.Add(n)
	}
}

// Write advances the bar by the bytes that were read.
func (b *Bar) Write(read []byte) (int, error) {
	b.Add(len(read))
	return len(read), nil
}

// Finish clears the bar from the terminal.
func (b *Bar) Finish() {
	if b.bar != nil {
		_ = b.bar.Finish()
	}
}

// IsTerminal reports whether a person is likely to be at the other end of a file.
func IsTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }
