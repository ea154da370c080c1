package exporter

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/rs/zerolog"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/tokwire/tokwire/accounting"
)

// TracesOptions configures NewTraces. Everything else comes from the standard OTEL_* variables.
type TracesOptions struct {
	// URL is where spans are posted, such as http://localhost:4318/v1/traces. It overrides the variables.
	URL string
	// Version is the resource's service.version.
	Version string
	// Log is told when exports start to fail.
	Log zerolog.Logger
}

// Traces sends one span for each request over OTLP/HTTP, in batches and in the background.
// Spans that find the queue full are dropped.
//
// It writes the id of a trace that it starts into the record, so it goes before the other observers.
type Traces struct {
	atEnd
	provider *sdktrace.TracerProvider
	tracer   trace.Tracer
}

// NewTraces starts an exporter of spans, without contacting the collector. Close stops it.
func NewTraces(opts TracesOptions) (*Traces, error) {
	ctx := context.Background()
	var client []otlptracehttp.Option
	if opts.URL != "" {
		client = append(client, otlptracehttp.WithEndpointURL(opts.URL))
	}
	otlp, err := otlptracehttp.New(ctx, client...)
	if err != nil {
		return nil, err
	}
	res, err := resource.New(ctx,
		resource.WithAttributes(attribute.String("service.name", "tokwire"), attribute.String("service.version", opts.Version)),
		resource.WithTelemetrySDK(),
		resource.WithFromEnv(),
	)
	if err != nil && !errors.Is(err, resource.ErrPartialResource) {
		return nil, err
	}
	provider := sdktrace.NewTracerProvider(
		sdktrace.WithBatcher(&loggingExporter{SpanExporter: otlp, log: opts.Log}),
		sdktrace.WithResource(res),
	)
	return &Traces{provider: provider, tracer: provider.Tracer("github.com/tokwire/tokwire/exporter")}, nil
}

// Ended makes the span, from the client's first byte to the end of the response.
func (x *Traces) Ended(r *accounting.Record) {
	parent := propagation.TraceContext{}.Extract(context.Background(),
		propagation.MapCarrier{"traceparent": r.TraceParent, "tracestate": r.TraceState})
	name := strings.TrimSpace(operation(r.API) + " " + labelValue(cmp.Or(r.RequestModel, r.Model)))
	_, span := x.tracer.Start(parent, name, trace.WithSpanKind(trace.SpanKindClient), trace.WithTimestamp(r.Time))
	defer span.End(trace.WithTimestamp(endTime(r)))
	if !span.IsRecording() {
		return
	}
	r.TraceID = span.SpanContext().TraceID().String()
	a := make(attributes, 0, 40)
	a.conventions(r)
	a.figures(r)
	if failure := errorType(r); failure != "" {
		a.text("error.type", failure)
		span.SetStatus(codes.Error, r.Outcome)
	}
	span.SetAttributes(a...)
	if known(r.TTFTMs) {
		span.AddEvent("first_token", trace.WithTimestamp(after(after(r.Time, r.ProxyMs), r.TTFTMs)))
	}
}

// Close sends the spans that are waiting, until ctx ends.
func (x *Traces) Close(ctx context.Context) error { return x.provider.Shutdown(ctx) }

// operation is the GenAI conventions' name for an API.
func operation(api string) string {
	switch {
	case strings.Contains(api, "embed"):
		return "embeddings"
	case strings.Contains(api, "chat"), api == "responses", api == "messages":
		return "chat"
	}
	return "text_completion"
}

// errorType is empty for a request that did not fail. A client may leave when it likes.
func errorType(r *accounting.Record) string {
	switch {
	case r.Outcome == accounting.OK, r.Outcome == accounting.Cancelled:
		return ""
	case r.Outcome == accounting.HTTPError && r.Status >= http.StatusOK:
		return strconv.Itoa(r.Status)
	}
	return r.Outcome
}

// attributes leaves out what is not known.
type attributes []attribute.KeyValue

