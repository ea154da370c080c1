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
		var deck []int // Every word comes once before any comes again, so that their sizes even out soon.
		for i := range run.count {
			if i%len(vocabulary) == 0 {
				deck = dice.Perm(len(vocabulary))
			}
			if text.Len() > 0 {
				text.WriteByte(' ')
			}
			text.WriteString(vocabulary[deck[i%len(deck)]])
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

// beginning returns the messages that hold the first tokens of a conversation. It cuts no word, and shares no slice with them.
func (r ruler) beginning(messages []message, tokens float64) (kept []message) {
	// After its last text, a prompt ends that message and opens the answer, which is as much as a message has around it.
	left := tokens + r.perMessage - r.perPrompt
	for _, m := range messages {
		left -= r.perMessage + float64(m.tokens)/2
		if left <= 0 {
			break
		}
		left -= float64(m.tokens) / 2
		runs := m.runs
		m.runs = nil
		for _, run := range runs {
			run.count = min(run.count, max(int(math.Ceil(left/r.perWord)), 0))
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
	count := int(math.Round((tokens - r.tokens(messages)) / r.perWord))
	last.runs = append(last.runs, words{rand.Uint64(), max(count, 1)})
	return messages
}
