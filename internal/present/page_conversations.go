package present

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/explain"
	"github.com/tokwire/tokwire/internal/history"
)

// ThreadsTable lists some of these many conversations. It is nil if there are none.
func ThreadsTable(threads []*analysis.Thread, all int) *Section {
	if all == 0 {
		return nil
	}
	l := &Section{
		Head:   []string{"conversation", "model", "misses", "turns", "largest prompt", "cache hits", "missed tokens", "in the model", "in the client"},
		Styles: []string{"words", "words", "words"},
		Notes:  []string{whole(len(threads)) + " of " + plural(all, "conversation") + ", by missed tokens. The figures cover the turns after the first."},
	}
	for _, t := range threads {
		l.Rows = append(l.Rows, Row{Link: Choices{"conversation": t.ID}, Cells: []string{
			history.Clip(t.ID), cmp.Or(joined(t.Model, labels(t.Labels, t.Tags)), absent), cmp.Or(missWords(few(t.Misses, 2)), absent),
			whole(t.LastTurn), whole(t.LargestPrompt), percent(t.CacheHitRate()), missedTokens(t), duration(&t.ModelMs), duration(&t.ClientMs),
		}})
	}
	return l
}

func missWords(codes string) string { return strings.ReplaceAll(codes, "_", " ") }

func missedTokens(t *analysis.Thread) string {
	if t.CacheHitRate() == nil {
		return absent
	}
	return whole(t.MissedTokens)
}

// ConversationSheet takes the first of these many turns, in order.
func ConversationSheet(turns []Request, all int) *Sheet {
	var t analysis.Thread
	mostTokens, longestMs := 1.0, 1.0
	for _, r := range turns {
		t.Add(r.Record)
		mostTokens = max(mostTokens, float64(analysis.OrZero(r.PromptTokens)))
		longestMs = max(longestMs, analysis.OrZero(r.IdleMs)+analysis.OrZero(r.DurationMs))
	}
	s := turns[0].heading()
	s.Title = "Conversation " + history.Clip(t.ID)
	s.Text = Only("These are its first %s.", len(turns), all)
	s.fact("Turns", whole(t.LastTurn))
	s.fact("In the model", duration(&t.ModelMs))
	s.fact("In the client", duration(&t.ClientMs))
	s.fact("Cache hit rate", percent(t.CacheHitRate()))
	s.fact("Missed tokens", missedTokens(&t))
	s.Table = &Section{
		Head:   []string{"turn", "prompt", "tokens", "cached", "time", "client", "TTFT", "model", "cache miss"},
		Styles: []string{"short", "graphic", "", "", "graphic", "", "", "", "words trouble"},
		Key: []Piece{
			{Colour: "green", Label: "cached"}, {Colour: "lost_cache", Label: "missed"}, {Colour: "sharing", Label: "other prompt tokens"},
			{Colour: "waiting", Label: "in the client"}, {Colour: "violet", Label: "until the first token"}, {Colour: "blue", Label: "answering"},
		},
		Notes: []string{"The figures at the top cover the turns after the first."},
	}
	for _, r := range turns {
		s.Table.Rows = append(s.Table.Rows, r.turnRow(s.Table.Key, mostTokens, longestMs))
	}
	return s
}

func (r Request) turnRow(key []Piece, mostTokens, longestMs float64) Row {
	bar := func(key []Piece, full float64, sizes ...float64) (pieces []Piece) {
		for i, size := range sizes {
			pieces = append(pieces, Piece{Colour: key[i].Colour, Size: *analysis.Ratio(max(size, 0), full)})
		}
		return pieces
	}
	cached := float64(analysis.OrZero(r.CachedTokens))
	missed := float64(explain.MissedTokens(r.Record))
	waitMs := analysis.OrZero(cmp.Or(r.TTFTMs, explain.LeastTTFTMs(r.Record)))
	miss := absent
	if r.CacheMiss != "" {
		miss = sentences(plural(int(missed), "token")+",", missWords(r.CacheMiss), r.Changed)
	}
	return Row{
		N: r.N, Bad: r.CacheMiss != "",
		Cells: []string{
			fmt.Sprint("Turn ", r.Turn), "", tokens(asFloat(r.PromptTokens)), tokens(asFloat(r.CachedTokens)),
			"", duration(r.IdleMs), r.ttft(), duration(r.DurationMs), miss,
		},
		Bars: map[int][]Piece{
			1: bar(key[:3], mostTokens, cached, missed, float64(analysis.OrZero(r.PromptTokens))-cached-missed),
			4: bar(key[3:], longestMs, analysis.OrZero(r.IdleMs), waitMs, analysis.OrZero(r.DurationMs)-waitMs),
		},
	}
}
