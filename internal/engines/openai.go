package engines

// OpenAI is OpenAI's own API, which refuses continuous_usage_stats. Its owned_by is no sign: every gateway claims it.
var OpenAI = &Profile{
	Name: "openai",
	Signs: Signs{
		Hosts:   []string{"api.openai.com"},
		Headers: []HeaderSign{{Name: "openai-version"}, {Name: "openai-processing-ms"}},
	},
	Forcing:  Forcing{Adds: Final, Honours: Final, FinalMarksAll: true},
	Schedule: Schedule{MayBeSeveral: true},
}
