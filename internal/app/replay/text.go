package replay

import (
	"math"
	"math/rand/v2"
	"strings"
)

// vocabulary has common words of one length, so that each takes as many tokens as any other, whether the model's tokens
// are words or bytes.
var vocabulary = strings.Fields(`the and for you not are all new was can has but our one may out use any see his who now get how
	its top had day two buy her add set map way off did car own end him per big law art old non why low man job too men box air yes hot say`)

// message is one of a made-up conversation. Its text is made again whenever it is sent, so that little is held.
type message struct {
	role   string
	runs   []words
	answer string // the engine's own, in place of runs
	tokens int    // of an answer
}

// words are the first of the endless text that a seed gives.
type words struct {
	seed  uint64
	count int
}

func (m message) text() string {
	var text strings.Builder
	text.WriteString(m.answer)
	for _, run := range m.runs {
		dice := rand.New(rand.NewPCG(run.seed, 0))
		for range run.count {
			if text.Len() > 0 {
				text.WriteByte(' ')
			}
			text.WriteString(vocabulary[dice.IntN(len(vocabulary))])
		}
	}
	return text.String()
}

func userMessage(count int) message {
	return message{role: "user", runs: []words{{rand.Uint64(), count}}}
}

// ruler says how the server counts a prompt.
type ruler struct {
	perPrompt, perMessage float64
	perWord               float64
	perAnswered           float64 // for each token of an answer, whose text may be cut into other tokens when it is sent back
	words, answered       float64 // the amounts that those two were learnt from
}

func amounts(messages []message) (words, answered float64) {
	for _, m := range messages {
		answered += float64(m.tokens)
		for _, run := range m.runs {
			words += float64(run.count)
		}
	}
	return words, answered
}

func (r ruler) tokens(messages []message) float64 {
	words, answered := amounts(messages)
	return r.perPrompt + r.perMessage*float64(len(messages)) + r.perWord*words + r.perAnswered*answered
}

// corrected returns the ruler once it has learnt from the server's count of a prompt.
func (r ruler) corrected(messages []message, counted int) ruler {
	// A count that is far off is of a prompt that the engine cut.
	missed := float64(counted) - r.tokens(messages)
	if math.Abs(missed) > float64(counted)/2 {
		return r
	}
	if words, answered := amounts(messages); answered == 0 {
		r.words += words
		r.perWord += missed / r.words
	} else {
		r.answered += answered
		r.perAnswered += missed / r.answered
	}
	return r
}

func (r ruler) wordsFor(tokens float64) int { return int(math.Round(tokens / r.perWord)) }

// beginning returns the messages that hold about the first tokens of a conversation. It shares no slice with them.
func (r ruler) beginning(messages []message, tokens float64) (kept []message) {
	// A template has about half of a message's own tokens before its text.
	left := tokens + r.perMessage/2 - r.perPrompt/2
	for _, m := range messages {
		left -= r.perMessage + float64(m.tokens)/2
		if left <= 0 {
			break
		}
		left -= float64(m.tokens) / 2
		runs := m.runs
		m.runs = nil
		for _, run := range runs {
			run.count = min(run.count, max(r.wordsFor(left), 0))
			left -= r.perWord * float64(run.count)
			m.runs = append(m.runs, run)
		}
		kept = append(kept, m)
	}
	return kept
}

// fill adds new words until the prompt has about so many tokens. Roles alternate, since some templates demand it.
func (r ruler) fill(messages []message, tokens float64) []message {
	if len(messages) == 0 || messages[len(messages)-1].role != "user" {
		messages = append(messages, message{role: "user"})
	}
	last := &messages[len(messages)-1]
	last.runs = append(last.runs, words{rand.Uint64(), max(r.wordsFor(tokens-r.tokens(messages)), 1)})
	return messages
}
