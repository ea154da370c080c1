package sseparse

import "bytes"

// outputItem is what matters of an item in the output of Responses.
//
// A reasoning item is no output by itself. Its announcement does not show that a token is ready, and its encrypted
// content comes when the reasoning is over. Its tokens are counted in usage, as reasoning that was never streamed.
type outputItem struct {
	kind, callID           []byte
	execution, environment []byte // where a search for tools, or a shell, runs
	nameSize               int    // of the tool, or of the file that it patches
	inputSize              int
}

// decodeItem reads an item, and remembers whether it leaves the client a tool to run.
func (d *Decoder) decodeItem(s *scanner) (item outputItem) {
	for ok := s.enter('{'); ok; ok = s.more('}') {
		switch string(s.name()) {
		case "type":
			item.kind = s.quoted()
		case "call_id":
			item.callID = s.quoted()
		case "execution":
			item.execution = s.quoted()
		case "environment":
			item.environment = s.quotedIn("type")
		case "name":
			item.nameSize = s.size()
		case "operation":
			item.nameSize = len(s.quotedIn("path"))
		case "action", "actions", "arguments":
			if !s.null() {
				item.inputSize += rawSize(s)
			}
		default:
			s.skip()
		}
	}
	d.calledTool = d.calledTool || item.isForClient()
	d.answer.addItem(&item)
	return item
}

// isForClient reports whether the item calls a tool that the client must run.
func (item *outputItem) isForClient() bool {
	switch string(item.kind) {
	case "function_call", "local_shell_call", "apply_patch_call", "computer_call":
		return true
	case "custom_tool_call": // xAI gives this type to the searches of X that it runs itself
		return !bytes.HasPrefix(item.callID, []byte("xs_call"))
	case "shell_call":
		return !bytes.HasPrefix(item.environment, []byte("container"))
	case "tool_search_call":
		return string(item.execution) == "client"
	}
	return false
}

// comesWhole reports whether the item is a call that has no deltas, so that its output is first seen when it is done.
func (item *outputItem) comesWhole() bool {
	switch string(item.kind) {
	case "local_shell_call", "computer_call", "tool_search_call":
		return true
	}
	return false
}
