package sseparse

// decodeCohereGenerate reads an event of Cohere's /v1/generate, or a whole response. The last event holds the whole response.
func decodeCohereGenerate(_ *Decoder, s *scanner, e *Event) {
	var c Choice
	for ok := s.enter('{'); ok; ok = s.more('}') {
		var m Member
		s.member(&m)
		switch string(m.Name) {
		case "index":
			c.Index = s.count().V
		case "text":
			c.addContent(s.size())
		case "is_finished":
			e.Done = s.filled()
		case "finish_reason":
			e.setFinish(&c, s.quoted())
		case "response":
			for more := s.enter('{'); more; more = s.more('}') {
				cohereGenerateMember(s, e, s.name())
			}
		default:
			cohereGenerateMember(s, e, m.Name)
		}
		e.addMember(s, &m)
	}
	if c != (Choice{}) {
		e.addChoice(s, &c)
	}
}

// cohereGenerateMember reads a member of a whole response.
func cohereGenerateMember(s *scanner, e *Event, name []byte) {
	switch string(name) {
	case "generations":
		for ok := s.enter('['); ok; ok = s.more(']') {
			c := Choice{Index: len(e.Choices)}
			e.setFinish(&c, s.quotedIn("finish_reason"))
			e.addChoice(s, &c)
		}
	case "meta":
		e.Usage = decodeCohereUsage(s)
	default:
		e.decodeCommon(s, name)
	}
}