func (a *attributes) conventions(r *accounting.Record) {
	a.text("gen_ai.operation.name", operation(r.API))
	a.text("gen_ai.provider.name", cmp.Or(r.Engine, "generic"))
	a.text("gen_ai.request.model", r.RequestModel)
	*a = append(*a, attribute.Bool("gen_ai.request.stream", r.Stream))
	if r.Outcome == accounting.OK || r.TTFTMs != nil { // else Model is only the request's
		a.text("gen_ai.response.model", r.Model)
	}
	a.text("gen_ai.response.id", r.ResponseID)
	if r.FinishReason != "" {
		a.list("gen_ai.response.finish_reasons", []string{r.FinishReason})
	}
	if r.TTFTMs != nil {
		a.number("gen_ai.response.time_to_first_chunk", new(*r.TTFTMs/1000))
	}
	a.count("gen_ai.usage.input_tokens", r.PromptTokens)
	a.count("gen_ai.usage.output_tokens", r.OutputTokens)
	a.count("gen_ai.usage.cache_read.input_tokens", r.CachedTokens)
	a.count("gen_ai.usage.reasoning.output_tokens", r.ReasoningTokens)
	host, port, _ := net.SplitHostPort(r.Address)
	if n, err := strconv.Atoi(port); err == nil {
		a.text("server.address", host)
		a.count("server.port", &n)
	} else {
		a.text("server.address", r.Address)
	}
	if r.Status != 0 {
		a.count("http.response.status_code", &r.Status)
	}
}

// figures have the names of the record's fields.
func (a *attributes) figures(r *accounting.Record) {
	a.text("tokwire.id", r.ID)
	a.text("tokwire.upstream", r.Upstream)
	a.text("tokwire.api", r.API)
	a.text("tokwire.outcome", r.Outcome)
	if r.InFlight != 0 {
		a.count("tokwire.in_flight", &r.InFlight)
	}
	a.number("tokwire.proxy_ms", r.ProxyMs)
	a.number("tokwire.ttft_ms", r.TTFTMs)
	a.number("tokwire.first_content_ms", r.FirstContentMs)
	a.number("tokwire.decode_ms", r.DecodeMs)
	a.number("tokwire.decode_tps", r.DecodeTPS)
	a.number("tokwire.max_gap_ms", r.MaxGapMs)
	a.text("tokwire.attribution", r.Attribution)
	if r.Claimed != nil {
		a.number("tokwire.claimed.decode_ms", r.Claimed.DecodeMs)
	}
	a.number("tokwire.expected_decode_ms", r.ExpectedDecodeMs)
	a.number("tokwire.unaccounted_ms", r.UnaccountedMs)
	a.text("tokwire.verdict", r.Verdict)
	a.list("tokwire.findings", r.Findings)
	a.list("tokwire.notes", r.Notes)
	for name, value := range r.Labels {
		a.text("tokwire.labels."+name, value)
	}
}

// text cleans v as for a label: one string of invalid UTF-8 would make protobuf refuse the whole batch.
func (a *attributes) text(key, v string) {
	if v != "" {
		*a = append(*a, attribute.String(key, labelValue(v)))
	}
}

func (a *attributes) list(key string, v []string) {
	if len(v) > 0 {
		*a = append(*a, attribute.StringSlice(key, v))
	}
}

func (a *attributes) count(key string, v *int) {
	if v != nil {
		*a = append(*a, attribute.Int(key, *v))
	}
}

func (a *attributes) number(key string, v *float64) {
	if known(v) {
		*a = append(*a, attribute.Float64(key, *v))
	}
}

// loggingExporter logs the first of a run of failures. The SDK would print every one, through a global handler.
type loggingExporter struct {
	sdktrace.SpanExporter
	log     zerolog.Logger
	failing atomic.Bool
}

func (e *loggingExporter) ExportSpans(ctx context.Context, spans []sdktrace.ReadOnlySpan) error {
	err := e.SpanExporter.ExportSpans(ctx, spans)
	if failed := e.failing.Swap(err != nil); err != nil && !failed {
		e.log.Error().Err(err).Msg("spans are being dropped")
	}
	return nil
}
