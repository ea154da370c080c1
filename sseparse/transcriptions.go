package sseparse

// Transcriptions is OpenAI's API for speech to text, translations included.
const Transcriptions API = "transcriptions"

var transcriptionsDialect = dialect{
	api:    Transcriptions,
	routes: []string{"/audio/transcriptions", "/audio/translations"},
	decode: (*Decoder).decodeTranscription,
	traits: Traits{Operation: "transcription", TakesForm: true, AnswersInText: true, ErrorBody: openAIError},
}

// decodeTranscription reads an event or a whole response. Only vLLM's events have a finish reason.
func (d *Decoder) decodeTranscription(s *scanner, e *Event) {
	start := *s
	var kind []byte
	var deltaSize, textSize int
	for ok := s.enter('{'); ok; ok = s.more('}') {
		var m Member
		s.member(&m)
		switch string(m.Name) {
		case "choices": // vLLM streams in the form of chat
			*s = start
			e.Members = e.Members[:0]
			decodeOpenAI(d, s, e)
			return
		case "type":
			kind = s.quoted()
		case "delta":
			deltaSize = s.size()
		case "text":
			textSize = s.size()
		case "usage": // one that gives the audio's length in seconds has no counts
			d.takeUsage(s, e)
		default:
			e.decodeCommon(s, m.Name)
		}
		e.addMember(s, &m)
	}
	var c Choice
	switch string(kind) {
	case "": // no event, but a whole response
		return
	case "transcript.text.delta", "transcription.text.delta": // the second is Mistral's
		c.addContent(max(deltaSize, textSize))
		d.sawDelta = true
	case "transcript.text.segment":
		e.ID = nil       // it is the segment's
		if !d.sawDelta { // or it repeats them
			c.addContent(textSize)
		}
	case "transcript.text.done", "transcription.done":
		e.Done = true
	case "error":
		e.Error = true
	}
	e.addChoice(s, &c)
}
