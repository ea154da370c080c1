package measure

import (
	"strings"
	"testing"
)

func TestBackendKeepsNoCredentialOrQuery(t *testing.T) {
	for value, want := range map[string]string{
		"10.0.0.7:8000":                       "10.0.0.7:8000",
		"10.0.0.7:8000, 10.0.0.8:8000":        "10.0.0.8:8000",
		"http://gpu1:8000/v1":                 "http://gpu1:8000/v1",
		"http://gpu1:8000@3":                  "http://gpu1:8000@3",
		"http://ann:secret@gpu1:8000@3":       "http://gpu1:8000@3",
		"https://ann:se@cr/et@gpu1/v1?key=k#": "https://gpu1/v1",
		"ann:secret@10.0.0.7:8000":            "10.0.0.7:8000",
		"https://gpu1/v1?a=1, secret":         "https://gpu1/v1",
		"https://ann:se?cret@gpu1":            "",
		"https://gpu1?user=a@b&key=secret":    "",
	} {
		if got := cleanBackend([]byte(value)); got != want {
			t.Errorf("%s gave %q, want %q", value, got, want)
		}
	}
}

func FuzzBackend(f *testing.F) {
	f.Add("http://ann:secret@gpu1:8000@3?key=k")
	f.Fuzz(func(t *testing.T, value string) {
		if got := cleanBackend([]byte(value)); len(got) > maxBackendBytes || strings.ContainsAny(got, "?#") {
			t.Errorf("%q gave %q", value, got)
		}
	})
}

func TestOnThisMachine(t *testing.T) {
	for address, want := range map[string]bool{
		"127.0.0.1:8000": true, "LocalHost:80": true, "[::1]:8000": true, "0.0.0.0:8000": true, "/run/vllm.sock": true,
		"10.0.0.7:8000": false, "127.example.com:443": false, "[fd00::1]:8000": false, "": false,
	} {
		if onThisMachine.MatchString(address) != want {
			t.Errorf("%q: want %v", address, want)
		}
	}
}
