package apiservers

import (
	"cmp"
	"time"

	"sluice.dev/sluice/internal/storageguard"
)

// A storageReading is the last size of etcd's database that was read.
type storageReading struct {
	bytes   int64
	at      time.Time
	problem Problem // with the readings since then
}

func (s *storageReading) after(m *Metrics) *storageReading {
	next := &storageReading{at: m.At}
	for _, r := range m.Readings {
		next.bytes = max(next.bytes, r.StorageBytes)
	}
	if next.bytes == 0 {
		return &storageReading{bytes: s.bytes, at: s.at, problem: cmp.Or(m.Problem, Filtered)}
	}
	return next
}

// WantStorageSize says whether anything needs StorageSize.
func (o *Observer) WantStorageSize(wanted bool) { o.storageWanted.Store(wanted) }

// StorageSize returns the size of the largest etcd database, or zero if that is not
// wanted or not known. Two readings may fail in a row before the size counts as
// unknown, and the problem then says why.
func (o *Observer) StorageSize() (bytes int64, problem Problem) {
	switch s := o.storage.Load(); {
	case !o.storageWanted.Load():
		return 0, ""
	case o.clock.Since(s.at) >= 3*o.intervals.Storage:
		return 0, s.problem
	default:
		return s.bytes, ""
	}
}

// Storage returns the highest of each figure among the API servers, and the size of a second database.
func (m *Metrics) Storage() (main storageguard.Reading, secondSize int64) {
	main = storageguard.Reading{At: m.At, Counts: map[string]storageguard.Count{}}
	for _, r := range m.Readings {
		main.Size, secondSize = max(main.Size, r.MainBytes), max(secondSize, r.SecondBytes)
		for name, count := range r.Counts {
			if known, ok := main.Counts[name]; !ok || count.Objects > known.Objects {
				main.Counts[name] = count
			}
		}
	}
	return main, secondSize
}
