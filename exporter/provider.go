package exporter

import (
	"cmp"
	"strings"

	"github.com/tokwire/tokwire/internal/engines"
)

// providerHosts gives gen_ai.provider.name for a domain and its subdomains. The first row that fits wins.
// service is set where a cloud serves other things from the same domain, and must then be part of the host's name.
var providerHosts = []struct{ domain, service, name string }{
	// The well-known names of the GenAI conventions.
	{domain: "openai.com", name: "openai"},
	{domain: "anthropic.com", name: "anthropic"},
	{domain: "openai.azure.com", name: "azure.ai.openai"},
	{domain: "openai.azure.us", name: "azure.ai.openai"},
	{domain: "cognitiveservices.azure.com", name: "azure.ai.openai"},
	{domain: "api.cognitive.microsoft.com", name: "azure.ai.openai"},
	{domain: "ai.azure.com", name: "azure.ai.inference"},
	{domain: "amazonaws.com", service: "bedrock-runtime", name: "aws.bedrock"},
	{domain: "api.aws", service: "bedrock", name: "aws.bedrock"},
	{domain: "generativelanguage.googleapis.com", name: "gcp.gemini"},
	{domain: "googleapis.com", service: "aiplatform", name: "gcp.vertex_ai"},
	{domain: "vertexai.goog", name: "gcp.vertex_ai"},
	{domain: "ml.cloud.ibm.com", name: "ibm.watsonx.ai"},
	{domain: "cohere.com", name: "cohere"},
	{domain: "cohere.ai", name: "cohere"},
	{domain: "deepseek.com", name: "deepseek"},
	{domain: "groq.com", name: "groq"},
	{domain: "mistral.ai", name: "mistral_ai"},
	{domain: "moonshot.ai", name: "moonshot_ai"},
	{domain: "moonshot.cn", name: "moonshot_ai"},
	{domain: "perplexity.ai", name: "perplexity"},
	{domain: "x.ai", name: "x_ai"},

	// The conventions have no names for these, and allow our own.
	{domain: "cerebras.ai", name: "cerebras"},
	{domain: "deepinfra.com", name: "deepinfra"},
	{domain: "fireworks.ai", name: "fireworks"},
	{domain: "huggingface.co", name: "huggingface"},
	{domain: "novita.ai", name: "novita"},
	{domain: "openrouter.ai", name: "openrouter"},
	{domain: "sambanova.ai", name: "sambanova"},
	{domain: "together.ai", name: "together"},
	{domain: "together.xyz", name: "together"},
}

// providerName goes by the host first, since a provider may run, or imitate, any engine.
func providerName(host, engine string) string {
	host = "." + strings.TrimSuffix(strings.ToLower(host), ".")
	for _, p := range providerHosts {
		subdomain, inDomain := strings.CutSuffix(host, p.domain)
		if inDomain && strings.HasSuffix(subdomain, ".") && strings.Contains(subdomain, p.service) {
			return p.name
		}
	}
	if p := engines.Named(engine); p != nil && p.Provider != "" {
		return p.Provider
	}
	return cmp.Or(engine, engines.OtherProvider) // the conventions require a provider
}
