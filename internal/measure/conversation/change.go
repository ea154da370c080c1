package conversation

import (
	"slices"
	"strconv"
)

// The names of a prompt's parts, in the order in which they are compared.
const (
	partModel    = "model"
	partTools    = "tools"
	partSystem   = "system"
	partSettings = "settings"
	partMessages = "messages" // some message, where it is no longer known which
)

func (p *Prompt) partName(index int) string {
	return partMessages + "[" + strconv.Itoa(p.offset+index) + "]"
}

// setup is a set of the parts that stand before the messages.
type setup uint8

const (
	theModel setup = 1 << iota
	theTools
	theSystemHead
	theSystemBody
	theSettings
)

// change is how a turn differs from its parent, other than by adding to it.
type change struct {
	setup   setup
	message string // the name of the first that differs
}

// changeFrom compares a turn with its parent. Only the settings with these names count.
func changeFrom(parent, next *turn, settings []string) change {
	before, now := &parent.prompt, &next.prompt
	c := change{message: changedMessage(parent, now)}
	if parent.model != next.model {
		c.setup |= theModel
	}
	if before.tools != now.tools {
		c.setup |= theTools
	}
	if before.systemBody != now.systemBody {
		c.setup |= theSystemBody
	} else if before.system != now.system {
		c.setup |= theSystemHead
	}
	if slices.ContainsFunc(settings, func(name string) bool { return before.asks.setting(name) != now.asks.setting(name) }) {
		c.setup |= theSettings
	}
	return c
}

func (c change) without(parts setup) change { return change{c.setup &^ parts, c.message} }

// surelyOfSetup reports whether anything before the messages differs, other than a line that may be a harmless header.
func (c change) surelyOfSetup() bool { return c.setup&^theSystemHead != 0 }

// likeliest names the part that is to blame for a miss.
func (c change) likeliest() string {
	if c.surelyOfSetup() {
		return c.without(theSystemHead).first()
	}
	return c.first()
}

// first names the first part that differs, or returns "".
func (c change) first() string {
	switch {
	case c.setup&theModel != 0:
		return partModel
	case c.setup&theTools != 0:
		return partTools
	case c.setup&(theSystemHead|theSystemBody) != 0:
		return partSystem
	case c.setup&theSettings != 0:
		return partSettings
	}
	return c.message
}

func changedMessage(parent *turn, now *Prompt) string {
	before := &parent.prompt
	switch {
	case before.isPartial() || now.isPartial():
		return ""
	case before.messages == nil:
		return changeFromSummary(parent, now)
	}
	for i, m := range before.messages {
		if i == len(now.messages) || m.exact != now.messages[i].exact {
			return now.partName(i)
		}
	}
	return ""
}

func changeFromSummary(parent *turn, now *Prompt) string {
	var exact hash
	for _, m := range now.messages[:min(parent.length, len(now.messages))] {
		exact = mix(exact, hash(m.exact))
	}
	if exact != parent.exact {
		return partMessages
	}
	return ""
}

// openingMessages is how many of a prompt's first messages are compared with those of recent requests.
const openingMessages = 16

// openings remembers how recent prompts began. Each beginning has one slot, until another takes that.
type openings struct {
	slots [1 << 15]uint32
}

// add notes a prompt, and names its first part that no recent request for the model had in that place.
// It returns "" if there is none, or no recent request. knowsSetup says that one had its tools and its system prompt.
func (o *openings) add(t *turn) (novel string, knowsSetup bool) {
	p := &t.prompt
	beginning := t.model
	isNew := func(part hash) bool {
		beginning = mix(beginning, part)
		slot := &o.slots[beginning%hash(len(o.slots))]
		known := *slot == uint32(beginning>>32)
		*slot = uint32(beginning >> 32)
		return !known
	}
	isFirstRequest := isNew(0)
	if isNew(p.tools) && p.tools != 0 {
		novel = partTools
	}
	if isNew(p.system) && p.system != 0 && novel == "" {
		novel = partSystem
	}
	knowsSetup = novel == ""
	for i, m := range p.messages[:min(len(p.messages), openingMessages)] {
		if isNew(hash(m.exact)) && novel == "" {
			novel = p.partName(i)
		}
	}
	if isFirstRequest {
		return "", false
	}
	return novel, knowsSetup
}
