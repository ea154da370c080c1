package main

import (
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tokwire/tokwire/internal/app/console"
	"github.com/tokwire/tokwire/internal/app/serve"
	"github.com/tokwire/tokwire/internal/app/stack"
	"github.com/tokwire/tokwire/internal/test/servetest"
	"github.com/tokwire/tokwire/proxy"
)

func serveConfig(t *testing.T, flags string) serve.Config {
	t.Helper()
	ctx, err := newParser(&console.Streams{}).Parse(strings.Fields("serve " + flags))
	servetest.Check(t, err)
	cfg, err := ctx.Selected().Target.Addr().Interface().(*serveCmd).config(givenFlagsOf(ctx))
	servetest.Check(t, err)
	return cfg
}

func TestServeFlagsReachTheProxy(t *testing.T) {
	t.Setenv("TOKWIRE_UPSTREAM", "a=one:1,b=two:2")
	t.Setenv("TOKWIRE_LISTEN", "replaced by the flags")
	t.Setenv("TOKWIRE_MAX_BODY", "1KiB")
	t.Setenv("TOKWIRE_KEEP_USAGE", "true")
	got := serveConfig(t, `--listen :1 --listen :2 --engine vllm --force usage --label team=X-Team
		--connect-timeout 1s --headers-timeout 2s --silence-timeout 3s --no-retry --fallback-clock --max-bodies 2kB --max-event 3MiB
		--max-backlog 4 --max-backlogs 1GiB --max-arrivals 6 --max-header 7KiB --max-header-time 8s
		--client-timeout 9s --forwarded-for --max-events 10MiB --tag who=body:user --tag note=a,b --no-conversations --instance pod-7 --backend-header X-Backend --max-conversations 11`).Stack
	want := proxy.Config{
		Engine: "vllm", Force: "usage", KeepUsage: true, Labels: map[string]string{"team": "X-Team"},
		ConnectTimeout: time.Second, HeadersTimeout: 2 * time.Second, SilenceTimeout: 3 * time.Second, ClientTimeout: 9 * time.Second,
		NoRetry: true, Portable: true, ForwardedFor: true,
		Tags: map[string]string{"who": "body:user", "note": "a,b"}, NoConversations: true, Instance: "pod-7", BackendHeader: "X-Backend",
		Limits: proxy.Limits{
			Body: 1024, Bodies: 2000, Event: 3 << 20, Events: 10 << 20, Backlog: 4, Backlogs: 1 << 30,
			Arrivals: 6, Conversations: 11, Header: 7 << 10, HeaderTimeout: 8 * time.Second,
		},
	}
	if !reflect.DeepEqual(got.Proxy, want) {
		t.Errorf("got  %+v\nwant %+v", got.Proxy, want)
	}
	if !slices.Equal(got.Routes, []stack.Route{{Listen: ":1", Upstream: "a=one:1"}, {Listen: ":2", Upstream: "b=two:2"}}) {
		t.Errorf("the routes are %v", got.Routes)
	}
}

func TestOnlyBudgetsThatWereGivenReachTheProxy(t *testing.T) {
	budgets := func(flags string) [3]int {
		limits := serveConfig(t, "--upstream e:1 "+flags).Stack.Proxy.Limits
		return [3]int{limits.Bodies, limits.Events, limits.Backlogs}
	}
	if got := budgets("--max-body 1GiB --max-event 1GiB --max-backlog 1GiB"); got != [3]int{} {
		t.Errorf("with none given: %v", got)
	}
	t.Setenv("TOKWIRE_MAX_EVENTS", "128MiB")
	if got := budgets("--max-bodies 512MiB"); got != [3]int{512 << 20, 128 << 20, 0} {
		t.Errorf("with two given at their defaults: %v", got)
	}
}

func TestServeWarnsOfFlagsThatDoNothing(t *testing.T) {
	t.Setenv("TOKWIRE_WEB_PROFILING", "false")
	const engine = "--upstream e:1 "
	for flags, want := range map[string]string{
		engine:                              "",
		engine + "--web.listen-address off": "",
		engine + "--web.listen-address off --web.profiling --web.config.file f --max-label-sets 9": "--web.config.file --web.profiling --max-label-sets",
		engine + "--web.profiling --web.config.file f --max-label-sets 9":                          "",
		engine + "--ca-dir d --forward-credentials-file f":                                         "--ca-dir --forward-credentials-file",
		engine + "--ca-dir d --forward-credentials-file f --intercept h":                           "",
		engine + "--arrivals":                               "",
		engine + "--arrivals --records off --no-history":    "--arrivals",
		engine + "--no-conversations --max-conversations 5": "--max-conversations",
		engine + "--keep-usage --force off":                 "--keep-usage",
		engine + "--max-body 1GiB --max-events 1MiB":        "",
		engine + "--max-body 2MiB --max-bodies 1MiB --max-event 2 --max-events 1 --max-backlog 2 --max-backlogs 1": "--max-body --max-event --max-backlog",
		engine + "--upstream-ca ROOT":                            "--upstream-ca",
		engine + "--upstream-ca ROOT --upstream-proxy https://p": "",
		"--upstream https://e --upstream-ca ROOT":                "",
		"--upstream unix:/e --upstream-proxy p:1":                "--upstream-proxy",
	} {
		var named []string
		for _, warning := range serveConfig(t, strings.ReplaceAll(flags, "ROOT", "../../internal/app/ca/testdata/ca.pem")).Stack.Warnings {
			name, _, _ := strings.Cut(warning, " has no effect ")
			named = append(named, name)
		}
		if got := strings.Join(named, " "); got != want {
			t.Errorf("%s: warned of %q, want %q", flags, got, want)
		}
	}
}

// Kubernetes describes a Service named tokwire, or tokwire-anything, to each pod in variables of these forms.
func TestVariablesAvoidServiceLinks(t *testing.T) {
	t.Parallel()
	link := regexp.MustCompile(`_SERVICE_HOST$|_SERVICE_PORT|_PORT$|_PORT_\d`)
	for _, command := range newParser(&console.Streams{}).Model.Children {
		for _, flag := range command.Flags {
			lacksVariable := command.Name == "serve" && len(flag.Envs) == 0
			if lacksVariable || slices.ContainsFunc(flag.Envs, link.MatchString) {
				t.Errorf("%s --%s has the variables %v", command.Name, flag.Name, flag.Envs)
			}
		}
	}
}
