package sseparse

// The APIs for embeddings that do not have OpenAI's form.
const (
	GeminiEmbed API = "gemini/embed"
	CohereEmbed API = "v2/embed"
)

var (
	geminiEmbedDialect = dialect{
		api:        GeminiEmbed,
		routes:     []string{":embedContent", ":batchEmbedContents"},
		modelAfter: []string{"/models/"},
		decode:     decodeEmbed,
		traits:     Traits{Operation: operationEmbeddings, ErrorBody: googleError},
	}
	cohereEmbedDialect = dialect{
		api:      CohereEmbed,
		routes:   []string{"/v2/embed"},
		notUnder: "api/v2/embed", // many applications have such a route of their own
		decode:   decodeEmbed,
		traits:   Traits{Operation: operationEmbeddings, ErrorBody: messageError},
	}
)

// decodeEmbed reads a whole response of either. Nothing is generated, so all tokens are the prompt's.
func decodeEmbed(_ *Decoder, s *scanner, e *Event) {
	for ok := s.enter('{'); ok; ok = s.more('}') {
		var m Member
		s.member(&m)
		switch string(m.Name) {
		case "usageMetadata":
			e.Usage.Prompt = s.countIn("promptTokenCount")
		case "meta":
			e.Usage.Prompt = decodeCohereUsage(s).Prompt
		default:
			e.decodeCommon(s, m.Name)
		}
		e.addMember(s, &m)
	}
}
