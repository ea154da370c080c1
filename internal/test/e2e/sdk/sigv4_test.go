package sdk_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"regexp"
	"strings"
)

// These credentials are made up.
const (
	accessKey = "AKIDTOKWIRETEST"
	secretKey = "not-a-secret"
)

var authorization = regexp.MustCompile(
	`^AWS4-HMAC-SHA256 Credential=` + accessKey + `/(\d{8}/us-east-1/bedrock/aws4_request), SignedHeaders=(\S*\b(?:host|authority)\b\S*), Signature=(\w+)$`)

// signatureHolds checks a request with no query by the steps of Signature Version 4. It shares no code with the client.
func signatureHolds(r *http.Request, body []byte) bool {
	parts := authorization.FindStringSubmatch(r.Header.Get("Authorization"))
	if parts == nil {
		return false
	}
	scope, signedHeaders, signature := parts[1], parts[2], parts[3]

	// The path is as it came on the wire, and is escaped once more.
	canonical := []string{r.Method, strings.ReplaceAll(r.RequestURI, "%", "%25"), ""}
	for name := range strings.SplitSeq(signedHeaders, ";") {
		value := strings.Join(r.Header.Values(name), ",")
		if name == "host" || name == ":authority" {
			value = r.Host
		}
		canonical = append(canonical, name+":"+strings.Join(strings.Fields(value), " "))
	}
	canonical = append(canonical, "", signedHeaders, hexHash(string(body)))
	toSign := strings.Join([]string{"AWS4-HMAC-SHA256", r.Header.Get("X-Amz-Date"), scope, hexHash(strings.Join(canonical, "\n"))}, "\n")

	key := []byte("AWS4" + secretKey)
	for step := range strings.SplitSeq(scope, "/") {
		key = sign(key, step)
	}
	return hex.EncodeToString(sign(key, toSign)) == signature
}

func sign(key []byte, text string) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

func hexHash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}
