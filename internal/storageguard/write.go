package storageguard

import "time"

// A Write is what one request does to etcd.
type Write struct {
	At time.Time
	// Writer is who writes. Namespace is where to, and Home is the namespace of a
	// service account. Any of them may be empty.
	Writer, Namespace, Home string
	// Resource is spelled as in deployments.apps.
	Resource string
	Name     string
	Class    Class

	// Stored is the size of the revision that the write stores. Replaced is the size of the
	// one that it replaces or deletes.
	Stored, Replaced int
	// Guessed is set if the request does not show the object, which may be of any size.
	// Scales is set too if it is a write to scale, which can be repeated without end.
	Guessed, Scales bool
	// Objects is 1 for a create, and -1 for the deletion of an object.
	Objects int
}

// A Class says how soon a write is refused.
type Class int

// The classes.
const (
	Ordinary Class = iota
	// Plugin is a write of a network or storage plugin, which is the last to run out of room.
	Plugin
	// Renewal is that of a Lease of ordinary size. It passes unless it is part of a flood of them.
	Renewal
	// CleanUp frees room, at once or soon. It waits only if it must store an object that there is no room for.
	CleanUp
	// Excluded always passes.
	Excluded
)

const (
	// revisionBytes is about what etcd stores beside each revision: its key and its place in a page.
	revisionBytes = 256
	// largestObject is what etcd accepts by default.
	largestObject = 1536 << 10
	// worstGrowth is the most that the file grows by for each byte of JSON. It is about 1.8
	// for objects of just over half a page, and nearer to 1 for all others.
	worstGrowth = 2
)

func withOverhead(size int) float64 {
	if size == 0 {
		return 0
	}
	return float64(size + revisionBytes)
}

func (w *Write) stored() float64 { return withOverhead(w.Stored) }

// passing is the part of the write that only takes the place of an older revision.
func (w *Write) passing() float64 { return withOverhead(min(w.Stored, w.Replaced)) }

// lasting is what the write adds to the objects. It is negative if it takes away.
func (w *Write) lasting() float64 { return withOverhead(w.Stored) - withOverhead(w.Replaced) }

// worstCase is the most that the write can add to the file.
func (w *Write) worstCase() float64 {
	if w.Guessed {
		return worstGrowth * largestObject
	}
	return worstGrowth * w.stored()
}

// Events is the resource that can have a database of its own, and that has no bound on its objects.
const Events = "events"
