package apiservers

import (
	"cmp"
	"time"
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
