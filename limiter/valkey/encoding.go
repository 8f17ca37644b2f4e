package valkey

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"time"

	"sluice.dev/sluice/limiter"
)

// formatVersion is in every key. It changes if the form of a key or a value does.
const formatVersion = "v1"

// neverMicros is the script's NEVER.
const neverMicros = 1 << 53

// A bucketID is a hash of a bucket's name and shape. As no text of a user's
// reaches a key, none can collide with another's or move the hash tag.
type bucketID [16]byte

func idOf(c *limiter.Check) bucketID {
	var space [384]byte
	b := append(space[:0], byte(c.Limit.Algorithm), slotsOf(&c.Limit))
	b = binary.BigEndian.AppendUint64(b, uint64(c.Limit.Period.Microseconds()))
	b = binary.BigEndian.AppendUint64(b, uint64(len(c.Group)))
	sum := sha256.Sum256(append(append(b, c.Group...), c.Key...))
	return bucketID(sum[:16])
}

func slotsOf(l *limiter.Limit) byte {
	const defaultSlots = 10
	if l.Algorithm != limiter.SlidingWindow {
		return 0
	}
	return byte(cmp.Or(l.Slots, defaultSlots))
}

// keyPrefix gives an installation's keys one hash tag. Per-user and
// per-namespace keys cross, so on a Cluster all must be in one slot.
func keyPrefix(installation string) string {
	return "sluice:" + formatVersion + ":{" + installation + "}:"
}

func (id bucketID) key(prefix string) string {
	var text [2 * len(id)]byte
	hex.Encode(text[:], id[:])
	return prefix + string(text[:])
}

// encodeCheck packs a valid check as the script's CHECK.
func encodeCheck(c *limiter.Check, cost int) string {
	var space [41]byte
	b := append(space[:0], byte(c.Limit.Algorithm), bit(c.Shadow), bit(c.DryRun), bit(c.Balance != nil), slotsOf(&c.Limit))
	for _, n := range [...]int{c.Limit.Requests, c.Limit.Burst, min(cmp.Or(c.Cost, cost), math.MaxInt32)} {
		b = binary.BigEndian.AppendUint32(b, uint32(n))
	}
	for _, d := range [...]time.Duration{c.Limit.Period, c.Limit.MaxDelay} {
		b = binary.BigEndian.AppendUint64(b, math.Float64bits(float64(d.Microseconds())))
	}
	return string(binary.BigEndian.AppendUint64(b, math.Float64bits(float64(max(0, c.ResetAt.UnixMicro())))))
}

func bit(set bool) byte {
	if set {
		return 1
	}
	return 0
}

// decodeReply sets each check's Verdict, and its Balance if it has one.
func decodeReply(reply []int64, checks []limiter.Check) error {
	want := len(checks)
	for i := range checks {
		want += 2 * int(bit(checks[i].Balance != nil))
	}
	if len(reply) != want {
		return fmt.Errorf("got %d numbers for %d checks, want %d", len(reply), len(checks), want)
	}
	balances := reply[len(checks):]
	for i := range checks {
		c := &checks[i]
		c.Verdict = decodeVerdict(reply[i])
		if c.Balance != nil {
			*c.Balance = limiter.Balance{Remaining: int(balances[0]), FullIn: time.Duration(balances[1]) * time.Microsecond}
			balances = balances[2:]
		}
	}
	return nil
}

func decodeVerdict(micros int64) limiter.Verdict {
	switch {
	case micros == neverMicros:
		return limiter.Verdict{Wait: limiter.Never}
	case micros > 0:
		return limiter.Verdict{Wait: time.Duration(micros) * time.Microsecond}
	default:
		return limiter.Verdict{Delay: time.Duration(-micros) * time.Microsecond}
	}
}
