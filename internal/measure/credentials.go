package measure

import (
	"slices"
	"strings"
	"unicode"
)

// namesCredential reports whether the name of a header, or of a body's member, says that its value is a credential.
// It goes by the name's words, since every service has a header of its own for its key.
func namesCredential(name string) bool {
	words := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return !unicode.IsLetter(r) })
	return slices.ContainsFunc(words, isSecretWord) && !endsHarmlessly(words)
}

// isSecretWord looks at a word's end, since names such as ApiKey and accessToken have no separator.
func isSecretWord(word string) bool {
	return slices.ContainsFunc([]string{
		"key", "keys", "token", "secret", "secrets", "password", "passwd", "pwd", "passphrase", "credential", "credentials",
		"auth", "authorization", "authorisation", "authentication", "bearer", "jwt", "assertion", "cookie", "signature", "hmac",
	}, func(secret string) bool { return strings.HasSuffix(word, secret) })
}

// endsHarmlessly reports whether a name stands for a credential's owner, as X-Auth-Request-User does,
// or for a key that opens nothing.
func endsHarmlessly(words []string) bool {
	name := " " + strings.Join(words, " ")
	return slices.ContainsFunc([]string{
		"user", "username", "user id", "email", "group", "groups", "team", "tenant", "name", "alias", "key id",
		"cache key", "idempotency key", "routing key",
	}, func(ending string) bool { return strings.HasSuffix(name, " "+ending) })
}
