package reporting

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis/why"
	"github.com/tokwire/tokwire/internal/report"
)

// maxAnalysed bounds the memory of a report's analysis, which keeps something for each request.
const maxAnalysed = 2_000_000

// analysis finds the causes that open a report, from a bounded number of records. A nil one does nothing.
type analysis struct {
	causes  *why.Analysis
	room    int
	taken   int
	leftOut int // of the records in or near the period
}

func newAnalysis(room int) *analysis { return &analysis{causes: why.New(), room: room} }

func (a *analysis) startFile(name string) {
	if a != nil {
		a.causes.StartFile(name)
	}
}

// add takes any record, since one from outside the period may be a culprit, and shows how fast its engine is.
func (a *analysis) add(r *accounting.Record, period report.Period) {
	if a == nil {
		return
	}
	near := isNear(r, period)
	room := a.room
	if !near {
		room /= 2 // The start of a long file must leave room for the period.
	}
	if a.taken < room {
		a.taken++
		a.causes.Add(r)
		collectSoonerWhileReading(a.taken)
	} else if near {
		a.leftOut++
	}
}

func isNear(r *accounting.Record, period report.Period) bool {
	const margin = 10 * time.Minute
	endsLongBefore := r.Time.Add(time.Duration(report.OpenMs(r))*time.Millisecond + margin).Before(period.Since)
	beginsLongAfter := !period.Until.IsZero() && r.Time.After(period.Until.Add(margin))
	return !endsLongBefore && !beginsLongAfter
}

func (a *analysis) result(period report.Period) *why.Result {
	if a == nil {
		return nil
	}
	collectSoonerWhileAnalysing(a.taken)
	result := a.causes.Result(why.Period(period))
	if a.leftOut > 0 {
		result.Limits = append(result.Limits, fmt.Sprintf(
			`To bound memory, the search for causes stopped at %s records and left out %s. The other figures cover them all, and so does "tokwire why".`,
			humanize.Comma(int64(a.room)), humanize.Comma(int64(a.leftOut))))
	}
	return result
}
