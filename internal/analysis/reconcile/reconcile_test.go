package reconcile

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/test/capture"
)

// snapshot reads metrics separated by commas. A % stands for the prefix, and name:sum/count for a histogram.
func snapshot(t *testing.T, prefix, metrics string) *Snapshot {
	t.Helper()
	var text strings.Builder
	for line := range strings.SplitSeq(strings.ReplaceAll(metrics, "%", prefix), ", ") {
		name, value, _ := strings.Cut(line, " ")
		if sum, count, ok := strings.Cut(value, "/"); ok {
			line = fmt.Sprintf("# TYPE %[1]s histogram\n%[1]s_bucket{le=\"+Inf\"} %[3]s\n%[1]s_sum %[2]s\n%[1]s_count %[3]s", name, sum, count)
		}
		text.WriteString(line + "\n")
	}
	s, err := parse(strings.NewReader(text.String()))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestCompare(t *testing.T) {
	const (
		counts   = "%prompt_tokens_total 200, %generation_tokens_total 22, %time_to_first_token_seconds 0.19/2, "
		standard = "requests.difference=0 prompt_tokens.difference=0 output_tokens.difference=0 cache_hit_rate.engine=0.8 " +
			"cache_hit_rate.difference=0 mean_ttft_ms.difference=5 mean_itl_ms.engine=20 mean_itl_ms.difference=0 "
		vllm = counts + `%request_success_total{finished_reason="stop"} 1, %request_success_total{finished_reason="length"} 1, ` +
			`%request_success_total{finished_reason="abort"} 5, %prefix_cache_hits_total 160, %prefix_cache_queries_total 200, `
		sglang = counts + "%num_requests_total 2, %cached_tokens_total 160, %inter_token_latency_seconds 0.4/20"
	)
	type note struct {
		kind   Kind
		detail string
	}
	// Our side is two requests of 100 prompt tokens, 80 of them cached, and 11 tokens 20 ms apart after 100 ms.
	for name, c := range map[string]struct {
		prefix, before, after string
		change                func(*accounting.Record)
		json                  string
		note                  *note
	}{
		"vLLM": {prefix: "vllm:", after: vllm + "%inter_token_latency_seconds 0.4/20", json: standard + "engine=vllm"},
		"vLLM's ITL is per step": {
			prefix: "vllm:", after: vllm + "%time_per_output_token_seconds 0.4/5", json: standard, note: &note{ITLPerStep, "80"},
		},
		"Strata's wrong ITL": {
			prefix: "vllm:", after: vllm + "%inter_token_latency_seconds 0.04/20, strata:cpu 1",
			json: "engine=strata mean_itl_ms.difference=18", note: &note{Remark, "wrong together"},
		},
		"SGLang":            {prefix: "sglang:", after: sglang, json: standard + "engine=sglang"},
		"SGLang, no colons": {prefix: "sglang_", after: sglang, json: standard},
		"FastDeploy": {
			prefix: "fastdeploy:", json: standard + "engine=fastdeploy",
			after: counts + "%request_success_total 2, %prefix_cache_token_num_total 160, %time_per_output_token_seconds 0.4/20",
		},
		"llama.cpp counts only what it processed": {
			prefix: "llamacpp:", before: "%prompt_tokens_total 10, %tokens_predicted_total 100, %tokens_predicted_seconds_total 1",
			after: "%prompt_tokens_total 50, %tokens_predicted_total 122, %tokens_predicted_seconds_total 1.4",
			json:  "uncached_prompt_tokens.difference=0 output_tokens.difference=0 mean_itl_ms.difference=0 requests= prompt_tokens= cache_hit_rate=",
		},
		"vLLM's cached tokens include external hits": {
			prefix: "vllm:", after: counts + "%prompt_tokens_cached_total 160, %prefix_cache_hits_total 90, %prefix_cache_queries_total 900",
			json: "cache_hit_rate.engine=0.8 cache_hit_rate.difference=0",
		},
		"older vLLM counts a waiting request again": {
			prefix: "vllm:", after: counts + "%prefix_cache_hits_total 450, %prefix_cache_queries_total 900",
			json: "cache_hit_rate= prompt_tokens.difference=0", note: &note{HitsRecounted, "50"},
		},
		"llama.cpp's cached tokens are not among its prompt tokens": {
			prefix: "llamacpp:", before: "%prompt_tokens_total 10, %prompt_tokens_cached_total 5",
			after: "%prompt_tokens_total 50, %prompt_tokens_cached_total 165", json: "cache_hit_rate.engine=0.8 cache_hit_rate.difference=0",
		},
		"llama.cpp rounds its cached tokens": {
			prefix: "llamacpp:", before: "%prompt_tokens_cached_total 1.23456e+07",
			after: "%prompt_tokens_total 40, %prompt_tokens_cached_total 1.23458e+07", note: &note{HitsRounded, "100"},
		},
		"llama.cpp rounds": {
			prefix: "llamacpp:", before: "%tokens_predicted_total 1.23456e+06", after: "%tokens_predicted_total 1.23459e+06", note: &note{CountsRounded, "10"},
		},
		"the engine keeps its hits from clients": {
			prefix: "sglang:", after: sglang, change: func(r *accounting.Record) { r.CachedTokens = nil },
			json: "cache_hit_rate.engine=0.8 cache_hit_rate.tokwire= cache_hit_rate.difference=", note: &note{HitsHidden, "--enable-cache-report"},
		},
		"an idle cache counter is not a rate": {
			prefix: "vllm:", after: "%prefix_cache_hits_total 0, %prefix_cache_queries_total 0", json: "cache_hit_rate= mean_itl_ms=",
		},
		"other traffic": {prefix: "vllm:", after: "%request_success_total 3", json: "requests.difference=-1", note: &note{OtherTraffic, ""}},
		"a cancelled request explains extra tokens": {
			prefix: "vllm:", after: "%generation_tokens_total 30", change: func(r *accounting.Record) { r.Outcome = accounting.Cancelled },
			note: &note{EndedEarly, "2"},
		},
		"choices explain extra requests": {
			prefix: "vllm:", after: "%request_success_total 4", change: func(r *accounting.Record) { r.Choices = 2 }, note: &note{SeveralChoices, "2"},
		},
		"busy before": {prefix: "vllm:", before: "%num_requests_running 2, %num_requests_waiting 1", after: counts, note: &note{OpenAtStart, "3"}},
		"one series fell": {
			prefix: "vllm:", before: `%prompt_tokens_total{engine="0"} 9`, after: `%prompt_tokens_total{engine="0"} 1, %prompt_tokens_total{engine="1"} 99`,
			json: "prompt_tokens=", note: &note{Restarted, ""},
		},
		"a new start time": {
			prefix: "vllm:", before: "process_start_time_seconds 1", after: counts + "process_start_time_seconds 2", json: "prompt_tokens=", note: &note{Restarted, ""},
		},
		"NIM has no prefix": {
			after: counts + "num_request_max 64, request_success_total 2",
			json:  "engine=nim requests.difference=0 prompt_tokens.difference=0 output_tokens.difference=0 mean_ttft_ms.difference=5 mean_itl_ms=",
		},
		"another engine": {after: "tgi_request_count 2", json: "engine=", note: &note{UnknownEngine, ""}},
	} {
		t.Run(name, func(t *testing.T) {
			r := &accounting.Record{
				Outcome: accounting.OK, PromptTokens: new(100), CachedTokens: new(80), OutputTokens: new(11),
				TTFTMs: new(100.0), ITLCount: 10, DecodeTPS: new(50.0),
			}
			if c.change != nil {
				c.change(r)
			}
			var ours Tally
			ours.Add(r)
			ours.Add(r)
			compared := Compare(&ours, snapshot(t, c.prefix, c.before), snapshot(t, c.prefix, c.after))
			result, _ := json.Marshal(compared)
			for want := range strings.FieldsSeq(c.json) {
				if path, value, _ := strings.Cut(want, "="); gjson.GetBytes(result, path).String() != value {
					t.Errorf("want %s in %s", want, result)
				}
			}
			has := func(n note) bool {
				return slices.ContainsFunc(compared.Caveats, func(c Caveat) bool { return c.Kind == n.kind && strings.Contains(fmt.Sprint(c.Details), n.detail) })
			}
			wantsTraffic := c.note != nil && c.note.kind == OtherTraffic
			if (c.note != nil && !has(*c.note)) || has(note{kind: OtherTraffic}) != wantsTraffic {
				t.Errorf("caveats %v, want %v", compared.Caveats, c.note)
			}
		})
	}
}

func TestRealEnginesMetrics(t *testing.T) {
	for name, want := range map[string]float64{"vllm/metrics": 486, "llama-server/metrics": 834} {
		after, err := parse(strings.NewReader(string(capture.Get(name).Body)))
		if err != nil {
			t.Fatal(err)
		}
		if r := Compare(&Tally{}, &Snapshot{started: after.started}, after); *r.OutputTokens.Engine != want {
			t.Errorf("%s: %v output tokens, want %v", name, *r.OutputTokens.Engine, want)
		}
	}
}

func TestSettleWaitsForLateCounts(t *testing.T) {
	var scrapes atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/off":
			w.WriteHeader(http.StatusNotImplemented)
		case r.URL.Path == "/json" || r.Header.Get("Accept") != "text/plain":
			fmt.Fprintln(w, `{"requests": []}`)
		default:
			w.Header().Set("Process-Start-Time-Unix", "17")
			fmt.Fprintln(w, "llamacpp:tokens_predicted_total", min(scrapes.Add(1), 3))
		}
	}))
	defer server.Close()
	if s, err := Settle(t.Context(), server.Client(), server.URL); err != nil || s.sums["llamacpp:tokens_predicted_total"] != 3 || s.started != "17" {
		t.Errorf("%+v, %v", s, err)
	}
	for path, want := range map[string]string{"/off": "status 501", "/json": "not in Prometheus's text format"} {
		if _, err := Settle(t.Context(), server.Client(), server.URL+path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", path, err, want)
		}
	}
}

func FuzzCompare(f *testing.F) {
	f.Add("", string(capture.Get("llama-server/metrics").Body))
	f.Add("vllm:prompt_tokens_total NaN\n", "vllm:prompt_tokens_total +Inf\nvllm:generation_tokens_total 3\n")
	f.Fuzz(func(t *testing.T, first, second string) {
		before, err := parse(strings.NewReader(first))
		after, err2 := parse(strings.NewReader(second))
		if err != nil || err2 != nil {
			return
		}
		if _, err := json.Marshal(Compare(&Tally{}, before, after)); err != nil {
			t.Error(err)
		}
	})
}
