package engines

import "github.com/tokwire/tokwire/sseparse"

const passiveName = "passive"

// Passive stands for the hosted APIs that send usage to every client. Nothing is added, and nothing is taken out.
var Passive = &Profile{
	Name:    passiveName,
	Distant: true,
	Signs: Signs{
		Hosts: []string{
			"api.cerebras.ai",
			"api.deepseek.com",
			"api.fireworks.ai",
			"api.groq.com",
			"api.mistral.ai",
			"api.novita.ai",
			"api.perplexity.ai",
			"api.together.ai",
			"api.together.xyz",
			"openrouter.ai",
		},
		Headers: []HeaderSign{
			{Name: "x-generation-id"}, // OpenRouter
			{Name: "mistral-correlation-id"},
			{Name: "fireworks-server-time-to-first-token"},
			// Hugging Face's router names the provider behind it.
			{Name: "x-inference-provider", Value: "novita"},
			{Name: "x-inference-provider", Value: "together"},
		},
		Event: func(_ *Profile, e *sseparse.Event) bool { return isNovitaEvent(e) || isPerplexityEvent(e) },
	},
	Schedule: Schedule{MayBeSeveral: true},
	Provider: OtherProvider,
}

func isNovitaEvent(e *sseparse.Event) bool { return member(e, "sla_metrics") != nil }

func isPerplexityEvent(e *sseparse.Event) bool {
	hasSources := member(e, "citations") != nil || member(e, "search_results") != nil
	return hasSources && e.Usage.Output.OK
}

// groq is Passive for a response that shows itself to be Groq's. Nothing is added from then on, but what was
// added to that request has had OpenAI's effect.
var groq = &Profile{
	Name:    passiveName,
	Distant: true,
	Signs:   Signs{Event: func(_ *Profile, e *sseparse.Event) bool { return member(e, "x_groq") != nil }},
	Forcing: Forcing{Honours: Final, FinalMarksAll: true},
}
