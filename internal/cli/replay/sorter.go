package replay

import (
	"bufio"
	"cmp"
	"encoding/gob"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
)

// A run is at most so many writes, with so many bytes of names.
const (
	maxRunLength = 32 << 10
	maxRunBytes  = 32 << 20
)

// A sorter puts writes in order of arrival. An API server logs them as they complete,
// and a cloud may export them newest first or in no order at all. So that memory
// does not grow with the logs, the sorter keeps sorted runs in a temporary file.
type sorter struct {
	unsorted []*pendingWrite
	bytes    int
	total    int

	file *os.File
	runs []*run
	end  int64 // of the file
}

// A run is a sorted series of writes.
type run struct {
	head *pendingWrite
	// next returns nil at the end.
	next func() (*pendingWrite, error)
}

// compareWrites sorts by time and then by audit ID, so that the copies of one event end up next to each other.
func compareWrites(a, b *pendingWrite) int {
	if order := a.At.Compare(b.At); order != 0 {
		return order
	}
	return cmp.Or(strings.Compare(a.AuditID, b.AuditID), cmp.Compare(a.Number, b.Number))
}

func (s *sorter) add(a *pendingWrite) error {
	a.Number = s.total
	s.unsorted, s.bytes, s.total = append(s.unsorted, a), s.bytes+a.size(), s.total+1
	if len(s.unsorted) < maxRunLength && s.bytes < maxRunBytes {
		return nil
	}
	if err := s.spill(); err != nil {
		return fmt.Errorf("cannot sort the writes in a temporary file, whose directory TMPDIR sets: %w", err)
	}
	return nil
}

func (s *sorter) spill() (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "sluice-replay-"); err != nil {
			return err
		}
		_ = os.Remove(s.file.Name()) // so that an interrupt leaves nothing behind; on Windows, close removes it
	}
	slices.SortFunc(s.unsorted, compareWrites)
	buffered := bufio.NewWriterSize(s.file, 64<<10)
	encoder := gob.NewEncoder(buffered)
	for _, a := range s.unsorted {
		if err := encoder.Encode(a); err != nil {
			return err
		}
	}
	if err := buffered.Flush(); err != nil {
		return err
	}
	start := s.end
	if s.end, err = s.file.Seek(0, io.SeekCurrent); err != nil {
		return err
	}

	decoder, left := gob.NewDecoder(io.NewSectionReader(s.file, start, s.end-start)), len(s.unsorted)
	s.runs = append(s.runs, &run{next: func() (*pendingWrite, error) {
		if left--; left < 0 {
			return nil, nil
		}
		a := &pendingWrite{}
		return a, decoder.Decode(a)
	}})
	s.unsorted, s.bytes = nil, 0
	return nil
}

// each visits every write, in order.
func (s *sorter) each(visit func(*pendingWrite) error) (err error) {
	slices.SortFunc(s.unsorted, compareWrites)
	inMemory := &run{next: func() (a *pendingWrite, _ error) {
		if len(s.unsorted) > 0 {
			a, s.unsorted = s.unsorted[0], s.unsorted[1:]
		}
		return a, nil
	}}
	var open []*run
	for _, r := range append(s.runs, inMemory) {
		if r.head, err = r.next(); err != nil {
			return err
		} else if r.head != nil {
			open = append(open, r)
		}
	}
	slices.SortFunc(open, compareRuns)
	for len(open) > 0 {
		r := open[0]
		if err := visit(r.head); err != nil {
			return err
		}
		if r.head, err = r.next(); err != nil {
			return err
		} else if r.head == nil {
			open = open[1:]
			continue
		}
		// Runs seldom overlap much, so the run's new place is near the front.
		place, _ := slices.BinarySearchFunc(open[1:], r, compareRuns)
		copy(open, open[1:place+1])
		open[place] = r
	}
	return nil
}

func compareRuns(a, b *run) int { return compareWrites(a.head, b.head) }

func (s *sorter) close() {
	if s.file != nil {
		_ = s.file.Close()
		_ = os.Remove(s.file.Name())
	}
}
