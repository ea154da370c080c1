package check

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"unicode"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/explain"
)

// A verdict needs this many requests, out of at most twice as many less one. One request that a busy machine delayed,
// or two, must not accuse an engine.
const votes = 3

const (
	stop   = "stop"
	length = "length"
)

// probe returns the records of requests that end in length, and of requests that end in stop.
func (c *checker) probe(ctx context.Context, r route) ([]*accounting.Record, error) {
	_, long, err := c.vote(ctx, r, longQuestion(32), length)
	if err != nil {
		return nil, err
	}
	q := shortQuestion()
	text, short, err := c.vote(ctx, r, q, stop)
	if err != nil {
		return nil, err
	}
	all := slices.Concat(long, short)
	// A model that thinks aloud, or has no chat template, runs on. It will write the same again, so stop it on a word.
	if q.stop = stopWord(text); short[len(short)-1].FinishReason != stop && q.stop != "" && !c.strict {
		if _, short, err = c.vote(ctx, r, q, stop); err != nil {
			return nil, err
		}
		all = append(all, short...)
	}
	return all, nil
}

// vote repeats a request until its verdict is settled. It gives up at once if the request does not end as wanted,
// or if the engine claims nothing. It also returns the last answer's text.
func (c *checker) vote(ctx context.Context, r route, q question, want string) (text string, all []*accounting.Record, _ error) {
	tally := map[string]int{}
	for len(all) < 2*votes-1 {
		answer, record, err := c.measure(ctx, r, q)
		if err != nil {
			return "", nil, err
		}
		text, all = answer, append(all, record)
		tally[record.Verdict]++
		if tally[record.Verdict] == votes || record.Claimed == nil || len(all) == 1 && record.FinishReason != want {
			break
		}
	}
	return text, all, nil
}

// stopWord returns the word that makes its first appearance last, within the first half of the text.
func stopWord(text string) (word string) {
	latest := 0
	for _, w := range strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsLetter(r) }) {
		if at := strings.Index(text, w); at > latest && at <= len(text)/2 {
			word, latest = w, at
		}
	}
	return word
}

// judge gives one verdict for each finish reason, since a fault can hide behind the healthy one.
// It returns nothing for an engine that claims nothing.
func judge(records []*accounting.Record) []Timing {
	timings := []Timing{}
	if !slices.ContainsFunc(records, claims) {
		return timings
	}
	for _, reason := range []string{length, stop} {
		byVerdict := map[string][]*accounting.Record{}
		t := Timing{API: records[0].API, FinishReason: reason, Verdict: accounting.Unchecked}
		for _, r := range records {
			if r.FinishReason == reason {
				t.Requests++
				byVerdict[r.Verdict] = append(byVerdict[r.Verdict], r)
			}
		}
		t.Disagreed = len(byVerdict[accounting.Disagrees])
		switch agreed := len(byVerdict[accounting.Agrees]); {
		case t.Disagreed >= votes && t.Disagreed > agreed:
			t.Verdict = accounting.Disagrees
		case agreed > t.Disagreed:
			t.Verdict = accounting.Agrees
		}
		t.show(byVerdict[t.Verdict])
		timings = append(timings, t)
	}
	return timings
}

func claims(r *accounting.Record) bool { return r.Claimed != nil }

// show takes the figures of the median request.
func (t *Timing) show(records []*accounting.Record) {
	if len(records) == 0 {
		return
	}
	slices.SortFunc(records, func(a, b *accounting.Record) int {
		return cmp.Compare(*cmp.Or(a.DecodeMs, new(0.0)), *cmp.Or(b.DecodeMs, new(0.0)))
	})
	r := records[len(records)/2]
	t.OutputTokens, t.WireDecodeMs = r.OutputTokens, r.ExpectedDecodeMs
	t.Findings, t.Sentence = r.Findings, explain.Disagreement(r)
	if claims(r) {
		t.ClaimedDecodeMs = r.Claimed.DecodeMs
	}
}
