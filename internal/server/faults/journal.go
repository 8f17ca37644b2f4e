package faults

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sluice.dev/sluice/api/v1alpha1"
)

const (
	pageKey      = "journal.json"
	syncInterval = 5 * time.Second
)

// A Journal shares faults through a ConfigMap, so that all replicas give one
// status, and a restart hides nothing. Where it cannot, it keeps them in memory.
// It is safe for concurrent use.
type Journal struct {
	*Lacks

	client client.Client
	object client.ObjectKey
	clock  clock.PassiveClock
	log    logr.Logger

	updating sync.Mutex
	page     atomic.Pointer[Page] // replaced, never changed
	shared   atomic.Bool
	episodes map[string]*atomic.Int64 // by reason
}

// NewJournal returns a journal that is kept in a ConfigMap. It never creates that
// object, so nothing is left behind after an uninstall.
func NewJournal(c client.Client, object client.ObjectKey, lacks *Lacks, clock clock.PassiveClock, log logr.Logger) *Journal {
	j := &Journal{Lacks: lacks, client: c, object: object, clock: clock, log: log, episodes: map[string]*atomic.Int64{}}
	j.page.Store(&Page{})
	for _, reason := range Reasons() {
		j.episodes[reason] = &atomic.Int64{}
	}
	return j
}

// Start follows what other replicas report, until ctx ends.
func (j *Journal) Start(ctx context.Context) error {
	wait.UntilWithContext(ctx, func(ctx context.Context) { j.Update(ctx, func(*Page) {}) }, syncInterval)
	return nil
}

// Current returns the faults that go on, or that ended less than Memory ago.
func (j *Journal) Current() (faults []Fault) {
	page := j.view()
	for _, f := range page.Faults {
		if f, ok := page.Find(f.Reason, f.Cause); ok {
			faults = append(faults, f)
		}
	}
	Sort(faults)
	return faults
}

// Shared reports whether every replica can see what Current returns.
func (j *Journal) Shared() bool { return j.shared.Load() }

// Episodes returns how many faults of a reason this replica was the first to report.
func (j *Journal) Episodes(reason string) int64 { return j.episodes[reason].Load() }

// Report adds a fault. For one that goes on, use a Lasting.
func (j *Journal) Report(ctx context.Context, f Fault) {
	page := j.view()
	if old, _ := page.Find(f.Reason, f.Cause); !f.Lasting || !old.Lasting || page.now.Sub(old.Last) >= renewal {
		j.Update(ctx, func(p *Page) { p.Add(f) })
	}
}

// UseCounts names the counts that this replica uses. If others were in use before,
// it reports them as lost, unless the message is empty.
func (j *Journal) UseCounts(ctx context.Context, name, message string) {
	j.Update(ctx, func(p *Page) {
		if p.Counts == name {
			return
		}
		if p.Counts != "" && message != "" {
			p.Add(Fault{Reason: v1alpha1.ReasonCountsLost, Cause: "replaced", Message: message})
		}
		p.Counts, p.CountsSince = name, p.now
	})
}

// end says that a lasting fault is over. A replica that still has it reports it again.
func (j *Journal) end(ctx context.Context, reason, cause string) {
	j.Update(ctx, func(p *Page) {
		if f, _ := p.Find(reason, cause); f.Lasting {
			f.Lasting = false
			p.Add(f)
		}
	})
}

// Update changes the latest page. If another replica writes first, it calls change again.
func (j *Journal) Update(ctx context.Context, change func(*Page)) {
	j.updating.Lock()
	defer j.updating.Unlock()

	var before, after *Page
	err := retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		var object corev1.ConfigMap
		err := j.client.Get(ctx, j.object, &object)
		var stored Page
		_ = json.Unmarshal([]byte(object.Data[pageKey]), &stored) // a damaged page is written anew
		before = stored.clone(j.clock.Now().Round(0))             // other replicas have only the wall clock
		before.merge(j.page.Load())
		after = before.clone(before.now)
		change(after)

		if text := encode(after); err == nil && text != encode(&stored) {
			object.Data = map[string]string{pageKey: text}
			err = j.client.Update(ctx, &object)
		}
		return err
	})
	j.page.Store(after)
	j.shared.Store(err == nil)
	switch {
	case err == nil:
		j.Have(FeatureJournal)
	case apierrors.IsForbidden(err) || apierrors.IsNotFound(err):
		j.Lack(FeatureJournal, fmt.Sprintf(
			"Sluice cannot use its journal, ConfigMap %s, so a restart hides recent faults. %s", j.object, Remedy))
	}

	for _, f := range after.Faults {
		if _, known := before.Find(f.Reason, f.Cause); !known && f.Last.Equal(after.now) {
			j.announce(ctx, &f)
		}
	}
}

func (j *Journal) view() *Page {
	page := *j.page.Load()
	page.now = j.clock.Now()
	return &page
}

func encode(p *Page) string {
	text, _ := json.Marshal(p) // a Page always encodes
	return string(text)
}
