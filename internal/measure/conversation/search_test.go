package conversation

import (
	"fmt"
	"slices"
	"testing"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/sseparse"
)

// turns returns the messages of a plain conversation's nth request. Its texts start with who.
func turns(who string, n int) []string {
	messages := []string{"u:" + who + " asks 1"}
	for i := 1; i < n; i++ {
		messages = append(messages, fmt.Sprintf("a:%s gets %d", who, i), fmt.Sprintf("u:%s asks %d", who, i+1))
	}
	return messages
}

func nth(who string, n int) string { return chat(turns(who, n)...) }

func under(system string, n int) string {
	return chat(slices.Insert(turns("ann", n), 0, "s:"+system)...)
}

func TestWhoContinuesWhom(t *testing.T) {
	failed := func(body string) step { return step{body: body, outcome: accounting.HTTPError} }
	examples := func(question string) string {
		return chat("u:Translate this sentence into French, please: one", "a:un", "u:Translate this sentence into French, please: two", "a:deux",
			"u:Translate this sentence into French, please: "+question)
	}
	var long []any
	for n := 1; n <= 8; n++ {
		long = append(long, nth("ann", n))
	}
	expectPlaces(t, []story{
		{"two users in turn", of(nth("ann", 1), nth("bob", 1), nth("ann", 2), nth("bob", 2), nth("bob", 3)), "A1 B1 A2 B2 B3"},
		{"the same opening", of(chat("u:hi"), chat("u:hi"), chat("u:hi", "a:yes?", "u:x"), chat("u:hi", "a:yes?", "u:y"),
			chat("u:hi", "a:yes?", "u:x", "a:ok", "u:z")), "A1 B1 B2 A2 B3"},
		{"the same opening under two system prompts", of(under("one", 1), under("two", 1), under("one", 2), under("one", 2)), "A1 B1 A2 A2"},
		{"a retry", of(nth("ann", 1), failed(nth("ann", 2)), nth("ann", 2), nth("ann", 3)), "A1 A2 A2 A3"},
		{"a retry of the first request", of(failed(nth("ann", 1)), nth("ann", 1), nth("ann", 1)), "A1 A1 B1"},
		{"a retry of a changed request", of(under("9:00", 1), failed(under("9:01", 2)), under("9:02", 2), under("9:03", 3)), "A1 A2:system A2:system A3:system"},
		{"a branch", of(nth("ann", 1), nth("ann", 2), nth("ann", 3), chat("u:ann asks 1", "a:ann gets 1", "u:no, this"), nth("ann", 4),
			chat("u:ann asks 1", "a:ann gets 1", "u:no, this", "a:ok", "u:go on")), "A1 A2 A3 A2 A4 A3"},
		{"a branch from long ago", append(long, chat("u:ann asks 1", "a:ann gets 1", "u:no, this")), "A1 A2 A3 A4 A5 A6 A7 A8 A2"},
		{"a sub-agent interleaves", of(under("main", 1), chat("s:explore", "u:find it"), under("main", 2),
			chat("s:explore", "u:find it", call("c1", "{}"), "t:c1:here"), under("main", 3)), "A1 B1 A2 B2 A3"},
		{"titles and compactions that are alike", of(nth("ann", 1), chat("s:title", "u:name it"), nth("ann", 2), chat("s:title", "u:name it"), nth("ann", 3)), "A1 B1 A2 C1 A3"},
		{"a second message before any reply", of(chat("u:one"), chat("u:one", "u:two")), "A1 A2"},
		{"one context, two questions", of(chat("u:context", "u:one"), chat("u:context", "u:two")), "A1 B1"},
		{"prompts that share their examples", of(examples("three"), examples("four"), examples("three")), "A1 B1 C1"},
		{"a turn that went past us", of(nth("ann", 1), nth("ann", 3), nth("ann", 4)), "A1 A2 A3"},
		{"a conversation that we join late", of(nth("ann", 5), nth("ann", 6)), "A1 A2"},
		{"only the last words in common", of(chat("u:ann", "a:x", "u:go on"), chat("u:bob", "a:y", "u:go on", "a:z", "u:go on")), "A1 B1"},
		{"a reply that the model is to complete", of(chat("u:one", "a:{"), chat("u:one", "a:{}", "u:two", "a:{")), "A1 A2:messages[1]"},
		{"replies that many users get", of(chat("u:hi", "a:42", "u:bob", "a:42", "u:go on"), chat("u:hi", "a:long 42", "u:ann", "a:long 42", "u:go on"),
			chat("u:hi", "a:42", "u:ann", "a:42", "u:go on", "a:42", "u:more")), "A1 B1 B2:messages[1]"},
		{"one opening on two upstreams", of(step{body: nth("all", 1), upstream: "a"}, step{body: nth("all", 1), upstream: "b"},
			step{body: nth("all", 2), upstream: "a"}), "A1 B1 A2"},
		{"one opening with two sets of tools", of(with(`"tools":["a"]`, under("9:00", 1)), with(`"tools":["b"]`, under("9:00", 1)),
			with(`"tools":["a"]`, under("9:01", 2))), "A1 B1 A2:system"},
		{"another model", of(step{body: nth("ann", 1), model: "a"}, step{body: nth("ann", 2), model: "b"}), "A1 A2:model"},
		{"no history", of(`{"prompt":"hi"}`, `{"messages":[]}`, `[]`), "- - -"},
	})
}

