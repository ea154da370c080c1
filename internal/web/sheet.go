package web

import (
	"context"
	"net/url"
	"strconv"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/history"
	"github.com/tokwire/tokwire/internal/present"
)

const (
	curvePoints = 400
	mostTurns   = 200
)

// sheet finds what a link opens: a conversation, a request by its number, or one by either of its ids.
// It is nil if the input has no such thing.
func (p *page) sheet(ctx context.Context, choices url.Values) (*present.Sheet, error) {
	if id := choices.Get("conversation"); id != "" {
		turns := analysis.Top{Limit: mostTurns}
		err := p.scan(ctx, history.Period{}, func(e history.Entry) {
			if e.Conversation == id {
				turns.Offer(e, -analysis.EpochMs(e.Record))
			}
		})
		if err != nil || turns.Offered == 0 {
			return nil, err
		}
		return present.ConversationSheet(p.requests(turns.Entries(), false), turns.Offered), nil
	}

	id := choices.Get("id")
	n, _ := strconv.Atoi(choices.Get("request"))         // no request has the number 0
	atMs, _ := strconv.ParseFloat(choices.Get("at"), 64) // without it, the first with the id is taken
	nearest := analysis.Top{Limit: 1}
	err := p.scan(ctx, p.whereToLook(n, id), func(e history.Entry) {
		if p.request(e).N == n || (id != "" && (history.Clip(e.ID) == id || e.ServerID == id)) {
			nearest.Offer(e, nearness(e.Record, atMs))
		}
	})
	if err != nil || nearest.Offered == 0 {
		return nil, err
	}
	return p.requests(nearest.Entries(), true)[0].Sheet(curvePoints), nil
}

// nearness is highest for a request that was open at that moment.
func nearness(r *accounting.Record, atMs float64) float64 {
	startMs := analysis.EpochMs(r)
	return min(atMs-startMs, startMs+history.OpenMs(r)-atMs)
}

// whereToLook saves reading the whole of a large input.
func (p *page) whereToLook(n int, id string) history.Period {
	if !p.isLive() && n > 0 && n <= len(p.starts) {
		return instant(time.UnixMicro(p.starts[n-1]))
	}
	if found := p.causes.Find(id); id != "" && len(found) == 1 {
		return history.Period{Since: found[0].Start.Add(-time.Second), Until: found[0].Start.Add(time.Second)}
	}
	return history.Period{}
}
