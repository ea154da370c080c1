package page

import (
	"math"
	"time"

	"github.com/tokwire/tokwire/internal/analysis/why"
	"github.com/tokwire/tokwire/internal/report"
)

// views is all that the document draws. assets/types.js describes the same shapes.
type views struct {
	Subject    string                `json:"subject"`
	Answer     *answer               `json:"answer,omitempty"`
	Summary    *report.Summary       `json:"summary"`
	Sources    []report.Group        `json:"sources"`
	Warnings   []report.Warning      `json:"warnings,omitempty"`
	Tables     []report.Table        `json:"tables"`
	Histograms map[string]*histogram `json:"histograms"`
	Series     []point               `json:"series"`
	Troubles   map[string]int        `json:"troubles"`

	Why       *why.Result `json:"why"`
	Incidents int         `json:"incidents"` // how many there were, of which Why has the costliest
	Parts     []string    `json:"parts"`

	Seen    int             `json:"seen"` // how many requests Rows was taken from
	Rows    []row           `json:"rows"`
	Details map[int]*detail `json:"details"`
	Whole   []wholePeriod   `json:"whole,omitempty"`
}

// wholePeriod is a time for which a file holds every request of an upstream, though it does not hold all of the run's.
type wholePeriod struct {
	Upstream string  `json:"upstream"`
	From     float64 `json:"from"`
	To       float64 `json:"to"`
}

func newViews(r *report.Report, t *totals) *views {
	r = r.WithAllMarks()
	v := &views{
		Subject:  r.Subject(),
		Summary:  &r.Summary,
		Sources:  t.sources.Report().Groups,
		Warnings: r.Warnings(),
		Tables:   r.OtherTables(),
		Answer:   newAnswer(r),
		Series:   t.over.points(),
		Troubles: t.troubles,
		Histograms: map[string]*histogram{
			"ttft_ms":     newHistogram(r.TTFTMs),
			"itl_ms":      newHistogram(r.ITLMs),
			"tpot_ms":     newHistogram(r.TPOTMs),
			"decode_tps":  newHistogram(r.DecodeTPS),
			"duration_ms": newHistogram(r.DurationMs),
		},
		Parts:   partNames(),
		Rows:    []row{},
		Details: map[int]*detail{},
	}
	v.Why, v.Incidents = shownIncidents(r.Why)
	return v
}

// epochMs is 0 for a time that is not known.
func epochMs(t time.Time) float64 {
	if t.IsZero() {
		return 0
	}
	return float64(t.UnixMicro()) / 1000
}

// round keeps two decimals, which keeps the data small and is finer than anything is drawn.
func round(v float64) float64 { return math.Round(v*100) / 100 }
