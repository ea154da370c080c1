package exporter

import (
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/test/script"
	"github.com/tokwire/tokwire/sseparse"
)

const (
	traceID     = "4bf92f3577b34da6a3ce929d0e0e4736"
	parentID    = "00f067aa0ba902b7"
	clientTrace = "00-" + traceID + "-" + parentID
)

// exported returns the span that a collector receives for r, or nil.
func exported(t *testing.T, r *accounting.Record) *tracepb.Span {
	t.Helper()
	spans := make(chan *tracepb.Span, 1)
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
		var data tracepb.TracesData // an export request has the same encoding
		must(0, proto.Unmarshal(must(io.ReadAll(req.Body)), &data))
		spans <- data.GetResourceSpans()[0].GetScopeSpans()[0].GetSpans()[0]
	}))
	x := must(NewTraces(TracesOptions{URL: collector.URL + "/v1/traces"}))
	x.Ended(r)
	must(0, x.Close(t.Context()))
	collector.Close()
	close(spans)
	return <-spans
}

func attributeText(v *commonpb.AnyValue) string {
	switch v := v.GetValue().(type) {
	case *commonpb.AnyValue_IntValue:
		return fmt.Sprint(v.IntValue)
	case *commonpb.AnyValue_DoubleValue:
		return fmt.Sprintf("%.4f", v.DoubleValue)
	case *commonpb.AnyValue_BoolValue:
		return fmt.Sprint(v.BoolValue)
	case *commonpb.AnyValue_ArrayValue:
		var elements []string
		for _, element := range v.ArrayValue.GetValues() {
			elements = append(elements, attributeText(element))
		}
		return fmt.Sprint(elements)
	}
	return v.GetStringValue()
}

func wantAttributes(t *testing.T, span *tracepb.Span, want map[string]string) {
	t.Helper()
	got := map[string]string{}
	for _, a := range span.GetAttributes() {
		got[a.GetKey()] = attributeText(a.GetValue())
	}
	for key, value := range want {
		if got[key] != value {
			t.Errorf("%s = %q, want %q", key, got[key], value)
		}
	}
}

func TestSpan(t *testing.T) {
	records, _ := stored()
	r := records[0]
	r.RequestModel = "asked"
	r.ResponseID = "cmpl-1"
	r.Address = "gpu1:8000"
	r.FirstOutputMs = r.TTFTMs
	r.TraceParent, r.TraceState = clientTrace+"-01", "a=b"
	span := exported(t, r)

	since := func(nanos uint64) time.Duration {
		return time.Unix(0, int64(nanos)).Sub(r.Time).Round(time.Microsecond)
	}
	got := fmt.Sprintln(span.GetName(), span.GetKind(), span.GetStatus().GetCode(),
		hex.EncodeToString(span.GetTraceId()), hex.EncodeToString(span.GetParentSpanId()), span.GetTraceState(),
		since(span.GetStartTimeUnixNano()), since(span.GetEvents()[0].GetTimeUnixNano()), since(span.GetEndTimeUnixNano()))
	if want := fmt.Sprintln("chat asked SPAN_KIND_CLIENT STATUS_CODE_UNSET", traceID, parentID, "a=b 0s 3.80158s 6.26998s"); got != want {
		t.Errorf("got  %swant %s", got, want)
	}
	wantAttributes(t, span, map[string]string{
		"gen_ai.operation.name": "chat", "gen_ai.provider.name": "strata", "server.address": "gpu1", "server.port": "8000",
		"gen_ai.request.model": "asked", "gen_ai.request.stream": "true",
		"gen_ai.response.model": "m", "gen_ai.response.id": "cmpl-1", "gen_ai.response.finish_reasons": "[stop]",
		"gen_ai.response.time_to_first_chunk": "3.8016", "gen_ai.usage.cache_read.input_tokens": "800",
		"gen_ai.usage.input_tokens": "900", "gen_ai.usage.output_tokens": "135", "error.type": "",
		"tokwire.ttft_ms": "3801.5000", "tokwire.decode_tps": "54.3000", "tokwire.findings": "[decode_time own_rate]", "tokwire.labels.team": "search",
	})
}

func TestSpanOfAFailure(t *testing.T) {
	r := refused(hostile)
	r.RequestModel = hostile
	r.TraceParent, r.TraceState = "malformed", hostile
	span := exported(t, r)
	if span.GetStatus().GetCode() != tracepb.Status_STATUS_CODE_ERROR || len(span.GetParentSpanId()) != 0 {
		t.Errorf("want a root span that failed, got %v", span)
	}
	if id := hex.EncodeToString(span.GetTraceId()); r.TraceID != id {
		t.Errorf("the record has the trace id %q, and the span %q", r.TraceID, id)
	}
	wantAttributes(t, span, map[string]string{"error.type": "404", "gen_ai.response.model": "", "gen_ai.usage.output_tokens": ""})
}

