package conversation

// sessionHeaders are those in which agents and gateways name a conversation. The first that a request has counts.
var sessionHeaders = [...]string{
	"x-dynamo-session-id",
	"x-claude-code-session-id",
	"x-opencode-session",
	"x-openwebui-chat-id",
	"x-conversation-id",
	"x-session-id",
	// Codex has used each of these.
	"conversation_id",
	"session_id",
	"session-id",
}

// subAgentHeaders tell apart the sub-agents of Claude Code and of Codex, which share their session's id.
var subAgentHeaders = [...]string{"x-claude-code-agent-id", "thread-id", "thread_id"}

// Session is what a request's headers say of its conversation. It narrows the search for the parent, and never makes
// unrelated histories one: a load tool may send all its users under one id. The zero value says nothing.
type Session struct{ id hash }

// Header gives the value of a request's header by its name in lower case, or nil.
type Header interface {
	Get(name string) []byte
}

// Session reads a request's headers.
func (t *Table) Session(h Header) Session {
	for _, name := range sessionHeaders {
		value := h.Get(name)
		if len(value) == 0 {
			continue
		}
		id := t.seed.bytes(value)
		for _, subAgent := range subAgentHeaders {
			id = mix(id, t.seed.bytes(h.Get(subAgent)))
		}
		return Session{id}
	}
	return Session{}
}
