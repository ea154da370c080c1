package sseparse

import "bytes"

// Responses is OpenAI's API of that name.
const Responses API = "responses"

var responsesDialect = dialect{
	api:    Responses,
	routes: []string{"/responses", "/responses/compact"},
	decode: (*Decoder).decodeResponses,
	traits: Traits{Operation: operationChat, ErrorBody: openAIError},
}

// decodeResponses reads an event of OpenAI's Responses API, or a whole response object.
func (d *Decoder) decodeResponses(s *scanner, e *Event) {
	var c Choice
	var r responseEnding
	var kind []byte
	var deltaSize int
	var item outputItem
	for ok := s.enter('{'); ok; ok = s.more('}') {
		var m Member
		s.member(&m)
		switch string(m.Name) {
		case "type":
			kind = s.quoted()
		case "delta":
			deltaSize = s.size()
		case "timing_metrics":
			decodeSocketTimings(s, &e.Claim)
		case "item":
			item = d.decodeItem(s)
		case "response":
			for more := s.enter('{'); more; more = s.more('}') {
				d.responseMember(s, e, &r, s.name())
			}
		default:
			d.responseMember(s, e, &r, m.Name)
		}
		e.addMember(s, &m)
	}
	switch string(kind) {
	case "response.created":
		c.Opening = true
	case "response.output_item.added":
		c.addContent(item.nameSize)
	case "response.output_item.done":
		if item.comesWhole() {
			c.addContent(item.inputSize)
		}
	case "error", "response.failed":
		e.Error = true
		e.Done = true
	case "response.completed", "response.incomplete",
		"response.done": // OpenRouter
		d.finishResponse(e, &c, r)
		e.Done = true
	case "": // no event, but a whole response
		e.Queued = string(r.status) == "queued" || string(r.status) == "in_progress"
		if r.hasEnded() {
			d.finishResponse(e, &c, r)
		}
	case "response.reasoning_summary_text.delta":
		c.addReasoning(deltaSize)
		c.Summary = true
	default:
		if bytes.Contains(kind, []byte("reasoning")) {
			c.addReasoning(deltaSize)
		} else {
			c.addContent(deltaSize)
		}
	}
	e.addChoice(s, &c)
}

// responseEnding is how a response object says that it ended.
type responseEnding struct {
	status, reason []byte
}

func (r responseEnding) hasEnded() bool {
	switch string(r.status) {
	case "completed", "incomplete", "failed", "cancelled":
		return true
	}
	return r.reason != nil
}

func (d *Decoder) responseMember(s *scanner, e *Event, r *responseEnding, name []byte) {
	switch string(name) {
	case "status":
		r.status = s.quoted()
	case "incomplete_details":
		r.reason = s.quotedIn("reason")
	case "output":
		for ok := s.enter('['); ok; ok = s.more(']') {
			d.decodeItem(s)
		}
	case "usage":
		e.Usage = d.decodeUsage(s, e)
	case "metrics":
		decodeMetrics(s, &e.Claim)
	case "timings":
		decodeTimings(s, e)
	default:
		e.decodeCommon(s, name)
	}
}

func (d *Decoder) finishResponse(e *Event, c *Choice, r responseEnding) {
	switch {
	case string(r.status) == "failed", string(r.status) == "cancelled":
		e.Error = true
	case len(r.reason) > 0:
		e.setFinish(c, r.reason)
	case string(r.status) == "incomplete":
		c.Finish = FinishOther
	case d.calledTool:
		c.Finish = FinishToolCalls
	default:
		c.Finish = FinishStop
	}
}
