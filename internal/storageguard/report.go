package storageguard

import (
	"cmp"
	"slices"
	"time"

	"sluice.dev/sluice/api/v1alpha1"
)

const (
	// So that it does not flap, a state lasts for stateHold after the last reason for it,
	// and until the use is stateMargin of the quota below where it began.
	stateHold   = 5 * time.Minute
	stateMargin = 0.02

	// The trend is of the last hour, and says when etcd would be full once it spans two samples.
	trendSpan, trendGrain = time.Hour, time.Minute
)

// A Report is what a rule knows of its database.
type Report struct {
	State v1alpha1.StorageState
	// ReadAt is zero before the first reading. Known is false then, and also once it is stale.
	ReadAt time.Time
	Known  bool

	Size, Used, Quota int64
	// Ratio is how many bytes of the file each byte of its objects takes.
	Ratio float64
	// Growth is that of Used within the last hour. FullAt is when that would reach the quota, or
	// the growth of the objects in the last ten minutes, if that is sooner. It is zero for never.
	Growth int64
	FullAt time.Time
	// Resources has the largest first.
	Resources []ResourceReport

	QuotaIsWrong bool
	// HasCounts is false if the API server reports no objects. Used is then the whole file.
	HasCounts bool
	// Unexplained is by how much the file has grown within the last hour, beyond what the
	// guard has admitted. It is zero while that is under a hundredth of the quota.
	Unexplained int64
}

// A ResourceReport is one resource's part of a Report.
type ResourceReport struct {
	Name                   string
	Objects, Bytes, Growth int64
}

// A trend has samples of a file, with the oldest first.
type trend []sample

type sample struct {
	at                            time.Time
	size, held, live, unexplained float64
	bytes                         map[string]float64 // by resource
}

// used goes by the ratio that the file has now, so that learning a better one does not look like growth.
func (s *sample) used(f *file) float64 { return min(s.size, f.ratio*s.held) }

func (t *trend) add(now time.Time, f *file) {
	*t = slices.DeleteFunc(*t, func(s sample) bool { return now.Sub(s.at) > trendSpan })
	if n := len(*t); n == 0 || now.Sub((*t)[n-1].at) >= trendGrain {
		s := sample{at: now, size: f.size(), held: f.held(now, false), live: f.live.value(), unexplained: f.unexplained, bytes: map[string]float64{}}
		for name, r := range f.resources {
			s.bytes[name] = r.bytes
		}
		*t = append(*t, s)
	}
}

// pace returns by how many bytes in a second the file is filling, or zero. Old revisions pile up for a
// compactionDelay and then level off, so only the objects count over a shorter time.
func (t trend) pace(f *file) (pace float64) {
	last := t[len(t)-1]
	if span := last.at.Sub(t[0].at); span >= compactionDelay {
		pace = (last.used(f) - t[0].used(f)) / span.Seconds()
	}
	recent := t[slices.IndexFunc(t, func(s sample) bool { return last.at.Sub(s.at) <= compactionDelay })]
	if span := last.at.Sub(recent.at); span > 0 {
		pace = max(pace, f.ratio*(last.live-recent.live)/span.Seconds())
	}
	return max(0, pace)
}

// IsShortOfRoom reports whether so much in use would by itself keep a guard rationing. It also rations
// for old revisions and for MaxObjects, and for a few minutes after any of these.
func IsShortOfRoom(used, quota int64) bool {
	return float64(used) >= (rationAt-stateMargin)*float64(quota)
}

func (r *Rule) noteState(now time.Time) {
	used := min(r.file.size(), r.file.used(now, false)) / float64(r.Quota)
	if r.quotaIsWrong() {
		used = 0
	}
	state := r.State(now)
	if used >= fullAt || state == v1alpha1.StorageFull && used >= fullAt-stateMargin {
		r.fullAt = now
	}
	if used >= rationAt || state != v1alpha1.StorageOpen && used >= rationAt-stateMargin {
		r.rationingAt = now
	}
	for name, resource := range r.file.resources {
		if r.MaxObjects > 0 && name != Events && resource.objects.value() >= float64(r.MaxObjects) {
			r.rationingAt = now
		}
	}
}

// State returns the worst state of the last few minutes.
func (r *Rule) State(now time.Time) v1alpha1.StorageState {
	// Between two readings nothing is known to have improved.
	if r.file.isKnown(now) {
		now = r.file.readAt
	}
	switch {
	case now.Sub(r.fullAt) < stateHold:
		return v1alpha1.StorageFull
	case now.Sub(r.rationingAt) < stateHold:
		return v1alpha1.StorageRationing
	}
	return v1alpha1.StorageOpen
}

// Report describes the database.
func (r *Rule) Report(now time.Time) Report {
	f := &r.file
	report := Report{
		State: r.State(now), ReadAt: f.readAt, Known: f.isKnown(now), QuotaIsWrong: r.quotaIsWrong(),
		Size: int64(f.size()), Used: int64(min(f.size(), f.used(f.readAt, false))), Quota: r.Quota, Ratio: f.ratio, HasCounts: f.live.reported > 0,
	}
	if len(r.trend) == 0 {
		return report
	}
	first := r.trend[0]
	report.Growth = report.Used - int64(first.used(f))
	const year = 365 * day
	if left := float64(max(0, r.Quota-report.Used)) / r.trend.pace(f); left < year.Seconds() && !report.QuotaIsWrong {
		report.FullAt = f.readAt.Add(time.Duration(left * float64(time.Second)))
	}
	if unexplained := int64(f.unexplained - first.unexplained); unexplained > r.Quota/100 {
		report.Unexplained = unexplained
	}
	for name, resource := range f.resources {
		if resource.bytes > 0 {
			report.Resources = append(report.Resources,
				ResourceReport{name, int64(resource.objects.reported), int64(resource.bytes), int64(resource.bytes - first.bytes[name])})
		}
	}
	slices.SortFunc(report.Resources, func(a, b ResourceReport) int {
		return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Name, b.Name))
	})
	return report
}

// Resume has a new rule start from what an earlier one had learnt. It would otherwise have
// to let the file grow again, to learn that there are no free pages.
func (r *Rule) Resume(earlier *Report) {
	f := &r.file
	f.ratio = cmp.Or(earlier.Ratio, 1)
	for _, known := range earlier.Resources {
		resource := f.resource(known.Name)
		resource.objects.reported, resource.bytes = float64(known.Objects), float64(known.Bytes)
		f.live.reported += resource.bytes
	}
	// The API server may still have to count the rest.
	f.live.add(earlier.ReadAt, max(0, float64(earlier.Used)/f.ratio-f.live.reported))
}
