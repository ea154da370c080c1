package browser_test

import (
	"context"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/tokwire/tokwire/internal/test/enginetest"
	"github.com/tokwire/tokwire/internal/test/servetest"
)

// inChromium starts one browser for all of its checks.
func inChromium(t *testing.T) {
	t.Parallel()
	chromium := startChromium(t)
	for _, check := range []func(*browser){
		checkReport, checkOddRecords, checkLivePage, checkBadMoments, checkDarkScheme,
		checkEachUpstream, checkStaleData, checkIdle, checkRestart, checkStalls, checkMarks, checkLargeReport, checkNamesAndDates,
		checkNothingIsCut, checkPrint, checkReaderIsNotDisturbed,
		checkNarrowing, checkLinks, checkSavedNarrowing, checkSameNumbers, checkConversation, checkCopy,
		checkIncident, checkAnswers, checkSweep, checkWhatIf, checkRealEngine,
	} {
		t.Run(nameOf(check), func(t *testing.T) { check(chromium.use(t)) })
	}
}

type chromiumTab struct{ ctx context.Context }

func startChromium(t *testing.T) chromiumTab {
	options := append(chromedp.DefaultExecAllocatorOptions[:], // they stop background networking and sync
		chromedp.ExecPath(enginetest.Tool(t, "chromium")), chromedp.DisableGPU, chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.WSURLReadTimeout(time.Minute))
	ctx, cancel := context.WithTimeout(context.Background(), 8*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	c := chromiumTab{ctx}
	_, err := chromedp.Call(ctx, page.BringToFront, cdp.Empty{}) // a tab without the focus may not copy
	servetest.Check(t, err)
	return c
}

// use fails the test if the page writes to the console, which it also does when its policy blocks something.
func (c chromiumTab) use(t *testing.T) *browser {
	b := &browser{t, c}
	servetest.Check(t, c.resize(wide))
	console := chromedp.Console(c.ctx)
	t.Cleanup(func() {
		b.value(`console.log('the end')`)
		for message, err := range console {
			if err != nil || message.Text == "the end" {
				break
			}
			if !strings.Contains(message.Text, "net::ERR_EMPTY_RESPONSE") { // from a site that was stopped on purpose
				t.Errorf("console: %v", message)
			}
		}
	})
	return b
}

func (c chromiumTab) navigate(url string) error { return chromedp.Do(c.ctx, chromedp.Navigate(url)) }

func (c chromiumTab) resize(width int) error {
	return chromedp.Do(c.ctx, chromedp.EmulateViewport(int64(width), 900))
}

func (c chromiumTab) evaluate(expression string) (string, error) {
	return chromedp.Run(c.ctx, chromedp.Evaluate[string](expression, func(p *runtime.EvaluateParams) {
		p.AwaitPromise = new(true)
		p.UserGesture = new(true)
	}))
}

// chromium is for the checks that use what only its protocol has.
func (b *browser) chromium() context.Context { return b.tab.(chromiumTab).ctx }
