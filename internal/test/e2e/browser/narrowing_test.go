package browser_test

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/test/recordtest"
	"github.com/tokwire/tokwire/internal/test/servetest"
)

func checkNarrowing(b *browser) {
	b.openView(analysis.Options{}, inputOf(fleet()...))
	b.click("#groups a", "slow")
	b.shows("#tiles", "Requests 20", "40tok/s")
	b.enter("#filter", `{"tag.user":"u0"}`)
	b.shows("#tiles", "Requests 7")
	b.shows("#narrowing", "upstream: slow", "tag user: u0")
	b.count("#clock .request:not(.pale)", 7)
	b.value("history.back()")
	b.shows("#tiles", "Requests 20")
	b.click("#narrowing a", "Show all")
	b.enter("#by", "label.team")
	b.shows("#groups", "ads 30 30", "search 10 10")

	b.drag("#clock svg", 0, 0.24) // of 39.4 s
	b.shows("#narrowing", "08:00:00 to 08:00:09")
	b.shows("#tiles", "Requests 10")
	b.shows("#groups", "ads 7 7", "search 3 3")
	b.shows("#listed", "10 of 10 shown")
	b.count("#clock .request", 10)
	b.count("#scatters section:first-child circle", 10)
	b.click("#clock .request[data-n='3']")
	b.shows("dialog h2", "r2000")

	link := b.value("location.href")
	b.value("history.back()")
	b.lacks("dialog", "r2000")
	b.open("about:blank")
	b.open(link)
	b.shows("dialog h2", "r2000")
	b.shows("#tiles", "Requests 10")
	b.closeDialog()
	b.click("h2 a", "Requests")
	b.expect("location.hash.includes('view=requests') && scrollY > 1000")
	b.checkPage()
}

func checkLinks(b *browser) {
	records := fleet()
	records[5].ServerID = "chatcmpl-5"
	b.openView(analysis.Options{}, inputOf(records...))
	for hash, says := range map[string]string{
		"from=2027-01-15T08:00:30Z": "Requests 10 ",
		"from=2027-01-15T10:00:10+02:00&to=08:00:15&upstream=slow&tag.user=u2&by=model&view=clock": "Requests 1 ",
		"label.none=none&api=chat&show=engine+disagrees":                                           "15 of 20 shown",
		"from=yesterday":    `from: "yesterday"`,
		"model=another":     "No request matches.",
		"search=chatcmpl-5": "1 of 1 shown",
		"id=chatcmpl-5":     "r5000 Close",
	} {
		b.follow(hash)
		b.shows("body", says)
		b.checkPage()
	}
	b.follow("")
	b.click("#choose-period")
	b.enter("#period input", "08:00:38")
	b.click("#period button")
	b.shows("#tiles", "Requests 2 ")
}

// A saved page has no figures for a choice that it does not hold ready, but still lists and zooms.
func checkSavedNarrowing(b *browser) {
	b.openReport(analysis.Options{}, fleet()...)
	b.click("#groups a", "slow")
	b.shows("#tiles", "Requests 20", "40tok/s")
	b.enter("#by", "tag.user")
	b.shows("#groups", "tokwire view RECORDS --by user --where model=m --where upstream=slow")
	b.enter("#filter", `{"tag.user":"u0"}`)
	b.shows("#missing", "no figures", "tokwire view RECORDS --where model=m --where user=u0 --where upstream=slow")
	b.lacks("body", "all ok")
	b.shows("#listed", "7 of 7 shown")
	b.count("#clock .request:not(.pale)", 7)

	b.click("#narrowing a", "Show all")
	b.enter("#by", "label.team")
	b.shows("#groups", "ads 30 30", "search 10 10")
	b.drag("#clock svg", 0, 0.24)
	b.shows("#missing", "--since 2027-01-15T08:00:00.000Z --until 2027-01-15T08:00:09")
	b.count("#clock .request", 10)
	b.click("#clock .request[data-n='3']")
	b.shows("dialog h2", "r2000")
	b.checkPage()
}

func checkCopy(b *browser) {
	want := conversation(0)[2]
	b.openLive(want)
	want = new(*want)
	want.Arrivals = nil
	// The second is how a page that came over plain HTTP from another machine finds the clipboard.
	for i, clipboard := range []string{"{writeText: async text => { window.copied = text }}", "undefined"} {
		b.click("#requests a")
		b.value(fmt.Sprintf("Object.defineProperty(navigator, 'clipboard', {value: %s, configurable: true})", clipboard))
		b.value("document.oncopy = () => { window.copied = String(getSelection()) }, window.copied = ''")
		b.click("dialog button", "Copy")
		b.expect("copied")
		got, err := recordtest.Read("-", strings.NewReader(b.value("copied")))
		servetest.Check(b.t, err)
		if len(got) != 1 || !reflect.DeepEqual(got[0], want) {
			b.t.Errorf("way %d copied %s", i+1, b.value("copied"))
		}
		b.closeDialog()
	}
}
