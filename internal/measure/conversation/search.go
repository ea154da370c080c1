package conversation

import (
	"slices"
	"time"
)

const (
	// maxAdded is how many messages back a parent is looked for, apart from at the last reply.
	maxAdded = 32
	// endSlack is how long after its child began a turn may seem to end.
	endSlack = 500 * time.Millisecond

	// maxKeys is the most keys that one call of keys or looseKeys gives.
	maxKeys = 9
)

// The kinds of key by which a turn can be found.
const (
	byExact    hash = iota + 1 // all of its parts
	byWords                    // the gist of all its messages
	byStem                     // the gist of those before its new input
	byOpening                  // the gist of its first message
	byMark                     // any one mark of its new input
	byResponse                 // the id of its response
	byExamples                 // the gist of those before its new input, if it has answers and no parent
	byStored                   // the conversation that the server keeps for it
)

// search looks for the turn that a request continues, which is called its parent.
type search struct {
	next    *turn
	prompt  *Prompt
	began   time.Time
	session hash // it is part of every key, so that sessions never mix

	whole, answered prefix // all messages, and those before the last reply
	// recent has the longest prefixes, each at its length modulo maxAdded.
	recent [maxAdded]prefix
	// The gist of the messages before the new input, and before the answered one.
	stem, answeredStem hash

	best     *turn
	bestRank rank
}

// prefix stands for a prompt's first messages.
type prefix struct{ exact, words hash }

// start readies a zero search for the parent of next.
func (s *search) start(next *turn, req *Request) {
	p := &next.prompt
	s.next = next
	s.prompt = p
	s.began = req.Began
	s.session = join(req.Session.id, p.stored)
	for i, m := range p.messages {
		s.recent[i%maxAdded] = s.whole
		if i == p.input.start {
			s.stem = s.whole.words
		}
		if i == p.answered.start {
			s.answeredStem = s.whole.words
		}
		s.whole = prefix{exact: mix(s.whole.exact, hash(m.exact)), words: mix(s.whole.words, hash(m.words))}
		if i+1 == p.answered.end {
			s.answered = s.whole
		}
	}
	next.exact = s.whole.exact
	next.words = s.whole.words
}

func (s *search) key(kind, value hash) hash { return mix(mix(kind, s.session), value) }

func (s *search) exactKey(messages prefix) hash {
	return s.key(byExact, mix(mix(s.prompt.tools, s.prompt.system), messages.exact))
}

// keys appends the keys by which later requests may look for this one, apart from the loose ones.
func (s *search) keys(keys []hash, response hash) []hash {
	p := s.prompt
	if response != 0 {
		keys = append(keys, mix(byResponse, response))
	}
	if p.stored != 0 {
		keys = append(keys, s.key(byStored, 0))
	}
	if p.isPartial() {
		return keys
	}
	if s.best == nil && p.hasReply() {
		keys = append(keys, s.key(byExamples, s.stem))
	}
	return append(keys, s.exactKey(s.whole), s.key(byWords, s.whole.words))
}

// looseKeys appends the keys that can survive a change of the history, for the turn in which this input was new.
func (s *search) looseKeys(keys []hash, in *input, stem hash) []hash {
	if s.prompt.isPartial() {
		return keys
	}
	if in.start > 0 {
		keys = append(keys, s.key(byStem, stem), s.key(byOpening, hash(s.prompt.messages[0].words)))
	}
	marks := [...]hash{in.first.words, in.first.callID, in.first.head, in.first.tail, in.last.words, in.last.head, in.last.tail}
	for i, mark := range marks {
		if mark != 0 && !slices.Contains(marks[:i], mark) {
			keys = append(keys, s.key(byMark, mark))
		}
	}
	return keys
}

// find returns the parent, and the conversation that the request belongs to. A first turn has no parent, but a
// retry may give it a conversation.
func (s *search) find(x index) (*turn, *conversation) {
	s.findParent(x)
	if s.best != nil {
		return s.best, s.best.conversation
	}
	// The same first request is someone else's, unless it has just failed.
	if same := s.sameRequest(x); same != nil && same.failed && same.end.Before(s.began) {
		return nil, same.conversation
	}
	return nil, nil
}

// sameRequest returns the latest turn with the very same parts, or nil.
func (s *search) sameRequest(x index) *turn {
	for t := range x.turns(s.exactKey(s.whole)) {
		return t
	}
	return nil
}

// findParent tries the surest evidence first.
func (s *search) findParent(x index) {
	p := s.prompt
	if p.previousResponse != 0 {
		s.considerAll(x, mix(byResponse, p.previousResponse))
	}
	if !p.isPartial() {
		s.findByMessages(x)
	}
	if s.best == nil && p.stored != 0 {
		s.considerAll(x, s.key(byStored, 0))
	}
}

func (s *search) findByMessages(x index) {
	p := s.prompt
	count := len(p.messages)
	for length := count - 1; length > max(p.answered.end, count-maxAdded) && s.best == nil; length-- {
		s.considerPrefix(x, s.recent[length%maxAdded])
	}
	if s.best == nil && p.hasReply() {
		s.considerPrefix(x, s.answered)
	}
	if s.best == nil && p.hasReply() {
		s.considerChanged(x)
	}
	// The turns between may have gone past us.
	for length := p.answered.end - 1; length > max(0, count-maxAdded) && s.best == nil; length-- {
		s.considerPrefix(x, s.recent[length%maxAdded])
	}
}

// considerPrefix looks at the turns whose messages the request starts with.
func (s *search) considerPrefix(x index, messages prefix) {
	for _, key := range [...]hash{s.exactKey(messages), s.key(byWords, messages.words)} {
		for t := range x.turns(key) {
			likeness := 0
			if t.exact == messages.exact {
				likeness = 1
			}
			s.consider(t, likeness)
		}
	}
}

// considerChanged looks at the turns that the request may continue with a changed history.
func (s *search) considerChanged(x index) {
	var room [maxKeys]hash
	history := newHistory(s.prompt)
	for _, key := range s.looseKeys(room[:0], &s.prompt.answered, s.answeredStem) {
		for t := range x.turns(key) {
			if likeness := history.likeness(t); likeness > 0 {
				s.consider(t, likeness)
			}
		}
	}
}

func (s *search) considerAll(x index, key hash) {
	for t := range x.turns(key) {
		s.consider(t, 0)
	}
}

// rank orders candidates for the parent. Its earlier elements count more.
type rank [8]int64

func (s *search) consider(t *turn, likeness int) {
	sameSetup := oneIf(t.prompt.system == s.prompt.system) + oneIf(t.prompt.tools == s.prompt.tools) +
		oneIf(t.model == s.next.model) + oneIf(t.api == s.next.api)
	input := &s.prompt.input
	madeTheCall := t.call != 0 && (t.call == input.first.callID || t.call == input.last.callID)
	r := rank{
		int64(likeness),
		oneIf(madeTheCall),
		oneIf(t.end.Before(s.began.Add(endSlack))),
		sameSetup,
		oneIf(!t.failed),
		oneIf(!t.continued),
		oneIf(t.upstream == s.next.upstream),
		t.end.UnixNano(),
	}
	if s.best == nil || slices.Compare(r[:], s.bestRank[:]) > 0 {
		s.best = t
		s.bestRank = r
	}
}

func oneIf(condition bool) int64 {
	if condition {
		return 1
	}
	return 0
}
