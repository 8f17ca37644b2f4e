package storageguard

import (
	"hash/maphash"
	"maps"
	"math"
	"slices"
	"time"
)

const (
	day = 24 * time.Hour
	// maxParties has room for 100,000 writers and their namespaces, in about 20 MiB.
	maxParties = 200_000
)

// A use is what one writer, or one namespace, has done with one resource. Its figures
// fade, so that each is about the sum of the last day or of the last compactionDelay.
type use struct {
	// Of the last day: the bytes and the objects that were added and not deleted again,
	// the same of the writes that were refused, and the bytes that were rewritten.
	added, objects, refused, refusedObjects, rewrittenInDay float32
	// Of the last compactionDelay.
	rewritten, deleted float32

	// These are in Unix seconds. A time.Time would double the size of the table.
	at, refusedAt uint32
}

func (u use) fadedTo(now time.Time) use {
	at := uint32(now.Unix())
	if at > u.at {
		age := float64(at - u.at)
		slow, fast := float32(math.Exp(-age/day.Seconds())), float32(math.Exp(-age/compactionDelay.Seconds()))
		u.added, u.objects, u.refused, u.refusedObjects = u.added*slow, u.objects*slow, u.refused*slow, u.refusedObjects*slow
		u.rewrittenInDay, u.rewritten, u.deleted, u.at = u.rewrittenInDay*slow, u.rewritten*fast, u.deleted*fast, at
	}
	return u
}

// weight is how much of the room the party has taken. A steady rate of rewrites needs no new
// room, so only a rise counts. What was refused counts too: a flood that is stopped would
// otherwise look quiet after some days, and get a new share.
func (u *use) weight() float64 {
	steady := u.rewrittenInDay * float32(compactionDelay.Seconds()/day.Seconds())
	return float64(u.added + u.refused + u.deleted + max(0, u.rewritten-steady))
}

func (u *use) add(w *Write) {
	deleted := min(u.added, float32(max(0, -w.lasting())))
	u.added, u.deleted = max(0, u.added+float32(w.lasting())), u.deleted+deleted
	u.objects = max(0, u.objects+float32(w.Objects))
	u.rewritten, u.rewrittenInDay = u.rewritten+float32(w.passing()), u.rewrittenInDay+float32(w.passing())
}

// usage has the use of every party. It keeps only a hash of each name.
type usage struct {
	seed maphash.Seed
	uses map[uint64]use
}

// parties are those who answer for one write: its writer, the namespace that it goes to,
// and the namespace of its service account. The write is as heavy as the heaviest of them,
// so nobody gains by using more accounts or more namespaces.
type parties struct {
	keys [3]uint64
	uses [3]use
}

func (u *usage) partiesOf(w *Write) (p parties) {
	home := w.Home
	if home == w.Namespace {
		home = ""
	}
	for i, name := range [...]string{w.Writer, w.Namespace, home} {
		if name != "" {
			p.keys[i] = maphash.Comparable(u.seed, struct {
				isWriter       bool
				name, resource string
			}{i == 0, name, w.Resource})
			p.uses[i] = u.uses[p.keys[i]].fadedTo(w.At)
		}
	}
	return p
}

// writer returns the use of the writer, or of the namespace that a workload controller writes for.
func (p *parties) writer() *use {
	if p.keys[0] == 0 {
		return &p.uses[1]
	}
	return &p.uses[0]
}

// most returns the highest of one figure.
func (p *parties) most(figure func(*use) float64) float64 {
	return max(figure(&p.uses[0]), figure(&p.uses[1]), figure(&p.uses[2]))
}

func (u *usage) update(p *parties, now time.Time, change func(*use)) {
	if len(u.uses) >= maxParties {
		u.dropLightest(now)
	}
	for i, key := range p.keys {
		if key != 0 {
			change(&p.uses[i])
			u.uses[key] = p.uses[i]
		}
	}
}

// dropLightest forgets a quarter of the parties.
func (u *usage) dropLightest(now time.Time) {
	weightOf := func(old use) float64 { faded := old.fadedTo(now); return faded.weight() + float64(faded.rewritten) }
	weights := make([]float64, 0, len(u.uses))
	for _, old := range u.uses {
		weights = append(weights, weightOf(old))
	}
	slices.Sort(weights)
	left, heaviest := len(weights)/4, weights[len(weights)/4]
	maps.DeleteFunc(u.uses, func(_ uint64, old use) bool {
		drop := left > 0 && weightOf(old) <= heaviest
		if drop {
			left--
		}
		return drop
	})
}
