package sseparse

// API is the dialect of a route. Its value is the name that records and metrics use.
type API string

// dialects lists every API, and is never written to. Each one is declared in the file that decodes it.
// The first route that fits a path wins, so /chat/completions stands before /completions.
// A second row for an API only adds routes to it.
var dialects = [...]*dialect{
	&chatDialect,
	&completionsDialect,
	&responsesDialect,
	&messagesDialect,
	&embeddingsDialect,
	&ollamaChatDialect,
	&ollamaGenerateDialect,
	&ollamaEmbedDialect,
	&llamaDialect,
	&sglangDialect,
	&llamaInfillDialect,
	&tgiDialect,
	&geminiDialect,
	&geminiEmbedDialect,
	&interactionsDialect,
	&vertexClaudeDialect,
	&converseDialect,
	&invokeDialect,
	&cohereDialect,
	&cohereEmbedDialect,
	&rerankDialect,
	&transcriptionsDialect,
}

// dialect is all that sets one API apart.
type dialect struct {
	api API
	// routes are the endings of the API's paths.
	routes []string
	// streamRoute, if set, is the one of routes that asks for a stream, whatever the body says.
	streamRoute string
	// modelAfter is set if a path names the model, between one of these and the route. No other path fits.
	modelAfter []string
	// notUnder, if set, is a part of a path that rules this API out.
	notUnder string
	decode   decodeFunc
	// headers is set if a response that is not streamed has figures in its headers.
	headers *headerNames
	traits  Traits
}

// decodeFunc fills e from the JSON object that s is about to read. What it needs of earlier events it keeps in d.
type decodeFunc func(d *Decoder, s *scanner, e *Event)

// Traits is what a relay or an exporter must know of an API, beyond its events.
type Traits struct {
	// Operation is the API's name in OpenTelemetry's GenAI conventions, such as chat.
	Operation string
	// StreamsByDefault is set if a request streams unless it says otherwise.
	StreamsByDefault bool
	// TakesStreamOptions is set if a stream reports usage only when the request's stream_options ask for it.
	TakesStreamOptions bool
	// StreamsArray is set if a response that is a JSON array is a stream, and has the framing [JSONArray].
	StreamsArray bool
	// TakesForm is set if a request may be multipart/form-data, with the fields model and stream.
	TakesForm bool
	// AnswersInText is set if a response may be plain text, which has nothing to decode.
	AnswersInText bool
	// ErrorBody returns an error in the API's own JSON shape. It is never nil.
	ErrorBody func(status int, message string) any
}

// The values of Traits.Operation.
const (
	operationChat       = "chat"
	operationCompletion = "text_completion"
	operationEmbeddings = "embeddings"
)

// Traits returns the API's traits. An unknown API has OpenAI's errors, and no other trait.
func (api API) Traits() Traits { return api.dialect().traits }

func (api API) dialect() *dialect {
	for _, d := range &dialects {
		if d.api == api {
			return d
		}
	}
	return &unknownDialect
}

// unknownDialect only checks that an event is JSON.
var unknownDialect = dialect{
	decode: func(_ *Decoder, s *scanner, _ *Event) { s.skip() },
	traits: Traits{ErrorBody: openAIError},
}
