package main

import (
	"bytes"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"
)

func TestDemoFitsTheFirstScreen(t *testing.T) {
	var out, errs bytes.Buffer
	start := time.Now()
	if status := run([]string{"demo"}, &console{out: &out, err: &errs}); status != 0 || errs.Len() > 0 {
		t.Fatalf("status %d: %s", status, &errs)
	}
	if took := time.Since(start); took > 15*time.Second {
		t.Errorf("it took %s", took)
	}
	rows := regexp.MustCompile(`(?m)^\d\. .*( +[\d.]+%?){3}$`).FindAllString(out.String(), -1)
	if len(rows) != 3 || regexp.MustCompile(`.{81}`).Match(out.Bytes()) || strings.Count(out.String(), "\n") > 12 {
		t.Errorf("want three rows of figures, within 80 columns and 12 lines:\n%s", &out)
	}
}

func TestDemoServesTrafficUntilInterrupted(t *testing.T) {
	urls, interrupt := untilInterrupted(t, "  strata", "demo", "--serve", "--web.listen-address=127.0.0.1:0")
	defer interrupt()
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(200 * time.Millisecond) {
		resp, err := http.Get(urls[1])
		if err != nil {
			t.Fatal(err)
		}
		page, _ := io.ReadAll(resp.Body)
		resp.Body.Close()
		if len(servedUpstreams(page)) == 3 {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("only %v have answered", servedUpstreams(page))
		}
	}
}

func servedUpstreams(metrics []byte) map[string]bool {
	served := map[string]bool{}
	for _, m := range regexp.MustCompile(`tokwire_requests_total\{.*outcome="ok".*upstream="(\w+)"`).FindAllSubmatch(metrics, -1) {
		served[string(m[1])] = true
	}
	return served
}
