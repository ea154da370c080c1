package sdk_test

import (
	"encoding/pem"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/tokwire/tokwire/internal/test/enginetest"
)

// manualsBedrockClient returns the manual's code that makes AWS's JavaScript client, with its imports as calls of
// require, which alone looks in NODE_PATH.
func manualsBedrockClient(t *testing.T) string {
	block := regexp.MustCompile("```js\n([^`]*new BedrockRuntimeClient[^`]*)```")
	imports := regexp.MustCompile(`import (\{.*\}) from (".*");`)
	for _, page := range must(filepath.Glob(filepath.Join(enginetest.Root(), "docs", "*.md"))) {
		if found := block.FindSubmatch(must(os.ReadFile(page))); found != nil {
			return imports.ReplaceAllString(string(found[1]), "const $1 = require($2);")
		}
	}
	t.Fatal("the manual has no code for AWS's JavaScript client")
	return ""
}

func TestAWSJavaScriptClientAsInTheManual(t *testing.T) {
	const converse = `
		const { ConverseCommand } = require("@aws-sdk/client-bedrock-runtime");
		bedrock.send(new ConverseCommand({ modelId: "m", messages: [] })).then((answer) => console.log(answer.output.message.content[0].text));`
	for name, connect := range map[string]func(*rig){"endpoint override": (*rig).overrideEndpoint, "forward mode": (*rig).intercept} {
		t.Run(name, func(t *testing.T) {
			g := newRig(t, bedrock)
			connect(g)
			dir := t.TempDir()
			node := enginetest.Node(t, "-e", manualsBedrockClient(t)+converse)
			node.Env = append(node.Env,
				"AWS_ENDPOINT_URL_BEDROCK_RUNTIME="+g.url, "AWS_REGION=us-east-1", "AWS_ACCESS_KEY_ID="+accessKey, "AWS_SECRET_ACCESS_KEY="+secretKey,
				"AWS_PROFILE=", "AWS_EC2_METADATA_DISABLED=true", "HOME="+dir,
				"HTTPS_PROXY="+g.proxyURL, "NODE_EXTRA_CA_CERTS="+filepath.Join(dir, "ca.pem"))
			if err := os.WriteFile(filepath.Join(dir, "ca.pem"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: g.root}), 0o600); err != nil {
				t.Fatal(err)
			}
			node.Stderr = t.Output()
			same(t, "text", string(must(node.Output())), "Hello\n")
			g.expect("api=converse outcome=ok output_tokens=2")
		})
	}
}
