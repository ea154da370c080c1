package browser_test

import (
	"slices"

	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/test/servetest"
)

// openWidestReport has every table, with large numbers and a long name.
func (b *browser) openWidestReport() {
	records := slices.Concat(fleet(), conversation(0), traffic())
	records[0].PromptTokens = new(123_456_789)
	records[0].Model = "an-organisation/a-model-with-a-long-name-70B-Instruct-AWQ-int4"
	b.openReport(analysis.Options{By: analysis.By{"upstream", "model"}, SLO: analysis.SLO{"ttft_ms": 120}}, records...)
}

func checkNothingIsCut(b *browser) {
	b.openWidestReport()
	b.checkWidths()
	b.count("[data-stacked]", 0)
	servetest.Check(b.t, b.resize(390))
	b.count("#groups [data-stacked]", 1)
	b.expect("getComputedStyle(" + element("#groups td:last-child") + ", '::before').content.match(/goodput|data-label/)")
	servetest.Check(b.t, b.resize(wide))
}

func checkPrint(b *browser) {
	b.openWidestReport()
	// This runs after the page has laid itself out for paper.
	b.value("addEventListener('beforeprint', () => { window.printed = {cut: " + cutText + ", width: document.body.scrollWidth} })")
	_, err := chromedp.Call(b.chromium(), page.PrintToPDF, page.PrintToPDFParams{PaperWidth: 8.27, PaperHeight: 11.69})
	servetest.Check(b.t, err)
	const a4 = "718" // CSS pixels between margins of 10 mm
	if got := b.value("printed.width <= " + a4 + " && printed.cut.join()"); got != "" {
		b.t.Errorf("cut in print: %s", b.value("JSON.stringify(printed)"))
	}
	b.expect("document.body.scrollWidth > " + a4)

	b.emulate("print", "dark")
	defer b.emulate("screen", "light")
	b.expect("getComputedStyle(" + element(".legend span") + ", '::before').printColorAdjust === 'exact'")
	b.expect("getComputedStyle(" + element(".card") + ").backgroundColor === 'rgb(255, 255, 255)'")
}
