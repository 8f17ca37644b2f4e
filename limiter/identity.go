package limiter

import (
	"crypto/sha256"
	"encoding/binary"
	"hash/fnv"
	"hash/maphash"
)

// A bucketID is a hash of a key and a rule's shape, and never zero. It stands for
// the key so that the size of a bucket does not depend on text that a client
// chooses. Its first half places the bucket in a table, and depends on a random
// seed, so that no client can make keys pile up in one place.
type bucketID [2]uint64

// A portableID is the same in every process. Its lowest three bits are a 1 and
// then the algorithm. Saved counts keep it, so its form is fixed.
type portableID [2]uint64

func (id portableID) algorithm() Algorithm { return Algorithm(id[1] & 3) }

func (m *Memory) identify(key string, r *rule) bucketID {
	if m.portable {
		return m.localID(portableIDOf(key, r))
	}
	return bucketID{maphash.String(m.seeds[0], key) | 1<<shardBits, maphash.String(m.seeds[1], key) ^ uint64(r.shape())}
}

func portableIDOf(key string, r *rule) portableID {
	var space [512]byte
	sum := sha256.Sum256(append(binary.BigEndian.AppendUint64(space[:0], uint64(r.shape())), key...))
	return portableID{binary.BigEndian.Uint64(sum[:]), binary.BigEndian.Uint64(sum[8:])&^7 | 4 | uint64(r.algorithm)}
}

func (m *Memory) localID(id portableID) bucketID {
	return bucketID{id[0] ^ maphash.Comparable(m.seeds[0], id[1]), id[1]}
}

// portableID undoes localID, which is its own inverse.
func (m *Memory) portableID(id bucketID) portableID { return portableID(m.localID(portableID(id))) }

// A tenantID is a hash of a Check's Tenant, or zero for none. Saved counts keep it.
type tenantID uint64

func tenantIDOf(tenant string) tenantID {
	if tenant == "" {
		return 0
	}
	sum := sha256.Sum256([]byte(tenant))
	return tenantID(binary.BigEndian.Uint64(sum[:]))
}

// A keyTenantID is a hash of a Check's KeyTenant, or zero for none. Saved counts keep it.
type keyTenantID uint32

func keyTenantIDOf(c *Check) keyTenantID {
	if c.KeyTenant == "" || c.Tenant != "" {
		return 0
	}
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(c.KeyTenant)) // a hash never fails
	return keyTenantID(hash.Sum32())
}
