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
	newest []*arrival
	bytes  int
	total  int

	file *os.File
	runs []*run
	end  int64 // of the file
}

// A run is a sorted series of writes.
type run struct {
	head *arrival
	// next returns nil at the end.
	next func() (*arrival, error)
}

// compareArrivals makes the copies of one event neighbours.
func compareArrivals(a, b *arrival) int {
	if order := a.At.Compare(b.At); order != 0 {
		return order
	}
	return cmp.Or(strings.Compare(a.AuditID, b.AuditID), cmp.Compare(a.Number, b.Number))
}

func (s *sorter) add(a *arrival) error {
	a.Number = s.total
	s.newest, s.bytes, s.total = append(s.newest, a), s.bytes+a.size(), s.total+1
	if len(s.newest) < maxRunLength && s.bytes < maxRunBytes {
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
	slices.SortFunc(s.newest, compareArrivals)
	buffered := bufio.NewWriterSize(s.file, 64<<10)
	encoder := gob.NewEncoder(buffered)
	for _, a := range s.newest {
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

	decoder, left := gob.NewDecoder(io.NewSectionReader(s.file, start, s.end-start)), len(s.newest)
	s.runs = append(s.runs, &run{next: func() (*arrival, error) {
		if left--; left < 0 {
			return nil, nil
		}
		a := &arrival{}
		return a, decoder.Decode(a)
	}})
	s.newest, s.bytes = nil, 0
	return nil
}

// each visits every write, in order.
func (s *sorter) each(visit func(*arrival) error) (err error) {
	slices.SortFunc(s.newest, compareArrivals)
	inMemory := &run{next: func() (a *arrival, _ error) {
		if len(s.newest) > 0 {
			a, s.newest = s.newest[0], s.newest[1:]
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

func compareRuns(a, b *run) int { return compareArrivals(a.head, b.head) }

func (s *sorter) close() {
	if s.file != nil {
		_ = s.file.Close()
		_ = os.Remove(s.file.Name())
	}
}
