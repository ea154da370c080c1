package browser_test

import (
	"fmt"
	"math"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tokwire/tokwire/internal/test/enginetest"
	"github.com/tokwire/tokwire/internal/test/servetest"
)

// checkSameNumbers asks the terminal, the JSON and the page the same questions of mixed traffic on vLLM's scheduler.
func checkSameNumbers(b *browser) {
	for file, period := range map[string][2]string{"mixed": {"13:59:30", "14:00:30"}, "router": {"13:41", "13:41:30"}} {
		path := "testdata/" + file + ".jsonl.gz"
		served := b.startView(path, "--slo", "ttft=2s")
		saved := b.outputOf("report", path, "--slo", "ttft=2s")
		for _, q := range []struct {
			flags, link string
			isReady     bool // in a saved page
		}{
			{"--by upstream,model", "by=upstream,model", true},
			{"--by team", "by=label.team", true},
			{"--by team --where team=agents", "label.team=agents", true},
			{"--by user --where team=agents", "label.team=agents&by=tag.user", false},
			{"--by team --since " + period[0] + " --until " + period[1], "by=label.team&from=" + period[0] + "&to=" + period[1], false},
		} {
			args := slices.Concat([]string{"report", path, "--slo", "ttft=2s"}, strings.Fields(q.flags))
			text := strings.Join(strings.Fields(b.tokwire(args...)), " ")
			answer := gjson.Parse(b.tokwire(append(args, "--format", "json")...))
			pages := []string{served}
			if q.isReady {
				pages = append(pages, saved)
			}
			for _, page := range pages {
				b.open("about:blank")
				b.open(page + "#" + q.link)
				for _, difference := range slices.Concat(b.differencesFromText(text), b.differencesFromJSON(answer)) {
					b.t.Errorf("%s, %s#%s: %s", file, page, q.link, difference)
				}
			}
		}
	}
}

// texts has the text of each match, with single spaces.
func (b *browser) texts(selector string) []string {
	return strings.Split(b.value(fmt.Sprintf(`[...document.querySelectorAll(%q)].map(e => e.innerText.replace(/\s+/g, ' ').trim()).join('\n')`, selector)), "\n")
}

// differencesFromText looks in the terminal's text for each row of the page's tables, and for the words of its first incident.
func (b *browser) differencesFromText(text string) (differences []string) {
	lines := b.texts("#groups tbody tr, #tables tbody tr, .incident:first-child > :last-child > p:first-child")
	if len(lines) < 20 {
		return []string{fmt.Sprint("the page has only ", lines)}
	}
	for _, line := range lines {
		// The terminal wraps a row's last words into their own column, but keeps their order.
		if !strings.Contains(text, line) {
			differences = append(differences, "the terminal lacks "+line)
		}
	}
	return differences
}

func (b *browser) differencesFromJSON(answer gjson.Result) (differences []string) {
	compare := func(shown, path string, scale float64) {
		amount, unit, _ := strings.Cut(strings.NewReplacer(",", "", "%", "", "≥", "", "≤", "", "~", "").Replace(shown), " ")
		got, err := strconv.ParseFloat(amount, 64)
		want := answer.Get(path).Float() * scale
		if unit == "s" {
			want /= 1000
		}
		_, places, _ := strings.Cut(amount, ".")
		if lastDigit := math.Pow10(-len(places)); err != nil || math.Abs(got-want) > lastDigit*0.5001 {
			differences = append(differences, fmt.Sprintf("it shows %q, and %s is %v", shown, path, want))
		}
	}
	tiles := strings.Split(b.value(`[...document.querySelectorAll('#tiles .value')].map(e => [...e.childNodes].map(n => n.textContent).join(' ')).join('\n')`), "\n")
	for i, path := range []string{"requests", "ttft_ms.p50", "mean_itl_ms", "decode_tps.p50", "output_tokens_per_second"} {
		compare(tiles[i], path, 1)
	}
	compare(tiles[5], "cache_hit_rate", 100)
	compare(tiles[6], "goodput.share", 100)

	for column, path := range map[int]string{2: "requests", 4: "requests_per_second", 7: "ttft_ms.p99", 8: "tpot_ms.p50"} {
		for i, shown := range b.texts(fmt.Sprintf("#groups td:nth-child(%d)", column)) {
			if path := fmt.Sprintf("groups.%d.%s", i, path); shown != "-" || answer.Get(path).Exists() {
				compare(shown, path, 1)
			}
		}
	}
	allMs := 0.0
	for _, ms := range answer.Get("why.parts_ms").Map() {
		allMs += ms.Float()
	}
	for _, part := range []string{"prefill", "decode"} {
		compare(strings.TrimPrefix(b.texts("#parts .legend ." + part)[0], part+" "), "why.parts_ms."+part, 100/allMs)
	}
	if answer.Get("why.problems.0").Exists() {
		requests, lost, _ := strings.Cut(b.texts(".incident .links a")[0], " lost ")
		compare(requests, "why.problems.0.requests", 1)
		if !strings.HasSuffix(lost, "min") {
			compare(lost, "why.problems.0.lost_ms", 1)
		}
	}
	return differences
}

func (b *browser) tokwire(args ...string) string {
	b.t.Helper()
	out, err := exec.Command(enginetest.Tokwire(b.t), args...).CombinedOutput()
	if err != nil {
		b.t.Fatalf("%v: %s", err, out)
	}
	return string(out)
}

// startView runs "tokwire view" until the test ends, and returns the address that it prints.
func (b *browser) startView(args ...string) string {
	b.t.Helper()
	process := servetest.Start(b.t, exec.Command(enginetest.Tokwire(b.t), append([]string{"view", "--web.listen-address", "127.0.0.1:0"}, args...)...))
	address := regexp.MustCompile(`http://\S+/`)
	servetest.Eventually(b.t, "the page's address", func() bool { return address.MatchString(process.Out.String()) })
	return address.FindString(process.Out.String())
}

// checkWhatIf follows a remedy to its drawing, and holds the page's words and tables to the terminal's.
func checkWhatIf(b *browser) {
	const path = "../../../../cmd/tokwire/testdata/traffic/burst.jsonl.gz"
	wantAsIn := func(selector string, args ...string) {
		text := strings.Join(strings.Fields(b.tokwire(args...)), " ")
		for _, line := range b.texts(selector) {
			if line == "" || !strings.Contains(text, strings.TrimSuffix(line, " Draw it")) {
				b.t.Errorf("tokwire %s lacks %q", args, line)
			}
		}
	}
	b.open(b.startView(path))
	b.click("#incidents a", "Draw it")
	b.shows("#plan", "With 24 slots:")
	b.count("#plan-charts path.range", 3+3+1)
	wantAsIn(".incident > :last-child > .quiet", "why", path)

	b.enter("#change [name=slo]", "ttft=6s")
	b.click("#change button")
	b.shows("#plan", "One replica can take")
	wantAsIn("#plan p:not(.quiet), #plan-tables tbody tr", "plan", path, "--slots", "24", "--slo", "ttft=6s")
	b.checkWidths()

	for hash, says := range map[string]string{"slots=0": "--slots must be", "load=40&slots=256": "These records cannot answer that."} {
		b.follow(hash)
		b.shows("#plan", says)
		b.count("#plan-charts svg", 0)
	}
	b.open(b.outputOf("report", path) + "#load=2")
	b.shows("#incidents", "Predicted: --max-num-seqs 24")
	b.shows("#plan", "tokwire view")
}
