package exporter

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/note"
)

// wantRows checks that each name is in the first cell of a row of the page's tables.
func wantRows(t *testing.T, page string, names []string) {
	t.Helper()
	firstCells := regexp.MustCompile(`(?m)^\|[^|]*`).FindAllString(string(must(os.ReadFile("../docs/"+page))), -1)
	cells := strings.Join(firstCells, "")
	for _, name := range names {
		if !strings.Contains(cells, "`"+name+"`") {
			t.Errorf("docs/%s has no row for `%s`", page, name)
		}
	}
}

func TestManualHasEveryMetric(t *testing.T) {
	var names []string
	for _, m := range regexp.MustCompile(`# TYPE tokwire_(\w+)`).FindAllStringSubmatch(string(must(os.ReadFile("testdata/scrape.txt"))), -1) {
		names = append(names, m[1])
	}
	for _, f := range families(nil) {
		names = append(names, f.labels...)
	}
	wantRows(t, "metrics.md", names)
}

func TestManualHasEveryCode(t *testing.T) {
	wantRows(t, "figures.md", slices.Collect(maps.Keys(note.Meanings())))
	wantRows(t, "figures.md", []string{
		accounting.Agrees, accounting.Disagrees, accounting.Unchecked,
		accounting.OK, accounting.HTTPError, accounting.StreamError, accounting.Truncated,
		accounting.Cancelled, accounting.Unreachable, accounting.Timeout,
	})
}

func TestManualHasEverySpanAttribute(t *testing.T) {
	r := filled("x", 1)
	r.Address = "host:1"
	r.Labels = map[string]string{"NAME": "x"}
	r.Tags = r.Labels
	var names []string
	for _, a := range exported(t, r).GetAttributes() {
		names = append(names, a.GetKey())
	}
	wantRows(t, "metrics.md", names)
}
