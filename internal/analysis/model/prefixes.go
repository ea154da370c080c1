package model

import "slices"

// findPrefixes notes how much of each prompt it shares with others, such as a system prompt. The cache holds that once.
// Records hold no text, but such a beginning makes many requests hit the cache for just the same number of tokens.
func (s *Schedule) findPrefixes() {
	if s.Model.HidesHits {
		for i, r := range s.Requests {
			s.Courses[i].Prefix = float64(r.likelyShared)
		}
		return
	}
	hits := map[int32]int{}
	for _, r := range s.Requests {
		hits[r.Cached]++
	}
	least := max(2*s.tuning.Evidence, int(s.tuning.CommonShare*float64(len(s.Requests)-hits[0])))
	common := []int32{0}
	for tokens, n := range hits {
		if n >= least && tokens > 0 {
			common = append(common, tokens)
		}
	}
	slices.Sort(common)
	for i, r := range s.Requests {
		tokens := r.Cached
		if r.mayBeCached {
			tokens = r.Prompt
		}
		above, _ := slices.BinarySearch(common, tokens+1)
		s.Courses[i].Prefix = float64(common[above-1])
	}
}

func (s *Schedule) meanPrefix() int {
	var tokens float64
	for i := range s.Courses {
		tokens += s.Courses[i].Prefix
	}
	return int(tokens) / max(len(s.Courses), 1)
}
