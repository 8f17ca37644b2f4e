package checkpoint

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// A checkpoint is a version byte, a big-endian CRC-32 of all that follows, a header
// as one line of JSON, and then the counts as limiter.Memory saves them. Every later
// Sluice must read it, and testdata has an example.
const (
	version = 1
	dataKey = "checkpoint"

	// These leave room for the header and the Secret's metadata within 128 KiB.
	maxCountBytes      = 122 << 10
	maxDroppedPolicies = 32
)

type contents struct {
	header
	counts []byte
}

type header struct {
	Saved time.Time `json:"saved"`
	// Writer is the replica that saved this checkpoint.
	Writer string `json:"writer"`
	// Dropped counts the budgets that did not fit. DroppedFrom has their policies,
	// unless there are too many.
	Dropped     int         `json:"dropped,omitempty"`
	DroppedFrom []types.UID `json:"droppedFrom,omitempty"`
}

func (c *contents) encode() []byte {
	body, _ := json.Marshal(&c.header) // a header always encodes
	body = append(append(body, '\n'), c.counts...)
	return append(binary.BigEndian.AppendUint32([]byte{version}, crc32.ChecksumIEEE(body)), body...)
}

func decode(data []byte) (c contents, err error) {
	const prefix = 1 + crc32.Size
	switch {
	case len(data) > 0 && data[0] > version:
		return c, fmt.Errorf("it is damaged, or from a newer Sluice: its version is %d, and this Sluice knows version %d", data[0], version)
	case len(data) < prefix || data[0] != version || binary.BigEndian.Uint32(data[1:]) != crc32.ChecksumIEEE(data[prefix:]):
		return c, errors.New("it is damaged")
	}
	line, counts, _ := bytes.Cut(data[prefix:], []byte{'\n'})
	if err := json.Unmarshal(line, &c.header); err != nil {
		return contents{}, fmt.Errorf("it is damaged: %w", err)
	}
	c.counts = counts
	return c, nil
}
