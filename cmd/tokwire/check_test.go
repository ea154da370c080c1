package main

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tokwire/tokwire/internal/sim"
)

func TestCheckExitsByItsVerdict(t *testing.T) {
	for _, tc := range []struct {
		fault, key string
		status     int
		want       string
	}{
		{"", "secret", 0, `[true,"strata",["agrees","agrees"]]`},
		{sim.LastStep, "secret", 1, `[false,"strata",["agrees","disagrees"]]`},
		{"", "", 2, "put the API key in TOKWIRE_API_KEY"},
	} {
		engine, err := sim.New(sim.Config{Engine: "strata", Fault: tc.fault, Pace: 10 * time.Millisecond})
		if err != nil {
			t.Fatal(err)
		}
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/health" && r.Header.Get("Authorization") != "Bearer secret" {
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			engine.ServeHTTP(w, r)
		}))
		t.Cleanup(server.Close)
		t.Setenv("TOKWIRE_API_KEY", tc.key)
		var out, errs bytes.Buffer
		status := run([]string{"check", "--upstream", server.URL + "/v1", "--format", "json"}, &console{out: &out, err: &errs})
		got := gjson.Get(out.String(), "[passed,engine,timings.#.verdict]").Raw + errs.String()
		if status != tc.status || !strings.Contains(got, tc.want) {
			t.Errorf("status %d and %s, want %d and %s", status, got, tc.status, tc.want)
		}
	}
}
