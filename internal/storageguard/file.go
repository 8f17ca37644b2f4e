package storageguard

import (
	"math"
	"slices"
	"time"
)

const (
	// The API server compacts every five minutes, up to the revision of the time before.
	compactionDelay = 10 * time.Minute
	// It counts the objects of each resource about once a minute.
	reportDelay = 3 * time.Minute
	// commitDelay is how long an admitted write may take to show in the size of the file.
	commitDelay = time.Second
	// StaleAfter is how long a reading is of any use.
	StaleAfter = 10 * time.Minute

	fineGrain   = 250 * time.Millisecond
	coarseGrain = 5 * time.Second

	// Each reading is of one member of etcd, picked at random. So many in a row all miss the
	// largest of three in one case out of 3,000.
	keptReadings = 20

	// maxRatio is more than etcd ever needs for each byte of its objects. A file that
	// grows while it holds less is only short of free pages that lie together.
	maxRatio = 4
)

// A Reading is what the API server says of one database.
type Reading struct {
	// At is when the reading began.
	At   time.Time
	Size int64
	// Counts is empty if the API server reports none.
	Counts map[string]Count
}

// A file is what the guard knows of etcd's file.
type file struct {
	contents

	readings []sizeReading // with the oldest first
	readAt   time.Time
	// largest is the latest reading of the largest member.
	largest sizeReading
	// admitted adds up the worst case of every write, and admittedQuiet that of the quiet ones.
	admitted, admittedQuiet series

	// largerAt is when a reading was last larger than those before it.
	largerAt time.Time

	// ratio is how many bytes of the file each byte of the contents takes.
	ratio float64
	// grewAt is when the file was last seen to have no free pages, at the size grewTo.
	// obsoleteThen is what it held besides the objects.
	grewAt               time.Time
	grewTo, obsoleteThen float64
	// Up to doubtUntil, what was deleted counts as still being there.
	doubtUntil time.Time
	// unexplained is the growth beyond all that the guard has admitted.
	unexplained float64
}

type sizeReading struct {
	size float64
	// These are as much of the file's two sums as the size is sure to include.
	admitted, admittedQuiet float64
}

func (f *file) size() float64 { return f.largest.size }

func (f *file) isKnown(now time.Time) bool { return f.size() > 0 && now.Sub(f.readAt) <= StaleAfter }

// mayHaveFreePages reports whether there has been a compaction since the file last grew.
func (f *file) mayHaveFreePages(now time.Time) bool { return now.Sub(f.largerAt) > compactionDelay/2 }

// unverified returns the most that the file can have grown by since it was read.
func (f *file) unverified() float64 { return f.admitted.total - f.largest.admitted }

func (f *file) unverifiedQuiet() float64 { return f.admittedQuiet.total - f.largest.admittedQuiet }

func (f *file) add(w *Write, quiet bool, s *Settings) {
	if quiet {
		f.admittedQuiet.add(w.At, fineGrain, w.worstCase())
	}
	f.admitted.add(w.At, fineGrain, w.worstCase())
	f.contents.add(w, s.replicas())
}

func (f *file) read(reading Reading, s *Settings) {
	before, expected := f.size(), f.unverified()*s.replicas()
	committed := reading.At.Add(-commitDelay)
	f.readAt = reading.At
	f.readings = append(f.readings[max(0, len(f.readings)+1-keptReadings):],
		sizeReading{float64(reading.Size), f.admitted.before(committed), f.admittedQuiet.before(committed)})
	f.largest = sizeReading{}
	for _, r := range slices.Backward(f.readings) {
		if r.size > f.largest.size {
			f.largest = r
		}
	}
	f.report(reading.At, reading.Counts)
	if before > 0 && f.size() > before {
		f.largerAt = reading.At
	}

	switch quota := float64(s.Quota); {
	case len(f.readings) < keptReadings && !f.grewAt.IsZero() && f.size()-float64(reading.Size) > quota/100:
		// The members differ, so what looked like growth may have been the first reading of a larger one.
		f.ratio, f.grewAt = 1, time.Time{}
	case f.size() < before || before == 0:
		f.grewTo = f.size()
	case f.size()-before > expected+quota/100:
		// This may be a larger member that the last readings have missed, so it does not show that the file is full.
		f.grewTo = f.size()
	case f.size() > f.grewTo+quota/1000:
		f.grewAt, f.grewTo, f.obsoleteThen = reading.At, f.size(), 0
		if f.removed(reading.At) > quota/100 {
			f.doubtUntil = reading.At.Add(compactionDelay)
		}
	}
	if len(f.readings) == keptReadings {
		f.unexplained += max(0, f.size()-before-expected)
	}
	f.calibrate(reading.At)
}

// calibrate learns the ratio from a file that has just grown, because etcd uses its free
// pages first. It goes on learning until the reports have caught up with that time.
func (f *file) calibrate(now time.Time) {
	if now.Sub(f.grewAt) <= reportDelay+time.Minute {
		f.obsoleteThen = max(f.obsoleteThen, f.passing(now)+f.removed(now))
		f.ratio = f.size() / max(1, f.live.value()+f.obsoleteThen)
	}
	if f.ratio = min(f.ratio, f.size()/max(1, f.live.reported)); f.hasSizes {
		f.ratio = min(f.ratio, maxRatio)
	}
}

// used estimates how much of the file is in use.
func (f *file) used(now time.Time, cautious bool) float64 {
	if f.live.reported == 0 {
		return f.size()
	}
	return min(f.ratio*f.held(now, cautious), f.size()+f.unverified()/worstGrowth)
}

// held is kept with the deleted objects that may still be there. Nobody can tell when compaction
// frees those. So unless the caller is cautious, they count as freed until the file grows.
func (f *file) held(now time.Time, cautious bool) float64 {
	if cautious || now.Before(f.doubtUntil) {
		return f.kept(now) + f.removed(now)
	}
	return f.kept(now)
}

// kept estimates the bytes of all objects and their old revisions. It is infinite without counts.
func (f *file) kept(now time.Time) float64 {
	if f.live.reported == 0 {
		return math.Inf(1)
	}
	return f.live.value() + f.passing(now)
}
