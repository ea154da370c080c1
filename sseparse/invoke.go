package sseparse

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"slices"
)

// BedrockInvoke is the InvokeModel API of Amazon Bedrock, which carries each model's own format.
const BedrockInvoke API = "invoke"

var invokeDialect = dialect{
	api:         BedrockInvoke,
	routes:      []string{"/invoke", "/invoke-with-response-stream"},
	streamRoute: "/invoke-with-response-stream",
	modelAfter:  []string{"/model/"},
	decode:      (*Decoder).decodeInvoke,
	headers: &headerNames{
		input:      "x-amzn-bedrock-input-token-count",
		cacheRead:  "x-amzn-bedrock-cache-read-input-token-count",
		cacheWrite: "x-amzn-bedrock-cache-write-input-token-count",
		output:     "x-amzn-bedrock-output-token-count",
		totalMs:    "x-amzn-bedrock-invocation-latency",
	},
	traits: Traits{Operation: operationChat, ErrorBody: messageError},
}

// invokeState is what InvokeModel's events need of earlier ones.
type invokeState struct {
	chunk     []byte // the buffer for a decoded chunk
	output    int    // the model's own last count
	sawPrompt bool   // the model has given the prompt's size
}

// decodeInvoke reads a frame's payload, which holds the model's event in base64, or a whole response.
func (d *Decoder) decodeInvoke(s *scanner, e *Event) {
	if d.framing != AWSFrames {
		d.decodeModelEvent(s, e)
		return
	}
	encoded := s.quotedIn("bytes")
	if len(encoded) == 0 {
		return
	}
	if len(encoded) > maxEncoded {
		s.giveUp()
		return
	}
	chunk, err := d.invoke.decodeChunk(encoded)
	if err != nil {
		s.fail()
		return
	}
	payload := *s
	*s = scanner{b: chunk}
	d.decodeModelEvent(s, e)
	e.Members = e.Members[:0] // their places are not in Raw
	sound := s.atEnd()
	payload.tooLarge = payload.tooLarge || s.tooLarge
	*s = payload
	if !sound {
		s.fail()
	}
}

// decodeChunk takes what stands between the quotes of a string of base64.
func (v *invokeState) decodeChunk(encoded []byte) ([]byte, error) {
	if bytes.IndexByte(encoded, '\\') >= 0 { // some JSON writers escape / and =
		var chunk []byte
		quote := []byte{'"'}
		err := json.Unmarshal(slices.Concat(quote, encoded, quote), &chunk)
		return chunk, err
	}
	chunk, err := base64.StdEncoding.AppendDecode(v.chunk[:0], encoded)
	if cap(chunk) <= keptBytes {
		v.chunk = chunk
	}
	return chunk, err
}

// modelEvent is what a first reading finds in a model's event.
type modelEvent struct {
	// decode is set if the event is in the form of another API, and is to be read again as that.
	decode decodeFunc
	// choice and usage are for the models that have a form of their own.
	choice Choice
	usage  Usage
	failed bool // the finish reason stands for a failure
	// guarded is set if a guardrail intervened. The model may then give no reason of its own, or a plain stop.
	guarded bool

	// Bedrock adds its invocation metrics to the last event.
	isLast       bool
	bedrockUsage Usage
	bedrockClaim Claim
}

// decodeModelEvent tells the model by the event's members, since the name in the path may be that of a profile.
func (d *Decoder) decodeModelEvent(s *scanner, e *Event) {
	start := *s
	var m modelEvent
	m.read(s)
	if m.decode != nil {
		*s = start
		m.decode(d, s, e)
	} else {
		e.Usage = m.usage
		if m.choice != (Choice{}) {
			e.addChoice(s, &m.choice)
		}
	}
	if len(e.Choices) == 1 {
		// Mistral and DeepSeek have OpenAI's choices, but call the finish reason stop_reason.
		e.Choices[0].Finish = cmp.Or(e.Choices[0].Finish, m.choice.Finish)
	}
	if m.guarded {
		if len(e.Choices) == 0 {
			e.addChoice(s, &Choice{})
		}
		e.Choices[0].Finish = FinishContentFilter
	}
	e.Error = e.Error || m.failed
	d.invoke.output = max(d.invoke.output, e.Usage.Output.V)
	d.invoke.sawPrompt = d.invoke.sawPrompt || e.Usage.Prompt.OK
	if m.isLast {
		e.Done = true
		e.Claim = m.bedrockClaim
		d.invoke.complete(&e.Usage, &m.bedrockUsage)
	}
}

// read takes an object, or one of the objects in its list of results.
func (m *modelEvent) read(s *scanner) {
	for ok := s.enter('{'); ok; ok = s.more('}') {
		switch string(s.name()) {
		case "amazon-bedrock-invocationMetrics":
			m.isLast = s.peek() == '{'
			m.bedrockUsage = decodeBedrockFigures(s, &m.bedrockClaim)
		case "amazon-bedrock-guardrailAction":
			m.guarded = bytes.HasSuffix(s.quoted(), []byte("INTERVENED"))
		case "type":
			if isMessagesType(s.quoted()) {
				m.decode = (*Decoder).decodeMessages
			}
		case "messageStart", "contentBlockStart", "contentBlockDelta", "messageStop", "metadata", "stopReason":
			m.decode = (*Decoder).decodeConverse
			s.skip()
		case "choices":
			m.readList(s)
			m.decode = decodeOpenAI
		case "outputs", "results", "generations": // Mistral, Titan, Cohere
			m.readList(s)
		case "generation", "outputText", "completion", "text": // Llama, Titan, early Claude, the others
			m.choice.addContent(s.size())
		case "stop_reason", "completionReason", "finish_reason":
			reason, failed := readFinish(s.quoted())
			m.choice.Finish = cmp.Or(reason, m.choice.Finish)
			m.failed = m.failed || failed
		case "prompt_token_count":
			m.usage.Prompt = s.count()
		case "generation_token_count": // Llama's running count
			m.usage.Output = s.count()
		default:
			s.skip()
		}
	}
}

func (m *modelEvent) readList(s *scanner) {
	for ok := s.enter('['); ok; ok = s.more(']') {
		m.read(s)
	}
}

func isMessagesType(name []byte) bool {
	return bytes.HasPrefix(name, []byte("message")) || bytes.HasPrefix(name, []byte("content_block")) || string(name) == "error"
}

// complete gives the last event Bedrock's counts, where the model has given none or has stopped short of them.
func (v *invokeState) complete(u, bedrock *Usage) {
	if !v.sawPrompt {
		u.Prompt = bedrock.Prompt
		u.Cached = bedrock.Cached
	}
	if bedrock.Output.OK && bedrock.Output.V >= v.output {
		u.Output = bedrock.Output
	}
}