func TestOnePromptAThousandTimes(t *testing.T) {
	for _, body := range []string{nth("load", 1), nth("load", 3), chat("u:hello", "a:hello", "u:hello")} {
		tr := newTraffic(10000)
		seen := map[string]bool{}
		for range 1000 {
			r := tr.send(step{body: body, prompt: 500, cached: new(0)})
			if r.Turn != 1 || r.CacheMiss != "" || r.ReusableTokens != nil || r.Changed != "" || seen[r.Conversation] {
				t.Fatalf("%s: %+v", body, r)
			}
			seen[r.Conversation] = true
		}
	}
}

func TestManyUsersWithOneScript(t *testing.T) {
	tr := newTraffic(1000)
	turnsOf := map[string]int{}
	for n := 1; n <= 3; n++ {
		for range 200 {
			r := tr.send(step{body: nth("all", n)})
			turnsOf[r.Conversation]++
			if r.Turn != n || turnsOf[r.Conversation] != n {
				t.Fatalf("request %d of its conversation is turn %d, not %d", turnsOf[r.Conversation], r.Turn, n)
			}
		}
	}
}

func TestIDsDecide(t *testing.T) {
	in := func(session, body string, more ...string) step {
		return step{body: body, header: append([]string{"X-Claude-Code-Session-Id", session}, more...)}
	}
	codex := func(thread, body string) step {
		return step{body: body, header: []string{"Session-Id", "1", "Thread-Id", thread}}
	}
	called := func(id, body string) step { return step{body: body, answer: sseparse.Answer{CallID: []byte(id)}} }
	agent := []string{"X-Claude-Code-Agent-Id", "7"}
	next := func(id, previous string) step {
		return step{body: fmt.Sprintf(`{"previous_response_id":%q,"input":"go on"}`, previous), responseID: id}
	}
	const stored = `{"conversation":"c1","input":"go on"}`
	expectPlaces(t, []story{
		{"two sessions with one script", of(in("1", nth("all", 1)), in("2", nth("all", 1)), in("1", nth("all", 2)), in("3", nth("all", 3))), "A1 B1 A2 C1"},
		{"a compaction starts afresh", of(in("1", under("main", 1)), in("1", under("main", 2)), in("1", chat("s:main", "u:the summary"))), "A1 A2 B1"},
		{"a title on the side", of(in("1", under("main", 1)), in("1", chat("s:title", "u:name it")), in("1", under("main", 2))), "A1 B1 A2"},
		{"an errand that has a history", of(in("1", nth("ann", 1)), in("1", nth("errand", 3)), in("1", nth("ann", 2))), "A1 B1 A2"},
		{"many users under one id", of(in("1", chat("s:rules", "u:ann")), in("1", chat("s:rules", "u:bob")),
			in("1", chat("s:rules", "u:ann", "a:x", "u:more")), in("1", chat("s:rules", "u:bob", "a:x", "u:more"))), "A1 B1 A2 B2"},
		{"Codex's sub-agents, forked from their root", of(codex("root", nth("ann", 1)), codex("root", nth("ann", 2)),
			codex("child 1", nth("ann", 3)), codex("child 2", nth("ann", 3)), codex("root", nth("ann", 3))), "A1 A2 B1 C1 A3"},
		{"a hand-off, after an older run with the same opening and tools", of(called("c1", with(`"tools":["refund"]`, under("refunds", 1))),
			called("c2", with(`"tools":["hand_off"]`, under("triage", 1))),
			with(`"tools":["refund"]`, chat("s:refunds", "u:ann asks 1", call("c2", "{}"), "t:c2:done"))), "A1 B1 B2:tools"},
		{"a sub-agent", of(in("1", nth("ann", 1)), in("1", nth("sub", 1), agent...), in("1", nth("ann", 2)), in("1", nth("sub", 2), agent...)), "A1 B1 A2 B2"},
		{"previous responses", of(step{body: `{"input":"hi"}`, responseID: "r1"}, step{body: `{"input":"hi"}`, responseID: "r2"},
			next("r3", "r1"), next("r4", "r3"), next("r5", "r1"), next("r6", "unknown"), next("r7", "r6")), "A1 B1 A2 A3 A2 C1 C2"},
		{"Anthropic's threads", of(step{body: with(`"system":"rules","thread":{"type":"create"}`, chat("u:hi")), responseID: "m1"},
			step{body: with(`"thread":{"type":"continue","previous_message_id":"m1"}`, chat("u:more")), responseID: "m2"},
			with(`"system":"other","thread":{"type":"continue","previous_message_id":"m2"}`, chat("u:more"))), "A1 A2 A3:system"},
		{"a conversation on the server", of(stored, `{"conversation":{"id":"c2"},"input":"go on"}`, stored, stored), "A1 B1 A2 A3"},
	})
}

