package exporter

import (
	"net"
	"slices"
	"strconv"

	"go.opentelemetry.io/otel/attribute"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/sseparse"
)

// attributes are a span's. Its methods leave out what is not known.
type attributes []attribute.KeyValue

// conventions adds the attributes of OpenTelemetry's semantic conventions.
func (a *attributes) conventions(r *accounting.Record) {
	host, port := splitAddress(r.Address)
	a.text("gen_ai.operation.name", operation(r.API))
	a.text("gen_ai.provider.name", providerName(host, r.Engine))
	a.text("gen_ai.request.model", r.RequestModel)
	// The conventions ask for these two only where they differ from the default.
	if r.Stream {
		*a = append(*a, attribute.Bool("gen_ai.request.stream", true))
	}
	if r.RequestChoices > 1 {
		a.count("gen_ai.request.choice.count", &r.RequestChoices)
	}
	if r.Outcome == accounting.OK || r.TTFTMs != nil { // else Model is only the request's
		a.text("gen_ai.response.model", r.Model)
	}
	a.text("gen_ai.response.id", r.ResponseID)
	a.list("gen_ai.response.finish_reasons", finishReasons(r))
	if known(r.FirstOutputMs) {
		sinceStart := after(sentTime(r), r.FirstOutputMs).Sub(r.Time)
		a.number("gen_ai.response.time_to_first_chunk", new(sinceStart.Seconds()))
	}
	a.count("gen_ai.usage.input_tokens", r.PromptTokens)
	a.count("gen_ai.usage.output_tokens", r.OutputTokens)
	a.count("gen_ai.usage.cache_read.input_tokens", r.CachedTokens)
	a.count("gen_ai.usage.reasoning.output_tokens", r.ReasoningTokens)
	a.text("server.address", host)
	a.count("server.port", port)
	if r.Status != 0 {
		a.count("http.response.status_code", &r.Status)
	}
}

// splitAddress returns a socket's path whole, with no port.
func splitAddress(address string) (host string, port *int) {
	host, digits, _ := net.SplitHostPort(address)
	n, err := strconv.Atoi(digits)
	if err != nil {
		return address, nil
	}
	return host, &n
}

// finishReasons has one for each choice. The conventions say error for a choice that failed or was cut off.
func finishReasons(r *accounting.Record) []string {
	reasons := slices.Clone(r.FinishReasons)
	if len(reasons) == 0 && r.FinishReason != "" {
		reasons = []string{r.FinishReason}
	}
	if r.Outcome == accounting.OK {
		return reasons
	}
	for i, reason := range reasons {
		if reason == sseparse.FinishOther && r.Outcome == accounting.StreamError {
			reasons[i] = "error"
		}
	}
	for _, place := range r.Unfinished {
		reasons = slices.Insert(reasons, min(place, len(reasons)), "error")
	}
	return reasons
}

// figures adds our own attributes, which have the names of the record's fields.
func (a *attributes) figures(r *accounting.Record) {
	a.text("tokwire.id", r.ID)
	a.text("tokwire.upstream", r.Upstream)
	a.text("tokwire.backend", r.Backend)
	a.text("tokwire.engine", r.Engine)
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
	a.number("tokwire.final_gap_ms", r.FinalGapMs)
	a.text("tokwire.attribution", r.Attribution)
	if r.Claimed != nil {
		a.number("tokwire.claimed.decode_ms", r.Claimed.DecodeMs)
	}
	a.number("tokwire.expected_decode_ms", r.ExpectedDecodeMs)
	a.number("tokwire.unaccounted_ms", r.UnaccountedMs)
	a.text("tokwire.verdict", r.Verdict)
	a.list("tokwire.findings", r.Findings)
	a.text("tokwire.conversation", r.Conversation) // The conventions allow no made-up gen_ai.conversation.id.
	if r.Turn != 0 {
		a.count("tokwire.turn", &r.Turn)
	}
	a.number("tokwire.idle_ms", r.IdleMs)
	a.count("tokwire.reusable_tokens", r.ReusableTokens)
	a.text("tokwire.changed", r.Changed)
	a.text("tokwire.cache_miss", r.CacheMiss)
	a.list("tokwire.notes", r.Notes)
	for name, value := range r.Labels {
		a.text("tokwire.labels."+name, value)
	}
	for name, value := range r.Tags {
		a.text("tokwire.tags."+name, value)
	}
}

// text cleans v as for a label: one string of invalid UTF-8 would make protobuf refuse the whole batch.
func (a *attributes) text(key, v string) {
	if v != "" {
		*a = append(*a, attribute.String(key, labelValue(v)))
	}
}

func (a *attributes) list(key string, v []string) {
	if len(v) == 0 {
		return
	}
	clean := make([]string, len(v))
	for i := range v {
		clean[i] = labelValue(v[i])
	}
	*a = append(*a, attribute.StringSlice(key, clean))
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
