package conversations_test

import (
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/tokwire/tokwire/internal/test/enginetest"
	"github.com/tokwire/tokwire/internal/test/servetest"
)

// outputs is all that a process let out, by the name of each output.
type outputs map[string]string

// A hash can confirm a guess only if another process gets the same hash from the same text. So two processes are given the same
// requests, and a third is given other text. What the two share, and the third lacks, was made from the text, by whatever function.
func TestNoPromptOrHashOfItGetsOut(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the process is stopped by a signal")
	}
	const marker, otherMarker = "quokka", "wombat"
	binary := enginetest.Tokwire(t)
	// The third runs between the two, so that it shares any date or time that they share.
	first := observe(t, binary, marker)
	third := observe(t, binary, otherMarker)
	second := observe(t, binary, marker)

	for name, text := range first {
		if at := strings.Index(strings.ToLower(text), marker); at >= 0 {
			t.Errorf("the marker is in the %s: %.200s", name, text[max(0, at-100):])
		}
	}

	inSecond, inThird := second.digests(), third.digests()
	var fromText []string
	for digest := range first.digests() {
		if inSecond[digest] && !inThird[digest] {
			fromText = append(fromText, digest)
		}
	}
	if want := []string{plantedDigest(marker)}; !slices.Equal(fromText, want) {
		t.Errorf("these depend on the text alone: %q; only the planted %q should", fromText, want)
	}

	idsOfSecond := second.conversations()
	for id := range first.conversations() {
		if idsOfSecond[id] {
			t.Errorf("both processes have a conversation %s", id)
		}
	}
}

// plantedDigest is sent as the requests' id, which tokwire does let out. Finding it shows that the search can find a hash.
func plantedDigest(marker string) string {
	sum := sha256.Sum256([]byte(marker))
	return fmt.Sprintf("%x", sum[:8])
}

// digests returns the words that could be hashes: those of eight characters or more with a digit, other than decimal fractions.
func (o outputs) digests() map[string]bool {
	escape := regexp.MustCompile(`\\u[0-9a-f]{4}`)
	word := regexp.MustCompile(`[0-9]+\.[0-9]+|[0-9A-Za-z]+`)
	found := map[string]bool{}
	for text := range maps.Values(o) {
		for _, w := range word.FindAllString(escape.ReplaceAllString(text, " "), -1) {
			if len(w) >= 8 && strings.ContainsAny(w, "0123456789") && !strings.Contains(w, ".") {
				found[w] = true
			}
		}
	}
	return found
}

// conversations returns the ids of the conversations that reached a second turn with a changed system prompt.
func (o outputs) conversations() map[string]bool {
	ids := map[string]bool{}
	for _, record := range objects(o["records"]) {
		if record.Get("turn").Int() == 2 && record.Get("changed").Str == "system" {
			ids[record.Get("conversation").Str] = true
		}
	}
	return ids
}

// observe sends marked traffic through a new process that has every output on.
func observe(t *testing.T, binary, marker string) outputs {
	t.Helper()
	var spans servetest.Buffer
	collector := servetest.Listen(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { io.Copy(&spans, r.Body) }))
	cmd := servetest.Command(binary, markedEngine(t, marker), "--log-level", "debug", "--arrivals")
	cmd.Env = append(os.Environ(), "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=http://"+collector+"/v1/traces",
		"OTEL_EXPORTER_OTLP_PROTOCOL=http/json", "OTEL_EXPORTER_OTLP_COMPRESSION=none")
	server := servetest.Serve(t, cmd)

	conversations, requests := sendMarkedTraffic(t, server, marker, plantedDigest(marker))
	o := outputs{}
	paths := map[string]string{"metrics": "/metrics", "live page": "/"}
	for _, question := range []string{"present", "view", "list"} {
		paths["live page's "+question] = "/?ask=" + question
	}
	_, list := server.Admin(t, fmt.Sprint("/?ask=list&listed=", requests))
	numbers := gjson.Get(list, "table.rows.#.n").Array()
	if len(numbers) != requests {
		t.Fatalf("the live page lists %d of %d requests", len(numbers), requests)
	}
	for i, n := range numbers {
		paths[fmt.Sprint("live page's request ", i+1)] = "/?ask=sheet&request=" + n.Raw
	}
	for name, path := range paths {
		status, body := server.Admin(t, path)
		if status != http.StatusOK || strings.Contains(body, `"missing":`) || strings.Contains(body, `"problem":`) {
			t.Fatalf("%s: status %d, %.200q", path, status, body)
		}
		o[name] = body
	}

	server.Signal(t, syscall.SIGTERM) // it sends its spans as it stops
	server.Wait(t)
	o["records"] = server.Out.String()
	o["log"] = server.Log.String()
	o["spans"] = spans.String()
	for _, format := range []string{"text", "markdown", "json", "csv", "html"} {
		report := exec.Command(binary, "report", "-", "--format", format)
		report.Stdin = strings.NewReader(o["records"])
		o[format+" report"] = string(must(report.Output()))
	}

	o["html report"] = servetest.Unpacked(t, o["html report"])

	// An empty output, or one of a process that followed nothing, would keep every secret.
	if got := len(o.conversations()); got != conversations {
		t.Fatalf("%d of %d conversations were followed:\n%s", got, conversations, o["records"])
	}
	if got := strings.Count(o["spans"], `"spanId"`); got != requests {
		t.Fatalf("%d spans came for %d requests", got, requests)
	}
	return o
}
