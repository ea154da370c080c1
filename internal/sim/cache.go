package sim

import (
	"hash/maphash"
	"iter"
	"slices"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"
)

const (
	blockTokens = 16
	cacheBlocks = 1 << 16 // a million tokens, in under 10 MB
)

// prefixCache holds whole blocks of tokens, each known by a hash of all that came up to its end. A nil cache is off.
type prefixCache struct {
	seed   maphash.Seed
	blocks *lru.Cache[uint64, struct{}]
}

func newPrefixCache() *prefixCache {
	blocks, _ := lru.New[uint64, struct{}](cacheBlocks) // It fails only for a size below 1.
	return &prefixCache{seed: maphash.MakeSeed(), blocks: blocks}
}

// lookup returns how many of the prompt's tokens are cached. The last never is: it must run to give the first token.
func (c *prefixCache) lookup(prompt []string) (cached int) {
	if c == nil {
		return 0
	}
	for key := range c.keys(prompt[:len(prompt)-1]) {
		if _, ok := c.blocks.Get(key); !ok {
			break
		}
		cached += blockTokens
	}
	return cached
}

func (c *prefixCache) store(prompt []string, answer string) {
	if c == nil {
		return
	}
	for key := range c.keys(slices.Concat(prompt, strings.Fields(answer))) {
		c.blocks.Add(key, struct{}{})
	}
}

func (c *prefixCache) keys(tokens []string) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		var h maphash.Hash
		h.SetSeed(c.seed)
		for i, token := range tokens {
			_, _ = h.WriteString(token + " ")
			if (i+1)%blockTokens == 0 && !yield(h.Sum64()) {
				return
			}
		}
	}
}
