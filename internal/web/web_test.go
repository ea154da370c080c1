package web

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/history"
	"github.com/tokwire/tokwire/internal/present"
	"github.com/tokwire/tokwire/internal/test/servetest"
)

// record is a request of two tokens, this many seconds after 2027-01-15 08:00:00 UTC.
func record(second int) *accounting.Record {
	return &accounting.Record{
		V: 1, Time: time.Unix(1_800_000_000+int64(second), 0).UTC(), ID: fmt.Sprint("r", second), Model: "m", Stream: true, Outcome: accounting.OK,
		OutputTokens: new(2), TTFTMs: new(20.0), FirstContentMs: new(20.0), DecodeMs: new(20.0), DurationMs: new(40.0), ITLCount: 1, DecodeTPS: new(50.0),
	}
}

// crowd is one request a second, from 100 users in turn. Those of u99 fail from the 3,000th on.
func crowd(requests int) *history.Input {
	records := make([]*accounting.Record, requests)
	for i := range records {
		records[i] = record(i)
		records[i].Tags = map[string]string{"user": fmt.Sprintf("u%02d", i%100)}
		if i%100 == 99 && i > 3000 {
			records[i].Outcome = accounting.Truncated
		}
	}
	return history.NewInput([]history.Source{history.Of(records...)}, history.Options{})
}

func get(t testing.TB, h http.Handler, query string) gjson.Result {
	t.Helper()
	w := httptest.NewRecorder()
	h.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/?"+query, nil))
	if !json.Valid(w.Body.Bytes()) {
		t.Fatalf("%s: %s", query, w.Body)
	}
	return gjson.Parse(w.Body.String())
}

func TestViewAnswers(t *testing.T) {
	h, _, err := View(crowd(5000), analysis.Options{Filter: history.Filter{Period: history.Period{Since: record(300).Time}}})
	servetest.Check(t, err)
	for _, c := range []struct{ query, path, want string }{
		{"ask=view", "figures.tiles.0.value", "4,700"},
		{"ask=view", "dotted", "These are the latest 2,000 of 4,700 requests."},
		{"ask=view", "clock.bars.#", "300"},
		{"ask=view&tag.user=u99", "figures.tiles.0.remarks.0", "20 not ok (42.6%)"},
		{"ask=view&tag.user=u99&from=09:00&to=09:05", "figures.tiles.0.remarks.0", "3 not ok (100%)"},
		{"ask=view&tag.user=u99&from=09:00&to=09:05", "clock.bars.#(pale==true)#|#", "297"},
		{"ask=view&to=08:05:10", "figures.tiles.0.value", "10"},
		{"ask=view&to=08:01", "problem", "No request matches."},
		{"ask=view&from=2027-01-15T09:00:00Z&to=2027-01-15T08:00:00Z", "problem", "the period must end after it begins"},
		{"ask=view&by=time:1h", "figures.groups.time:1h.rows.#.cells.1", `["3,300","1,400"]`},
		{"ask=view&by=time:x", "figures", ""},
		{"ask=list&show=not+ok&search=R3", "words", "10 of 10 shown."},
		{"ask=list&from=2027-01-15T09:00:00.01Z&to=09:00:02", "words", "2 of 2 shown. The figures leave out the 1 that began before the period."},
		{"ask=list&listed=99999", "table.rows.#", "2000"},
		{"ask=sheet&request=4000", "title", "r3999"},
		{"ask=sheet&id=r17", "title", "r17"},
		{"ask=sheet&request=5001", "title", "Not found"},
		{"ask=sheet", "title", "Not found"},
	} {
		if got := get(t, h, c.query).Get(c.path).String(); got != c.want {
			t.Errorf("%s: %s is %.200q, want %q", c.query, c.path, got, c.want)
		}
	}
}

func TestRepeatedIDOpensTheNearest(t *testing.T) {
	records := []*accounting.Record{record(0), record(10), record(20)}
	for _, r := range records {
		r.ID = "same"
	}
	h, _, err := View(history.NewInput([]history.Source{history.Of(records...)}, history.Options{}), analysis.Options{})
	servetest.Check(t, err)
	if n := get(t, h, fmt.Sprint("ask=sheet&id=same&at=", record(12).Time.UnixMilli())).Get("bar.n").Int(); n != 2 {
		t.Errorf("it opened request %d", n)
	}
}

func TestOnlyItsOwnPathAndHost(t *testing.T) {
	for target, want := range map[string]int{
		"GET http://localhost:1/": 200, "GET http://127.0.0.1/": 200, "GET http://[::1]:1/": 200,
		"GET http://example.com/": 403, "GET http://localhost.example.com/": 403,
		"GET http://localhost/v1/models": 404, "POST http://localhost/": 405,
	} {
		method, url, _ := strings.Cut(target, " ")
		w := httptest.NewRecorder()
		OnlyLoopback(newLive(t), nil).ServeHTTP(w, httptest.NewRequest(method, url, nil))
		if w.Code != want {
			t.Errorf("%s: %d, want %d", target, w.Code, want)
		}
	}
}

func save(t *testing.T, input *history.Input) (html string) {
	t.Helper()
	causes := analysis.NewCauses(history.Period{})
	report, err := analysis.Analyse(input, analysis.Options{}, causes, nil)
	servetest.Check(t, err)
	var file strings.Builder
	servetest.Check(t, Save(&file, input, causes, &present.Answer{Report: report}, analysis.Options{}))
	return file.String()
}

func TestSavedViewsAreTheServedOnes(t *testing.T) {
	input := crowd(5000)
	_, data, _ := strings.Cut(servetest.Unpacked(t, save(t, input)), "</html>")
	file := gjson.Parse(data)
	h, _, err := View(input, analysis.Options{})
	servetest.Check(t, err)
	views := file.Get("views").Array()
	if len(views) != 1+readyGroups {
		t.Fatalf("%d views", len(views))
	}
	held := file.Get("requests.#.bar.n").Value().([]any)
	if len(held) > heldWhole || file.Get(`requests.#(troubles.0=="not ok")#|#`).Int() != 20 {
		t.Errorf("it holds %d requests, which must include the 20 failures", len(held))
	}
	for _, ready := range []gjson.Result{views[1], views[readyGroups]} {
		served := get(t, h, "ask=view&tag.user="+ready.Get(`choices.tag\.user`).String())
		if ready.Get("view.figures").Raw != served.Get("figures").Raw {
			t.Errorf("%s differs", ready.Get("choices"))
		}
		if slowest := ready.Get("view.figures.slowest.duration.7.n").Value(); !slices.Contains(held, slowest) {
			t.Errorf("%s draws request %v, which the file lacks", ready.Get("choices"), slowest)
		}
	}
}

func TestTheSameRecordsGiveTheSameFile(t *testing.T) {
	if first, again := save(t, crowd(30)), save(t, crowd(30)); first != again {
		t.Error("the files differ")
	}
}