func TestEachAPI(t *testing.T) {
	loop := func(format, first, reply, result string) []any {
		return of(fmt.Sprintf(format, "9:00", first), fmt.Sprintf(format, "9:00", first+","+reply+","+result),
			fmt.Sprintf(format, "9:01", first+","+reply+","+result+","+reply+","+result))
	}
	const want = "A1 A2 A3:system"
	expectPlaces(t, []story{
		{"chat and Ollama", loop(`{"messages":[{"role":"developer","content":%q},%s]}`, messageJSON("u:hi"), call("c1", "{}"), messageJSON("t:c1:ok")), want},
		{"Responses", loop(`{"instructions":%q,"input":[%s]}`, `{"type":"message","role":"user","content":[{"type":"input_text","text":"hi"}]}`,
			`{"type":"reasoning","id":"rs_1","summary":[]},{"type":"function_call","call_id":"c1","name":"f","arguments":"{}"}`,
			`{"type":"function_call_output","call_id":"c1","output":"ok"}`), want},
		{"Responses, from a string", of(`{"input":"hi"}`, `{"input":`+listOf([]string{"u:hi", "a:yes?", "u:more"})+`}`), "A1 A2"},
		{"Messages", loop(`{"system":[{"type":"text","text":%q}],"messages":[%s]}`, messageJSON("u:hi"),
			`{"role":"assistant","content":[{"type":"tool_use","id":"c1","name":"f","input":{}}]}`,
			`{"role":"user","content":[{"type":"tool_result","tool_use_id":"c1","content":"ok"}]}`), want},
		{"Gemini", loop(`{"systemInstruction":{"parts":[{"text":%q}]},"contents":[%s]}`, `{"parts":[{"text":"hi"}]}`,
			`{"role":"model","parts":[{"functionCall":{"name":"f","args":{}},"thoughtSignature":"x"}]}`,
			`{"role":"user","parts":[{"functionResponse":{"name":"f","response":{"r":1}}}]}`), want},
		{"Converse", loop(`{"system":[{"text":%q},{"cachePoint":{"type":"default"}}],"messages":[%s]}`, `{"role":"user","content":[{"text":"hi"}]}`,
			`{"role":"assistant","content":[{"toolUse":{"toolUseId":"c1","name":"f","input":{}}}]}`,
			`{"role":"user","content":[{"toolResult":{"toolUseId":"c1","content":[{"json":{"r":1}}]}}]}`), want},
	})
}

