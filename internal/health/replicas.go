package health

import (
	"crypto/rand"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/go-logr/logr"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"

	"sluice.dev/sluice/internal/timing"
)

// Options say which installation a replica belongs to.
type Options struct {
	// Core has a timeout on each call. Watches has none.
	Core    corev1client.CoreV1Interface
	Watches rest.Interface

	Namespace, Name string
	// Pod is the name of the replica's pod, if it runs in one.
	Pod string

	// Announce is told of a fault that this replica is the first to publish. If an
	// earlier report of it is still shown, previous is that one.
	Announce func(f, previous *Fault)

	Clock     clock.PassiveClock
	Intervals timing.Intervals
	Log       logr.Logger
}

// Replicas holds this replica's record and those of its peers. It is safe for concurrent use.
type Replicas struct {
	Options
	// OnChange is called when the View may have changed. Set it before any report.
	OnChange func()
	// Restarted says whether policies were in force before this replica started. If not,
	// nothing that happened before then was a fault. Set it before any report.
	Restarted bool

	id     string
	wake   chan struct{}
	cutOff atomic.Bool

	mu    sync.Mutex
	own   Record
	peers []Record // those that are running

	// These belong to Join and Run.
	stored    map[string]string // the last records that were seen
	announced []Fault
}

// NewReplicas returns the records of a replica that has yet to Join.
func NewReplicas(o Options) *Replicas {
	id := strings.ToLower(rand.Text()[:10])
	return &Replicas{Options: o, id: id, wake: make(chan struct{}, 1), own: Record{ID: id, Pod: o.Pod, Started: o.Clock.Now()}}
}

// ID identifies this process.
func (r *Replicas) ID() string { return r.id }

// CutOff reports whether this replica has failed to reach the API server at its last heartbeat.
func (r *Replicas) CutOff() bool { return r.cutOff.Load() }

// View returns the records as they are now.
func (r *Replicas) View() *View {
	r.mu.Lock()
	defer r.mu.Unlock()
	return NewView(&r.Options, r.Clock.Now(), append([]Record{r.own}, r.peers...))
}

func (r *Replicas) ownRecord() Record {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.own
}

// Update changes this replica's record. The change must replace, and never modify,
// what the record's pointers, slices and maps refer to.
func (r *Replicas) Update(change func(*Record)) {
	r.mu.Lock()
	before := r.own
	change(&r.own)
	changed := !reflect.DeepEqual(&before, &r.own)
	r.mu.Unlock()
	if changed {
		r.OnChange()
		r.nudge()
	}
}

func (r *Replicas) nudge() {
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

// Report adds a fault that is already over. Its time is now, unless it has one.
func (r *Replicas) Report(f Fault) {
	if f.At.IsZero() {
		f.At = r.Clock.Now()
	}
	r.Update(func(own *Record) { own.Faults = withFault(slices.Clone(own.Faults), f) })
}

// ReportAtStart adds a fault that a restart has caused. A first installation has none.
func (r *Replicas) ReportAtStart(f Fault) {
	if r.Restarted {
		f.At = r.ownRecord().Started
		r.Report(f)
	}
}

// Set says whether a fault is going on.
func (r *Replicas) Set(f Fault, ongoing bool) {
	r.Update(func(own *Record) {
		i := slices.IndexFunc(own.Faults, func(old Fault) bool { return old.sameEpisode(&f) })
		was := i >= 0 && own.Faults[i].Ongoing
		f.At, f.Ongoing = r.Clock.Now(), ongoing
		switch own.Faults = slices.Clone(own.Faults); {
		case ongoing && was:
			f.At = own.Faults[i].At
			own.Faults[i] = f
		case ongoing:
			own.Faults = withFault(own.Faults, f)
		case was && f.Cause.retained():
			own.Faults[i].At, own.Faults[i].Ongoing = f.At, false
		case was:
			own.Faults = slices.Delete(own.Faults, i, i+1)
		}
	})
}

// UseCounts names the counts that this replica uses, and reports whether other counts
// were in use before.
func (r *Replicas) UseCounts(epoch string) (replaced bool) {
	latest := r.View().inherited.Epoch
	replaced = latest.Value != "" && latest.Value != epoch
	latest.Set(epoch, r.Clock.Now())
	r.Update(func(own *Record) { own.Epoch = latest })
	return replaced
}