func TestSpanOfSeveralChoices(t *testing.T) {
	r := success("m", 1)
	r.RequestChoices = 2
	r.FinishReasons = []string{"stop", "length"}
	r.FinalGapMs = new(3000.0)
	r.Engine = "passive"
	r.Address = "api.groq.com:443"
	wantAttributes(t, exported(t, r), map[string]string{
		"gen_ai.request.choice.count": "2", "gen_ai.response.finish_reasons": "[stop length]", "tokwire.final_gap_ms": "3000.0000",
		"gen_ai.provider.name": "groq", "tokwire.engine": "passive",
	})
}

func TestSpanOfAStream(t *testing.T) {
	const chunk, reasons = "gen_ai.response.time_to_first_chunk", "gen_ai.response.finish_reasons"
	for _, c := range []struct {
		stream    script.Stream
		key, want string
	}{
		{script.Of(22, script.Role, 200, script.Count(script.T("a"), 7, 9), script.Fin), chunk, "0.2000"},
		{script.Of(22, script.Role, 40, script.U(7, 1)), chunk, ""},
		{script.Of(script.T("a")), reasons, "[error]"},
		{script.Of(script.T("a"), script.Second(script.Fin)), reasons, "[error stop]"},
		{script.Of(`{"choices":[{"finish_reason":"abort"}]}`), reasons, "[error]"},
		{script.Of(script.T("a"), script.Done), reasons, ""},
	} {
		m := accounting.Meter{Options: accounting.Options{OpeningMarksFirstToken: true}}
		d := sseparse.NewDecoder(sseparse.Chat, sseparse.SSE, 0)
		var e sseparse.Event
		for _, w := range c.stream {
			for d.Feed([]byte(w.Data)); d.Next(&e); {
				m.Add(w.At, &e)
			}
		}
		r := accounting.NewRecord(time.Now())
		r.Conversation = "c1"
		m.Finish(r)
		wantAttributes(t, exported(t, r), map[string]string{c.key: c.want, "gen_ai.conversation.id": ""})
	}
}

func TestSpanLeavesOutDefaults(t *testing.T) {
	r := success("m", 1)
	r.Stream = false
	r.RequestChoices = 1
	r.Address = "/run/llm.sock"
	wantAttributes(t, exported(t, r), map[string]string{
		"gen_ai.request.stream": "", "gen_ai.request.choice.count": "", "server.address": "/run/llm.sock", "server.port": "",
	})
}

func TestProviderNames(t *testing.T) {
	for _, c := range []struct{ host, engine, want string }{
		{"API.Anthropic.com.", "generic", "anthropic"},
		{"team.openai.azure.com", "openai", "azure.ai.openai"},
		{"team.services.ai.azure.com", "generic", "azure.ai.inference"},
		{"bedrock-runtime-fips.us-east-1.amazonaws.com", "", "aws.bedrock"},
		{"vpce-1.bedrock-runtime.eu-west-1.vpce.amazonaws.com", "", "aws.bedrock"},
		{"bedrock-mantle.us-east-1.api.aws", "", "aws.bedrock"},
		{"generativelanguage.googleapis.com", "", "gcp.gemini"},
		{"europe-west4-aiplatform.googleapis.com", "", "gcp.vertex_ai"},
		{"api.x.ai", "generic", "x_ai"},
		{"api.mistral.ai", "passive", "mistral_ai"},
		{"openrouter.ai", "passive", "openrouter"},
		{"lb-1.us-east-1.elb.amazonaws.com", "vllm", "vllm"},
		{"api.minimax.ai", "generic", "_OTHER"},
		{"gpu1", "vllm-rs", "vllm"},
		{"gateway", "passive", "_OTHER"},
		{"", "", "_OTHER"},
	} {
		if got := providerName(c.host, c.engine); got != c.want {
			t.Errorf("%q and %q: %s, want %s", c.host, c.engine, got, c.want)
		}
	}
}

func TestOperationNames(t *testing.T) {
	for api, want := range map[string]string{
		"messages": "chat", "api/embed": "embeddings", "generate": "text_completion", "": "text_completion",
	} {
		if got := operation(api); got != want {
			t.Errorf("%q: %s, want %s", api, got, want)
		}
	}
}

func TestUnsampledParent(t *testing.T) {
	r := success("m", 1)
	r.TraceParent = clientTrace + "-00"
	if span := exported(t, r); span != nil {
		t.Errorf("got %v", span)
	}
}

// More spans than the queue holds all return while the collector has answered nothing.
func TestStuckCollector(t *testing.T) {
	release := make(chan struct{})
	collector := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-release }))
	defer collector.Close()
	defer close(release)
	t.Setenv("OTEL_BSP_EXPORT_TIMEOUT", "3600000")
	t.Setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "3600000")
	x := must(NewTraces(TracesOptions{URL: collector.URL}))
	for range 5000 {
		x.Ended(success("m", 1))
	}
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if x.Close(ctx) == nil {
		t.Error("Close reported that everything was sent")
	}
}

func BenchmarkTraces(b *testing.B) {
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) { io.Copy(io.Discard, req.Body) }))
	defer collector.Close()
	x := must(NewTraces(TracesOptions{URL: collector.URL}))
	r := success("m", 1)
	defer x.Close(b.Context())
	b.ReportAllocs()
	for b.Loop() {
		x.Ended(r)
	}
}
