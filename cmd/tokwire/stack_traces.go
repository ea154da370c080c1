package main

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/go-logr/logr/funcr"
	"go.opentelemetry.io/otel"

	"github.com/tokwire/tokwire/exporter"
)

// startTraces starts tracing if the standard variables ask for it. Platforms put them in every container, so a
// setting that we cannot follow is a warning, and must not take the proxy down.
func (s *stack) startTraces() {
	asked, err := tracesAsked(os.Getenv)
	if asked {
		// The SDK reports through globals, straight to standard error, and its values may be the collector's key.
		otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { s.log.Warn().Err(err).Msg("OpenTelemetry failed") }))
		otel.SetLogger(funcr.New(
			func(_, text string) { s.log.Warn().Str("error", text).Msg("an OTEL_* variable was ignored") },
			funcr.Options{RenderArgsHook: func([]any) []any { return nil }},
		))
		opts := exporter.TracesOptions{Version: buildVersion(), Log: s.log}
		if os.Getenv("OTEL_EXPORTER_OTLP_ENDPOINT")+os.Getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") == "" {
			opts.URL = "http://localhost:4318/v1/traces" // The specification's default. The Go SDK's is https.
		}
		s.traces, err = exporter.NewTraces(opts)
	}
	if err != nil {
		s.log.Warn().Err(err).Msg("tracing is off")
	}
}

func tracesAsked(getenv func(string) string) (bool, error) {
	setting := func(name string) string { return strings.ToLower(strings.TrimSpace(getenv(name))) }
	otlp := func(name string) string {
		return cmp.Or(setting("OTEL_EXPORTER_OTLP_TRACES_"+name), setting("OTEL_EXPORTER_OTLP_"+name))
	}
	exporters, collector, protocol := setting("OTEL_TRACES_EXPORTER"), otlp("ENDPOINT"), otlp("PROTOCOL")
	u, err := url.Parse(collector)
	switch {
	case setting("OTEL_SDK_DISABLED") == "true", exporters == "none", exporters == "" && collector == "":
		return false, nil
	case exporters != "" && !slices.Contains(strings.Split(strings.ReplaceAll(exporters, " ", ""), ","), "otlp"):
		return false, fmt.Errorf("OTEL_TRACES_EXPORTER is %q: tokwire has only otlp", exporters)
	case protocol != "" && protocol != "http/protobuf" && protocol != "http/json":
		return false, fmt.Errorf("the OTLP protocol is %q: set OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf, and use the collector's HTTP port", protocol)
	case collector != "" && (err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https"):
		return false, errors.New("the OTLP endpoint is not a URL: use a form such as http://localhost:4318")
	}
	return true, nil
}
