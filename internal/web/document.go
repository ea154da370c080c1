package web

import (
	"crypto/rand"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"io"
	"io/fs"
	"strings"
)

//go:embed assets
var assets embed.FS

// kind tells the scripts where their answers come from.
type kind string

const (
	liveKind   kind = "live"
	viewKind   kind = "view"
	reportKind kind = "report"
)

func asset(name string) string {
	data, _ := assets.ReadFile("assets/" + name) // embedded, and every test of a page needs them all
	return string(data)
}

// writeDocument writes the page as one file. The scripts are modules, which an import map holds as data URLs.
// They inherit the nonce of the script that imports the first. A saved page's is a hash of its data, which no name in
// that data can hold, so that the same records give the same file.
func writeDocument(w io.Writer, k kind, saved []byte) error {
	nonce := rand.Text()
	if saved != nil {
		sum := sha256.Sum256(saved)
		nonce = hex.EncodeToString(sum[:])
	}
	modules := map[string]string{}
	for _, pattern := range []string{"assets/*.js", "assets/*/*.js"} {
		paths, _ := fs.Glob(assets, pattern) // fails only for a malformed pattern
		for _, path := range paths {
			name := strings.TrimPrefix(path, "assets/")
			modules[name] = "data:text/javascript;base64," + base64.StdEncoding.EncodeToString([]byte(asset(name)))
		}
	}
	delete(modules, "types.js")
	importMap, err := json.Marshal(map[string]any{"imports": modules})
	if err != nil {
		return err
	}
	_, err = strings.NewReplacer(
		"{{kind}}", string(k),
		"{{nonce}}", nonce,
		"{{style}}", asset("style/page.css")+asset("style/charts.css")+asset("style/tables.css")+asset("style/narrow.css"),
		"{{modules}}", string(importMap),
		"{{saved}}", base64.StdEncoding.EncodeToString(saved),
	).WriteString(w, asset("page.html"))
	return err
}
