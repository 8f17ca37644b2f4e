package faults

import (
	"maps"
	"slices"
	"time"
)

// maxServers bounds Page.FailedOpen. Each restart of an API server can add an entry.
const maxServers = 32

// A Page is what the replicas share, and what a process leaves to the next.
type Page struct {
	Faults map[string]Fault `json:"faults,omitempty"`
	// Counts names the counts that are in use, and CountsSince says since when.
	Counts      string    `json:"counts,omitempty"`
	CountsSince time.Time `json:"countsSince,omitzero"`
	// FailedOpen is the last reading above zero of each API server's count of
	// unanswered calls, by the Unix millisecond at which that server started.
	FailedOpen map[int64]int64 `json:"failedOpen,omitempty"`

	now time.Time
}

// Find returns the episode of a cause, if one is still shown.
func (p *Page) Find(reason, cause string) (Fault, bool) {
	f, ok := p.Faults[(&Fault{Reason: reason, Cause: cause}).key()]
	if ok = ok && p.now.Sub(f.Last) < Memory; !ok {
		return Fault{}, false
	}
	f.Lasting = f.Lasting && p.now.Sub(f.Last) < 2*renewal
	return f, true
}

// Add reports a fault. It joins the episode of its cause, if there is one.
func (p *Page) Add(f Fault) {
	f.First, f.Last = p.now, p.now
	if old, ok := p.Find(f.Reason, f.Cause); ok {
		f.First = old.First
	}
	p.Faults[f.key()] = f
}

func (p *Page) clone(now time.Time) *Page {
	c := &Page{Faults: map[string]Fault{}, FailedOpen: map[int64]int64{}, now: now}
	c.merge(p)
	return c
}

// merge takes in whatever is newer on another page.
func (p *Page) merge(other *Page) {
	for key, f := range other.Faults {
		if f.Last.After(p.Faults[key].Last) {
			p.Faults[key] = f
		}
	}
	for server, count := range other.FailedOpen {
		p.FailedOpen[server] = max(p.FailedOpen[server], count)
	}
	if other.CountsSince.After(p.CountsSince) {
		p.Counts, p.CountsSince = other.Counts, other.CountsSince
	}
	servers := slices.Sorted(maps.Keys(p.FailedOpen))
	for _, oldest := range servers[:max(0, len(servers)-maxServers)] {
		delete(p.FailedOpen, oldest)
	}
}
