//go:build unix

package deploy

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/tokwire/tokwire/internal/sim"
	"github.com/tokwire/tokwire/internal/test/enginetest"
	"github.com/tokwire/tokwire/internal/test/servetest"
)

// TestViewer runs a fleet's proxy and viewer as their manifests say. The bucket is a server that has nothing.
func TestViewer(t *testing.T) {
	const bucket = "s3://records/fleet"
	const values = "image.repository=tokwire,image.tag=dev,upstream=127.0.0.1:8000,fleetKeySecret=tokwire-key,viewer.enabled=true,history.upload=" + bucket
	d := deployment{enginetest.Tokwire(t)}
	for name, manifests := range map[string]string{
		"helm":      tool(t, "helm", "template", "tokwire", chart, "--set", values),
		"kustomize": tool(t, "kubectl", "kustomize", "kustomize/fleet-example"),
	} {
		t.Run(name, func(t *testing.T) {
			docs := documents(t, manifests)
			pod := docs.Get(`#(kind=="Deployment")#|#(metadata.name!="tokwire-viewer")#|@reverse|0.spec.template`)
			proxy := pod.Get(`[spec.containers,spec.initContainers]|@flatten|#(name=="tokwire")`)
			viewer := docs.Get(`#(metadata.name=="tokwire-viewer").spec.template`)
			peers := docs.Get(`#(metadata.name=="tokwire-peers").spec`)
			selects := func(pod gjson.Result) bool {
				for label, value := range peers.Get("selector").Map() {
					if pod.Get("metadata.labels").Map()[label].Str != value.Str {
						return false
					}
				}
				return true
			}
			keyVolume := proxy.Get(`volumeMounts.#(mountPath=="/fleet").name`).Str
			if peers.Get("clusterIP").Str != "None" || !selects(pod) || selects(viewer) ||
				pod.Get(`spec.volumes.#(name=="`+keyVolume+`").secret.secretName`).Str != "tokwire-key" ||
				proxy.Get(`env.#(name=="TOKWIRE_INSTANCE").valueFrom.fieldRef.fieldPath`).Str != "metadata.name" {
				t.Fatalf("the fleet is not wired up: %s", manifests)
			}

			store := servetest.Listen(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.Write([]byte("<ListBucketResult/>")) }))
			env := append(enginetest.S3Env(store), "TOKWIRE_HISTORY_UPLOAD="+bucket, "TOKWIRE_INSTANCE=pod-7")
			for _, v := range proxy.Get(`env.#(value)#`).Array() {
				env = append(env, v.Get("name").Str+"="+v.Get("value").Str)
			}
			s := servetest.Serve(t, d.command(t, texts(proxy.Get("args")), env,
				"127.0.0.1:8000", servetest.Sim(t, sim.Config{}), "/fleet/key", write(t, "key", strings.Repeat("k", 32))))
			p := servetest.Start(t, d.command(t, texts(viewer.Get("spec.containers.0.args")), env,
				"tokwire-peers:8411", s.Web, "$(TOKWIRE_HISTORY_UPLOAD)", bucket))
			servetest.Eventually(t, "the viewer", func() bool { return p.Exited() || strings.HasSuffix(p.Out.String(), "\n") })
			page := regexp.MustCompile(`http://\S+`).FindString(p.Out.String())
			if page == "" {
				t.Fatal(&p.Log)
			}
			wantHistory(t, s) // The viewer has started before the first record.
			get := func(url string) string {
				req, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
				_, body, err := servetest.Do(http.DefaultClient, req)
				servetest.Check(t, err)
				return body
			}
			get(page)
			if sheet := get(page + "?ask=view"); !strings.Contains(sheet, `"figures"`) {
				t.Errorf("the viewer shows %.300s", sheet)
			}
			servetest.Eventually(t, "fingerprints and the pod's name", func() bool {
				return strings.Contains(s.Out.String(), `"fingerprints"`) && strings.Contains(s.Out.String(), `"instance":"pod-7"`)
			})
		})
	}
}
