package measure

import (
	"strings"
	"testing"
)

func TestCredentialsAreRefusedByName(t *testing.T) {
	for names, refused := range map[string]bool{
		"Authorization Proxy-Authorization Cookie X-Api-Key api-key X-Goog-Api-Key":                   true,
		"X-Litellm-Api-Key X-Amz-Security-Token Ocp-Apim-Subscription-Key X-Auth-Token Helicone-Auth": true,
		"CF-Access-Client-Secret Cf-Access-Jwt-Assertion X-ApiKey accessToken hf_token X-Api-Key-2":   true,
		"X-Vault-Secret-Id X-User-Password X-Amz-Signature aws_secret_access_key":                     true,
		"X-Team X-Session-Id User-Agent X-Author X-Max-Tokens X-Keyboard user":                        false,
		"X-Auth-Request-User X-Auth-Request-Email X-Key-Alias X-Api-Key-Id prompt_cache_key":          false,
	} {
		for name := range strings.FieldsSeq(names) {
			for _, cfg := range []Config{
				{Labels: map[string]string{"a": name}},
				{Tags: map[string]string{"a": "header:" + name}},
				{Tags: map[string]string{"a": "body:" + name}},
			} {
				if _, err := New(cfg); (err != nil) != refused {
					t.Errorf("%v%v: the error is %v", cfg.Labels, cfg.Tags, err)
				}
			}
		}
	}
}