// Each story also has a second user, who is the more recent, so that a match by chance would go to the wrong one.
func TestHowClientsChangeHistory(t *testing.T) {
	const (
		toolA    = `{"type":"function","function":{"name":"a","parameters":{"x":1,"y":2}}}`
		toolB    = `{"type":"function","function":{"name":"b"}}`
		reminder = "<reminder>be brief</reminder>"
	)
	tools := func(list string, n int) string { return with(`"tools":[`+list+`]`, nth("ann", n)) }
	toolsItem := func(list string) string {
		return `{"type":"additional_tools","role":"developer","tools":[` + list + `]}`
	}
	blocks := func(role, list string) string { return `{"role":"` + role + `","content":[` + list + `]}` }
	text := func(s string) string { return `{"type":"text","text":"` + s + `"}` }
	marked := func(s string) string { return with(`"cache_control":{"type":"ephemeral"}`, text(s)) }
	thinking := func(s string) string { return with(`"reasoning_content":"hmm"`, messageJSON("a:"+s)) }
	loop := []string{"u:fix it", call("call_1", `{"a":1,"b":2}`), "t:call_1:a long result", call("call_2", "{}"), "t:call_2:another long result"}
	before := chat(loop...)
	after := func(changes map[int]string) string {
		messages := append(slices.Clone(loop), call("call_3", "{}"), "t:call_3:done")
		for i, m := range changes {
			messages[i] = m
		}
		return chat(messages...)
	}
	for _, c := range []struct{ name, before, after, want string }{
		{"a per-request value in the first system block", with(`"system":[`+text("cch=1")+`,`+text("rules")+`]`, nth("ann", 1)),
			with(`"system":[`+text("cch=2")+`,`+text("rules")+`]`, nth("ann", 2)), "system"},
		{"cache_control moves", chat(blocks("user", marked("one"))), chat(blocks("user", text("one")), "a:ok", blocks("user", marked("two"))), ""},
		{"a string becomes a block", chat("u:one"), chat(blocks("user", text("one")), "a:ok", "u:two"), ""},
		{"and back, and an index appears", chat(blocks("user", with(`"index":0`, text("one")))), chat("u:one", "a:ok", "u:two"), ""},
		{"a message's members reorder, and nulls appear", chat("u:one"), chat(`{"content":"one","name":null,"role":"user"}`, "a:ok", "u:two"), ""},
		{"the date changes", under("Friday", 3), under("Saturday", 4), "system"},
		{"retrieved text rewrites the system prompt", under("about cats", 1), under("about dogs, at length", 2), "system"},
		{"tools reorder", tools(toolA+","+toolB, 2), tools(toolB+","+toolA, 3), "tools"},
		{"or as Codex sends them", chat(toolsItem(toolA+","+toolB), "s:rules", "u:one"), chat(toolsItem(toolB+","+toolA), "s:rules", "u:one", "a:x", "u:two"), "tools"},
		{"a setting that reaches the cache's key", with(`"cache_salt":"a"`, nth("ann", 1)), with(`"cache_salt":"b"`, nth("ann", 2)), "settings"},
		{"or the template", nth("ann", 1), with(`"chat_template_kwargs":{"enable_thinking":false}`, nth("ann", 2)), "settings"},
		{"or neither, on this engine", with(`"tool_choice":"auto","seed":1,"cache_salt":null`, nth("ann", 1)), with(`"tool_choice":"none"`, nth("ann", 2)), ""},
		{"tools swap at an equal count", tools(toolA, 2), tools(toolB, 3), "tools"},
		{"keys reorder in a schema", tools(toolA, 2), tools(`{"type":"function","function":{"name":"a","parameters":{"y":2,"x":1}}}`, 3), "tools"},
		{"keys reorder in arguments", before, after(map[int]string{1: call("call_1", `{"b":2,"a":1}`)}), "messages[1]"},
		{"keys reorder in a result", chat("u:go", call("c", "{}"), `t:c:{"a":1,"b":2}`), chat("u:go", call("c", "{}"), `t:c:{"b":2,"a":1}`, "a:ok", "u:thanks"), "messages[2]"},
		{"reasoning is always dropped", chat("u:one", "a:x", "u:two"), chat("u:one", "a:x", "u:two", "a:y", "u:three"), ""},
		{"or at the next user turn", chat("u:one", thinking("x"), "u:two", thinking("y"), "u:three"),
			chat("u:one", "a:x", "u:two", "a:y", "u:three", thinking("z"), "u:four"), "messages[1]"},
		{"as a block", chat("u:one", blocks("assistant", `{"type":"thinking","thinking":"hmm","signature":"s"},`+text("x")), "u:two"),
			chat("u:one", "a:x", "u:two", "a:y", "u:three"), "messages[1]"},
		{"as tags in the text", chat("u:one", "a:<think>hmm</think>x", "u:two"), chat("u:one", "a:x", "u:two", "a:y", "u:three"), "messages[1]"},
		{"in a long chat", chat("u:one", "a:<think>hmm</think>\nx", "u:two", "a:<think>so</think>y", "u:three"),
			chat("u:one", "a:x", "u:two", "a:y", "u:three", "a:z", "u:four"), "messages[1]"},
		{"as an item", chat("u:one", `{"type":"reasoning","encrypted_content":"e"}`, "a:x", "u:two"), chat("u:one", "a:x", "u:two", "a:y", "u:three"), "messages[1]"},
		{"a reminder moves in the text", chat("u:one", "a:x", "u:two\n"+reminder), chat("u:one", "a:x", "u:two", "a:y", "u:three\n"+reminder), "messages[2]"},
		{"as a block of the opening", chat(blocks("user", text("one")+","+text(reminder))), chat("u:one", "a:x", blocks("user", text("two")+","+text(reminder))), "messages[0]"},
		{"as a message", chat("u:one", "a:x", "u:two", "u:"+reminder), chat("u:one", "a:x", "u:two", "a:y", "u:three", "u:"+reminder), "messages[3]"},
		{"the opening loses a prefix", chat("u:[Fri 09:00] one"), chat("u:one", "a:x", "u:[Fri 09:01] two"), "messages[0]"},
		{"a later message does", chat("u:one", "a:x", "u:A note.\ntwo"), chat("u:one", "a:x", "u:two", "a:y", "u:A note.\nthree"), "messages[2]"},
		{"hook text changes shape", chat("u:one", "a:x", blocks("user", text("hook")+","+text("two"))), chat("u:one", "a:x", "u:hook\ntwo", "a:y", "u:three"), "messages[2]"},
		{"or loses a newline", chat("u:hook\n"), chat("u:hook", "a:x", "u:two"), "messages[0]"},
		{"a system message appears on the way", chat("u:one", "a:x", "u:two"), chat("u:one", "a:x", "s:mind this", "u:two", "a:y", "u:three"), "messages[2]"},
		{"or at the end", chat("u:one"), chat("u:one", "a:x", "u:two", "s:mind this"), ""},
		{"old results are cut", before, after(map[int]string{2: "t:call_1:a long"}), "messages[2]"},
		{"or all replaced", before, after(map[int]string{2: "t:call_1:[cleared]", 4: "t:call_2:[cleared]"}), "messages[2]"},
		{"an image is pruned", chat(blocks("user", text("see")+`,{"type":"image_url","image_url":{"url":"data:x"}}`), "a:x", "u:two"),
			chat("u:see", "a:x", "u:two", "a:y", "u:three"), "messages[0]"},
		{"the opening is edited", nth("ann", 2), chat(slices.Replace(turns("ann", 3), 0, 1, "u:other words")...), "messages[0]"},
		{"the last message is", nth("ann", 2), chat(slices.Replace(turns("ann", 3), 2, 3, "u:other words")...), "messages[2]"},
		{"a window drops the oldest", chat(turns("ann", 5)[2:]...), chat(turns("ann", 6)[4:]...), "messages[0]"},
		{"all but the last exchange", chat(turns("ann", 5)[6:]...), chat(turns("ann", 6)[8:]...), "messages[0]"},
		{"but keeps the task", nth("ann", 5), chat(slices.Delete(turns("ann", 6), 1, 5)...), "messages[1]"},
		{"ids lose their underscores", before, after(map[int]string{1: call("call1", `{"a":1,"b":2}`), 2: "t:call1:a long result",
			3: call("call2", "{}"), 4: "t:call2:another long result"}), "messages[1]"},
	} {
		want := "A1 B1 A2"
		if c.want != "" {
			want += ":" + c.want
		}
		expectPlaces(t, []story{{c.name, of(c.before, chat("u:bob\n"+reminder, "a:x", "u:"+reminder), c.after), want}})
	}
}

