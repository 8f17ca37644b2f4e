package history

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// A stored history is a ConfigMap with a version, and a History as gzipped JSON. Every
// later Sluice must read it, and testdata has an example.
const (
	version    = 1
	versionKey = "version"
	dataKey    = "history.json.gz"

	// etcd holds the revision before too until it compacts, and both must fit in 512 KiB.
	maxBytes = 240 << 10
	// maxText bounds the JSON, and so the memory that a history takes.
	maxText = 4 << 20

	// olderRows bounds the flows of a span that is over an hour old.
	olderRows = 48
)

// ErrNewer means that a later Sluice has stored the history, and ErrDamaged that none can have.
var (
	ErrNewer   = errors.New("the history is from a newer Sluice")
	ErrDamaged = errors.New("the history is damaged")
)

// NameFor returns the name of an installation's ConfigMap.
func NameFor(installation string) string { return installation + "-history" }

// Decode returns an empty history for an empty ConfigMap, and beside an error.
func Decode(stored *corev1.ConfigMap) (History, error) {
	if len(stored.Data)+len(stored.BinaryData) == 0 {
		return History{}, nil
	}
	if found, _ := strconv.Atoi(stored.Data[versionKey]); found > version {
		return History{}, fmt.Errorf("%w: its version is %d, and this one knows version %d", ErrNewer, found, version)
	} else if found != version {
		return History{}, fmt.Errorf("%w: it has no version", ErrDamaged)
	}
	h, err := unzip(stored.BinaryData[dataKey])
	if err != nil {
		return History{}, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return h, nil
}

func zip(text []byte) []byte {
	var data bytes.Buffer
	zipper := gzip.NewWriter(&data)
	_, _ = zipper.Write(text) // neither can fail on a buffer
	_ = zipper.Close()
	return data.Bytes()
}

func unzip(data []byte) (h History, _ error) {
	unzipper, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return h, err
	}
	text, err := io.ReadAll(io.LimitReader(unzipper, maxText)) // only the end has the checksum
	if err != nil {
		return h, err
	}
	if err := json.Unmarshal(text, &h); err != nil {
		return h, err
	}
	for _, s := range h.Spans {
		if !slices.Contains([]int{600, 3600, 21600}, s.Seconds) {
			return h, fmt.Errorf("a span is %d seconds long", s.Seconds)
		}
	}
	return h, nil
}

// Encode drops what is too old, folds the rest until it fits, and puts it into a ConfigMap.
func (h *History) Encode(now time.Time, into *corev1.ConfigMap) {
	*h = h.Since(now.Add(-Retention))
	h.Saves++
	h.Regroup(func(s *Span) time.Duration {
		for _, tier := range []struct{ age, length time.Duration }{{72 * time.Hour, 6 * time.Hour}, {6 * time.Hour, time.Hour}} {
			if now.Sub(s.Start.Truncate(tier.length).Add(tier.length)) >= tier.age {
				return tier.length
			}
		}
		return Step
	})
	for room := 1.0; ; room *= 0.7 {
		h.Shrink(now, room)
		text, _ := json.Marshal(h)                                                                     // a history always encodes
		if data := zip(text); len(data) <= maxBytes && len(text) <= maxText || room < 1.0/maxDemands { // by then only the totals are left
			into.Data, into.BinaryData = map[string]string{versionKey: strconv.Itoa(version)}, map[string][]byte{dataKey: data}
			return
		}
	}
}

// Shrink folds a history to a part of its usual room. With next to none, only the totals are left.
func (h *History) Shrink(now time.Time, room float64) {
	scaled := func(usual int) int { return int(room * float64(usual)) }
	h.Spans = slices.Clone(h.Spans)
	for i := range h.Spans {
		s, rows := &h.Spans[i], RecentRows
		if now.Sub(s.End()) > time.Hour {
			rows = olderRows
		}
		s.Flows = Fold(s.Flows, max(1, scaled(rows)))
	}
	h.Lockouts = h.Lockouts[max(0, len(h.Lockouts)-scaled(4*MaxLockouts)):]

	current := slices.DeleteFunc(slices.Clone(h.Demands), func(d Demand) bool { return now.Sub(d.At) > Retention })
	var cut bool
	if h.Demands, cut = FoldDemands(current, scaled(maxDemands)); cut {
		h.DemandsCut = now.UTC()
	}
}
