package conversation

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"hash/maphash"

	"github.com/cespare/xxhash/v2"

	"github.com/tokwire/tokwire/accounting"
)

// seed keys the hashes of one Table. Those of tables with one fleet key agree.
type seed struct {
	random maphash.Seed
	shared uint64 // 0 without a fleet key
}

func (s seed) bytes(b []byte) hash {
	if s.shared == 0 {
		return maphash.Bytes(s.random, b)
	}
	var digest xxhash.Digest
	digest.ResetWithSeed(s.shared)
	_, _ = digest.Write(b) // It never fails.
	return digest.Sum64()
}

func (s seed) text(text string) hash {
	if s.shared == 0 {
		return maphash.String(s.random, text)
	}
	return s.bytes([]byte(text))
}

// Share makes the table write fingerprints that agree with those of any other that has this key. It must come first.
func (t *Table) Share(fleetKey []byte) {
	t.fleetKey = fleetKey
	t.seed.shared = binary.BigEndian.Uint64(t.sign([]byte("seed"))) | 1
}

func (t *Table) sign(message []byte) []byte {
	mac := hmac.New(sha256.New, t.fleetKey)
	mac.Write(message)
	return mac.Sum(nil)
}

// fingerprints is nil without a fleet key, and for a request that holds only a part of its history.
// The quick hashes are not made to keep a secret, so only their HMAC leaves the package.
func (t *Table) fingerprints(s *search) *accounting.Fingerprints {
	if t.fleetKey == nil || s.prompt.isPartial() {
		return nil
	}
	signed := func(key hash) string { return hex.EncodeToString(t.sign(binary.BigEndian.AppendUint64(nil, key))[:8]) }
	f := &accounting.Fingerprints{Exact: signed(s.exactKey(s.whole)), Words: signed(s.key(byWords, s.whole.words))}
	if s.prompt.hasReply() {
		f.ParentExact = signed(s.exactKey(s.answered))
		f.ParentWords = signed(s.key(byWords, s.answered.words))
	}
	return f
}
