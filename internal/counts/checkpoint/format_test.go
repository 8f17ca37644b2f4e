package checkpoint

import (
	"encoding/binary"
	"hash/crc32"
	"os"
	"testing"

	. "github.com/onsi/gomega"

	"sluice.dev/sluice/internal/testkit/storetest"
	"sluice.dev/sluice/limiter"
)

// FuzzDecode checks that a checkpoint is either refused, or can be merged and saved again.
func FuzzDecode(f *testing.F) {
	fixture, err := os.ReadFile("testdata/v1.bin")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(fixture[1+crc32.Size:])
	f.Fuzz(func(t *testing.T, body []byte) {
		_, _ = decode(body)
		// The checksum would keep the fuzzer from all that follows it.
		c, err := decode(append(binary.BigEndian.AppendUint32([]byte{version}, crc32.ChecksumIEEE(body)), body...))
		options := limiter.MemoryOptions{Now: storetest.Start, Portable: true}
		store := limiter.NewMemory(options)
		if err != nil || store.Merge(c.counts) != nil {
			return
		}
		g := NewWithT(t)
		c.counts, _, _ = store.Save(maxCountBytes)
		saved, err := decode(c.encode())
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(limiter.NewMemory(options).Merge(saved.counts)).To(Succeed())
	})
}
