package sim

const (
	chatPath        = "/v1/chat/completions"
	completionsPath = "/v1/completions"
	embeddingsPath  = "/v1/embeddings"
	messagesPath    = "/v1/messages"
	responsesPath   = "/v1/responses"
)

// engine is all that sets one server apart. Each has its own file.
type engine struct {
	routes  map[string]func(*exchange) // by path: what answers a POST
	pages   map[string]string          // by path: the body for a GET, where $MODEL and $ALWAYS_USAGE are those settings in JSON
	headers map[string]string
	metrics metricNames

	streamHeaders map[string]string // those that only a stream has
	calls         callStyle

	// refuse returns why the engine would answer 400, or "".
	refuse func(*request) string
	// errorBody is the body of a 400, with %s for the message as a JSON string.
	errorBody  string
	streamType string

	usageByDefault bool // include_usage is true in a stream_options that leaves it out
	usageFlag      bool // it has a server flag that sends usage unasked
	claims         bool // it reports timings of its own
	eventPerToken  bool // a step of several tokens is a burst of events
	hidesReasoning bool // reasoning is counted, but never sent
	oneChoice      bool // it ignores n
	pythonHTTP     bool // Python's http.server and json.dumps: HTTP/1.0, and spaces in the JSON
}

func engines() map[string]engine {
	return map[string]engine{
		"vllm":       vllm{}.engine(),
		"vllm-new":   vllm{newer: true}.engine(),
		"sglang":     sglangEngine(),
		"fastdeploy": fastDeployEngine(),
		"llamacpp":   llamaEngine(),
		"ollama":     ollamaEngine(),
		"strata":     strataEngine(),
		"openai":     openAIEngine(),
	}
}

const (
	eventStream     = "text/event-stream"
	eventStreamUTF8 = eventStream + "; charset=utf-8"
)

func modelList(owner string) string {
	return `{"object":"list","data":[{"id":$MODEL,"object":"model","created":0,"owned_by":"` + owner + `"}]}`
}

// refuseOptionsType is for engines that check types and nothing more.
func refuseOptionsType(r *request) string {
	if r.fields["stream_options"] != nil && r.options == nil {
		return "stream_options must be an object"
	}
	return ""
}

// refuseOptionsWithoutStream is vLLM's rule, which FastDeploy copied.
func refuseOptionsWithoutStream(r *request) string {
	if len(r.options) > 0 && !r.stream {
		return "Stream options can only be defined when `stream=True`."
	}
	return refuseOptionsType(r)
}
