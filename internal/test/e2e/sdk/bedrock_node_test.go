package sdk_test

import (
	"encoding/pem"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/tokwire/tokwire/internal/test/enginetest"
)

// manualsBedrockClient returns code that makes AWS's JavaScript client with the option that the manual gives for forward mode.
func manualsBedrockClient(t *testing.T) string {
	manual := must(os.ReadFile(filepath.Join(enginetest.Root(), "docs", "production.md")))
	option := regexp.MustCompile("`(requestHandler: [^`]*)`").FindSubmatch(manual)
	if option == nil {
		t.Fatal("the manual has no option for AWS's JavaScript client")
	}
	return `
		const { BedrockRuntimeClient } = require("@aws-sdk/client-bedrock-runtime");
		const { NodeHttpHandler } = require("@smithy/node-http-handler");
		const { HttpsProxyAgent } = require("https-proxy-agent");
		const bedrock = new BedrockRuntimeClient({` + string(option[1]) + `});`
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
			node.Env = append(node.Env, awsEnvironment(g, dir)...)
			node.Env = append(node.Env, "HTTPS_PROXY="+g.proxyURL, "NODE_EXTRA_CA_CERTS="+filepath.Join(dir, "ca.pem"))
			if err := os.WriteFile(filepath.Join(dir, "ca.pem"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: g.root}), 0o600); err != nil {
				t.Fatal(err)
			}
			node.Stderr = t.Output()
			same(t, "text", string(must(node.Output())), "Hello\n")
			g.expect("api=converse outcome=ok output_tokens=2")
		})
	}
}

func TestAWSJavaScriptClientWithItsDefaults(t *testing.T) {
	const converse = `
		const { BedrockRuntimeClient, ConverseCommand, ConverseStreamCommand } = require("@aws-sdk/client-bedrock-runtime");
		const bedrock = new BedrockRuntimeClient();
		const request = { modelId: "m", messages: [] };
		(async () => {
			console.log((await bedrock.send(new ConverseCommand(request))).output.message.content[0].text);
			for await (const event of (await bedrock.send(new ConverseStreamCommand(request))).stream) {
				process.stdout.write(event.contentBlockDelta?.delta.text ?? "");
			}
		})();`
	g := newRig(t, bedrock)
	g.overrideEndpoint()
	for range 4 {
		g.show() // a client in another process cannot
	}
	node := enginetest.Node(t, "-e", converse)
	node.Env = append(node.Env, awsEnvironment(g, t.TempDir())...)
	node.Stderr = t.Output()
	same(t, "text", string(must(node.Output())), "Hello\nHello there")
	for range 2 {
		g.expect("api=converse transport=http2 outcome=ok prompt_tokens=7 output_tokens=2")
	}
}

func awsEnvironment(g *rig, home string) []string {
	return []string{
		"AWS_ENDPOINT_URL_BEDROCK_RUNTIME=" + g.url, "AWS_REGION=us-east-1", "AWS_ACCESS_KEY_ID=" + accessKey,
		"AWS_SECRET_ACCESS_KEY=" + secretKey, "AWS_PROFILE=", "AWS_EC2_METADATA_DISABLED=true", "HOME=" + home,
	}
}
