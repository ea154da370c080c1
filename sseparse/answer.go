package sseparse

import "bytes"

// Answer is what a response has shown of its place in a conversation.
type Answer struct {
	// CallID is the id of the first tool call that the client is to run, cut to 64 bytes. It is empty if there is none.
	CallID []byte
	// SeveralPasses is set if the server has run a tool itself. The prompt's count is then not its length, but a sum
	// over the model's passes.
	SeveralPasses bool
	// FirstPrompt is the prompt's count at the start of the stream, or 0 if the API gives none there.
	FirstPrompt int
}

// Answer returns what the events so far have shown. It is valid until the next Reset.
func (d *Decoder) Answer() Answer {
	a := &d.answer
	return Answer{CallID: a.callID[:a.callIDLength], SeveralPasses: a.severalPasses, FirstPrompt: a.firstPrompt}
}

type answerState struct {
	callID        [64]byte
	callIDLength  uint8
	severalPasses bool
	firstPrompt   int
}

func (a *answerState) addCall(id []byte) {
	if a.callIDLength == 0 {
		a.callIDLength = uint8(copy(a.callID[:], id))
	}
}

// addBlock takes the type of a block of Messages.
func (a *answerState) addBlock(kind []byte) {
	ranTool := bytes.HasSuffix(kind, []byte("_tool_use")) || bytes.HasSuffix(kind, []byte("_tool_result"))
	a.severalPasses = a.severalPasses || ranTool || string(kind) == "compaction"
}

// decodeBlocks reads the content of a whole message of Messages.
func (a *answerState) decodeBlocks(s *scanner) {
	for ok := s.enter('['); ok; ok = s.more(']') {
		for more := s.enter('{'); more; more = s.more('}') {
			switch string(s.name()) {
			case "type":
				a.addBlock(s.quoted())
			case "id":
				a.addCall(s.quoted())
			default:
				s.skip()
			}
		}
	}
}

// addItem takes an item of Responses.
func (a *answerState) addItem(item *outputItem) {
	if item.isForClient() {
		a.addCall(item.callID)
	} else if bytes.HasSuffix(item.kind, []byte("_call")) {
		a.severalPasses = true
	}
}

// toolCallsSize is outputSize for chat's tool calls.
func (a *answerState) toolCallsSize(s *scanner) (size int) {
	if s.peek() != '[' {
		return outputSize(s)
	}
	for ok := s.enter('['); ok; ok = s.more(']') {
		for more := s.enter('{'); more; more = s.more('}') {
			if name := s.name(); string(name) == "id" {
				a.addCall(s.quoted())
			} else {
				size += memberSize(s, name)
			}
		}
	}
	return size
}
