package storageguard

import "time"

// usualObject is the size of an object that the guard knows nothing about.
const usualObject = 2 << 10

// A Count is what the API server reports of one resource.
type Count struct {
	// Objects is negative if it is not known.
	Objects int64
	// Bytes is the size of all objects, if it is above zero. Kubernetes reports it from 1.34.
	Bytes int64
}

// contents is an estimate of what the database holds, by the sizes of its objects.
type contents struct {
	resources map[string]*resource
	live      lagging
	// hasSizes is set if the last report had the size of a resource.
	hasSizes bool

	rewritten series
	// deleted is what the guard saw go, and dropped is what the reports no longer have.
	// They overlap, and neither is complete. shortLived went before any report had it.
	deleted, dropped, shortLived series
}

type resource struct {
	objects lagging
	bytes   float64

	// These stand in for a size that is not reported. They are what the guard has seen
	// added, less what it has seen go, and what the count does not have yet.
	newObjects, newBytes float64
}

func (c *contents) resource(name string) *resource {
	if c.resources[name] == nil {
		c.resources[name] = &resource{}
	}
	return c.resources[name]
}

// add assumes that every replica sees as much pass as this one does. No report has those bytes.
func (c *contents) add(w *Write, replicas float64) {
	gone := max(0, -w.lasting())
	unreported := min(gone, c.live.unreported)
	c.shortLived.add(w.At, coarseGrain, replicas*unreported)
	c.deleted.add(w.At, coarseGrain, replicas*(gone-unreported))
	c.live.add(w.At, w.lasting())
	c.rewritten.add(w.At, coarseGrain, replicas*w.passing())
	r := c.resource(w.Resource)
	r.objects.add(w.At, float64(w.Objects))
	r.newObjects, r.newBytes = r.newObjects+float64(w.Objects), r.newBytes+w.lasting()
}

// report takes in the counts of a reading. One that has any leaves out only the resources that are gone.
func (c *contents) report(at time.Time, counts map[string]Count) {
	if len(counts) == 0 {
		return
	}
	var total float64
	c.hasSizes = false
	for name, count := range counts {
		c.resource(name)
		c.hasSizes = c.hasSizes || count.Bytes > 0
	}
	for name, r := range c.resources {
		if count := counts[name]; count.Objects >= 0 {
			r.report(at, count)
		}
		total += r.bytes
	}
	c.dropped.add(at, coarseGrain, max(0, c.live.reported-total))
	c.live.report(at, total)
}

func (r *resource) report(at time.Time, count Count) {
	objects := float64(count.Objects)
	if count.Bytes > 0 || objects == 0 && r.objects.reported > 0 {
		r.bytes, r.newObjects, r.newBytes = float64(max(0, count.Bytes))+objects*revisionBytes, 0, 0
	} else {
		r.guessBytes(objects - r.objects.reported)
	}
	r.objects.report(at, objects)
}

// guessBytes follows a change of the count. As far as the guard has seen that happen, it
// knows the sizes. It takes any other objects that have gone to be of the mean size.
func (r *resource) guessBytes(change float64) {
	counted := 1.0 // the part of what the guard has seen that the count has now
	if r.newObjects != 0 {
		counted = min(1, max(0, change/r.newObjects))
	}
	seen := counted * r.newObjects
	r.bytes = max(0, r.bytes+counted*r.newBytes)
	r.newObjects, r.newBytes = r.newObjects-seen, (1-counted)*r.newBytes
	if unseen := change - seen; unseen >= 0 {
		r.bytes += unseen * usualObject
	} else {
		r.bytes *= max(0, 1+unseen/max(1, r.objects.reported+seen))
	}
}

// passing returns the revisions that were replaced, and that compaction may not have freed yet.
func (c *contents) passing(now time.Time) float64 {
	return c.rewritten.since(now.Add(-compactionDelay))
}

// removed is passing for the objects that were deleted.
func (c *contents) removed(now time.Time) float64 {
	from := now.Add(-compactionDelay)
	return c.shortLived.since(from) + max(c.deleted.since(from), c.dropped.since(from))
}