func TestWhatIsNewInAFirstTurn(t *testing.T) {
	tr := newTraffic(100)
	for _, c := range []struct{ body, want string }{
		{chat("s:rules", "u:one"), ""}, // there is nothing to compare it with
		{chat("s:rules", "u:two"), "messages[1]"},
		{chat("s:rules", "u:one"), ""},
		{chat("s:rules at 9:00", "u:one"), "system"},
		{with(`"tools":[{"name":"a"}]`, chat("s:rules", "u:one")), "tools"},
	} {
		if got := tr.send(step{body: c.body}).Changed; got != c.want {
			t.Errorf("%s: %q", c.body, got)
		}
	}
}

func TestTheShareOfASetupThatOthersHad(t *testing.T) {
	const system, image = "s:123456789", `{"role":"user","content":[{"type":"image_url","image_url":{"url":"data:x"}}]}`
	tr := newTraffic(100)
	for i, c := range []struct {
		body string
		want float64
	}{
		{chat(system, "u:a"), 0},
		{chat(system, "u:b"), 0.9},
		{chat(system, "u:b", "a:1234", "u:1234"), 0.5},
		{chat("s:another", "u:c"), 0},
		{chat("u:d"), 0},
		{chat(system, image), 0},
		{with(`"tools":[{"a":10}]`, chat(system, "u:e")), 0},
		{with(`"tools":[{"a":10}]`, chat(system, "u:f")), 0.95},
		{with(`"previous_response_id":"gone"`, chat(system, "u:g")), 0},
	} {
		if got := tr.send(step{body: c.body}).SetupShare; got != c.want {
			t.Errorf("request %d: got %v, want %v", i+1, got, c.want)
		}
	}
}
