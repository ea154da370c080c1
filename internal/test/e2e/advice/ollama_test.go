//go:build unix

package advice

import (
	"net/http"
	"strings"
	"testing"

	"github.com/tokwire/tokwire/internal/engines"
	"github.com/tokwire/tokwire/internal/test/enginetest"
)

const (
	numParallel = "OLLAMA_NUM_PARALLEL"
	// family is no setting of Ollama's. It makes the model pass for one of another family.
	family = "family"
)

func startOllama(t enginetest.T, s settings) *enginetest.Engine {
	all := []string{numParallel + "=" + s[numParallel]}
	if s["num_batch"] != "" {
		all = append(all, "PARAMETER num_batch "+s["num_batch"])
	}
	engine := enginetest.Ollama(t, all...)
	if s[family] != "" {
		body := `{"model":"tiny","from":"tiny","stream":false,"info":{"model_family":"` + s[family] + `"}}`
		res, err := http.Post(engine.URL+"/api/create", "application/json", strings.NewReader(body))
		if err != nil {
			t.Fatal(err)
		}
		res.Body.Close()
	}
	return engine
}

// This release does not report its cache, so no remedy for a miss is printed for it.
func ollamaRemedies(t *testing.T) {
	const raise = "Raise " + numParallel
	fourSlots := settings{numParallel: "4"}
	queue := burst(2, 5, 450)
	newFleet(t, startOllama).try(t, []trial{{
		name: "few slots", setup: setup{settings: settings{numParallel: "1"}, traffic: queue},
		cause: "queue", ifBlurred: engines.Ollama.Remedy(engines.FewSlots), figure: firstToken,
		cures: []cure{{raise, setup{settings: fourSlots}}},
	}, {
		// More slots are asked for than there are requests, so the queue shows that the variable is ignored.
		name: "a model that has one slot", setup: setup{settings: settings{numParallel: "4", family: "qwen35"}, traffic: queue},
		cause: "queue", ifBlurred: engines.Ollama.Remedy(engines.FewSlots), figure: firstToken, otherCase: raise,
		cures: []cure{addReplica("For those, add a replica")},
	}, {
		name: "short prompts behind a long one", setup: setup{settings: settings{numParallel: "1"}, traffic: behind(1500, 5)},
		cause: "queue", ifBlurred: engines.Ollama.Remedy(engines.BehindPrompt), figure: firstToken,
		cures: []cure{sendApart("Send")},
	}, {
		name: "streams beside a long prompt", setup: setup{settings: fourSlots, traffic: amidStreams(100, true, alone(1, 1500, 2))},
		cause: "others_prefill", ifBlurred: engines.Ollama.Remedy(engines.LongPrompts), figure: longestGap,
		cures: []cure{{"lower num_batch in its Modelfile", setup{settings: settings{"num_batch": "128"}}}, sendApart("send")},
	}})
}
