package browser_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/tokwire/tokwire/internal/test/enginetest"
	"github.com/tokwire/tokwire/internal/test/servetest"
)

var full = flag.Bool("full", false, "also plant incidents on llama-server, open a report of a million records, and check more in Firefox")

// engineRig is "tokwire serve" in front of llama-server, with its live page open.
type engineRig struct {
	t      *testing.T
	server *servetest.Server
	system string
}

func (b *browser) openEngine(engine *enginetest.Engine) *engineRig {
	server := servetest.Serve(b.t, servetest.Command(enginetest.Tokwire(b.t), "gpu1="+engine.Addr, "--tag", "user=header:X-User"))
	b.t.Cleanup(func() { b.open("about:blank") })
	b.open("http://" + server.Web + "/")
	return &engineRig{b.t, server, letters(0, 400)}
}

// letters makes a text of about as many tokens, which no cache has seen unless the seed was used before.
func letters(seed, n int) string {
	random := rand.New(rand.NewPCG(uint64(seed), 1))
	text := make([]byte, n)
	for i := range text {
		text[i] = 'a' + byte(random.IntN(26))
	}
	return string(text)
}

// ask sends a system prompt, and then the user's and the assistant's messages in turn. The id up to its dash is the user.
func (g *engineRig) ask(id string, tokens int, system string, history ...string) {
	messages := []object{{"role": "system", "content": system}}
	for i, content := range history {
		messages = append(messages, object{"role": []string{"user", "assistant"}[i%2], "content": content})
	}
	body, _ := json.Marshal(object{"model": enginetest.Model, "stream": true, "max_tokens": tokens, "messages": messages})
	req, _ := http.NewRequest(http.MethodPost, "http://"+g.server.Listen[0]+"/v1/chat/completions", strings.NewReader(string(body)))
	user, _, _ := strings.Cut(id, "-")
	req.Header = http.Header{"Content-Type": {"application/json"}, "X-Request-Id": {id}, "X-User": {user}}
	req.Close = true // llama-server closes connections unannounced
	if status, text, err := servetest.Do(http.DefaultClient, req); err != nil || status != http.StatusOK {
		g.t.Errorf("%s: %v, status %d: %s", id, err, status, text)
	}
}

// talk plays a conversation. From the turn clockFrom on, its system prompt begins with something new each time.
func (g *engineRig) talk(user string, turns, tokens, clockFrom int) {
	var history []string
	for turn := 1; turn <= turns; turn++ {
		system := g.system
		if turn >= clockFrom {
			system = fmt.Sprint(turn, " o'clock. ", system)
		}
		history = append(history, fmt.Sprint(user, " ", letters(turn, 20)))
		id := fmt.Sprint(user, "-", turn)
		g.ask(id, tokens, system, history...)
		// On a starved machine, the next turn could otherwise be over before this one has its place in the conversation.
		servetest.Eventually(g.t, "the record of "+id, func() bool { return strings.Contains(g.server.Out.String(), strconv.Quote(id)) })
		history = append(history, "I see.")
	}
}

// checkRealEngine judges no time, so that it holds on a busy machine. Its answers are too short to be taken for a buffer's
// if their tokens come all at once.
func checkRealEngine(b *browser) {
	g := b.openEngine(enginetest.SmallLlama(b.t, "-np", "1"))
	g.talk("ana", 3, 6, 3)
	b.shows("#tiles", "Requests 3 all ok")
	b.shows("#subject", "tiny · llamacpp · gpu1")
	b.count("#clock .request", 3)
	b.shows("#conversations", "user=ana changed 3")
	b.click("#requests tr", "ana-3")
	b.shows("dialog", "Where its time went", `because "system" changed`, "Output tokens 6", "Attribution exact")
	b.checkPage()
}
