package losses

import (
	"strings"
	"sync"
	"time"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/policy"
)

const (
	// countLag is how old a count can be when it is read. The API server counts each
	// resource once a minute, plus a jitter of up to 72 s.
	countLag = 135 * time.Second
	// countLife is the age at which a reading says too little to go by.
	countLife = 10 * time.Minute
	// maxRemembered bounds the deletes that Counts can tell from their repeats.
	maxRemembered = 4096
)

// Counts has the number of objects of each resource. That is the API servers' own count, with
// the creates and deletes since, so a CRD that has just been emptied is known to be empty.
// The zero value knows of no resource. It is safe for concurrent use.
type Counts struct {
	mu         sync.Mutex
	readAt     time.Time
	byResource map[string]*objectCount
	deleted    map[string]bool // by UID, because one delete can be reviewed many times
}

type objectCount struct {
	published int
	// changes has an entry for each reading that was followed by some, oldest first.
	changes []change
}

// A change is the creates less the deletes between two readings.
type change struct {
	objects int
	last    time.Time
}

// Read takes a reading of the API servers' metrics. A negative count is one that is not known.
func (c *Counts) Read(at time.Time, published map[string]int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(published) == 0 || !at.After(c.readAt) {
		return
	}
	before := c.byResource
	c.readAt, c.byResource = at, make(map[string]*objectCount, len(published))
	for resource, objects := range published {
		if objects >= 0 {
			c.byResource[resource] = &objectCount{published: int(objects), changes: before[resource].changesAfter(int(objects), at)}
		}
	}
}

// changesAfter returns the changes that a new count may not include yet. If it has moved
// in a way that they do not explain, the count is all that there is to go by.
func (c *objectCount) changesAfter(published int, at time.Time) (rest []change) {
	if c == nil {
		return nil
	}
	moved := published - c.published
	for _, one := range c.changes {
		counted := min(max(moved, min(0, one.objects)), max(0, one.objects))
		if moved, one.objects = moved-counted, one.objects-counted; at.Sub(one.last) <= countLag {
			rest = append(rest, one)
		}
	}
	if moved != 0 {
		return nil
	}
	return rest
}

// Observe takes a write that Sluice has admitted.
func (c *Counts) Observe(w *policy.Write) {
	isDelete := w.Operation == v1alpha1.OperationDelete && w.OldObject != nil && !w.OldObject.Terminating
	// The group of a CRD has a dot.
	if w.DryRun || w.Resource.Subresource != "" || !isDelete && w.Operation != v1alpha1.OperationCreate || !strings.Contains(w.Resource.Group, ".") {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	count, objects := c.byResource[w.Resource.Qualified()], 1
	if count == nil || isDelete && c.deleted[w.OldObject.UID] {
		return
	}
	if isDelete {
		if c.deleted == nil || len(c.deleted) >= maxRemembered {
			c.deleted = map[string]bool{}
		}
		c.deleted[w.OldObject.UID], objects = true, -1
	}
	if n := len(count.changes); n == 0 || count.changes[n-1].last.Before(c.readAt) {
		count.changes = append(count.changes, change{})
	}
	latest := &count.changes[len(count.changes)-1]
	latest.objects, latest.last = latest.objects+objects, w.At
}

// Objects returns the count of a resource, and false if there is no recent one.
func (c *Counts) Objects(resource string, now time.Time) (int, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	count := c.byResource[resource]
	if count == nil || now.Sub(c.readAt) > countLife {
		return 0, false
	}
	objects := count.published
	for _, change := range count.changes {
		objects += change.objects
	}
	return max(0, objects), true
}
