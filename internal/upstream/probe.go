package upstream

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/tokwire/tokwire/internal/engines"
	"github.com/tokwire/tokwire/internal/measure"
)

const (
	probeTimeout = 5 * time.Second
	maxProbeBody = 4 << 20
)

// KeepProbing asks the engine what it is: now, until it answers, and again whenever it has been lost.
// It calls tried after each attempt, and returns when ctx ends.
func (u *Upstream) KeepProbing(ctx context.Context, tried func()) {
	var pause time.Duration
	for {
		var retry <-chan time.Time
		var lost <-chan struct{}
		if u.probeAndLearn(ctx) {
			pause = 0
			lost = u.lost
		} else {
			pause = min(2*pause+100*time.Millisecond, 2*time.Second)
			retry = time.After(pause)
		}
		tried()
		select {
		case <-retry:
		case <-lost:
		case <-ctx.Done():
			return
		}
	}
}

// probeAndLearn reports whether the engine answered.
func (u *Upstream) probeAndLearn(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	select {
	case <-u.lost: // this probe answers for a loss before it
	default:
	}
	probed, err := u.probe(ctx)
	if err != nil {
		return false
	}
	u.Measure.Learn(probed)
	if probed.Engine != nil {
		u.dialer.cfg.Log.Info().Str("upstream", u.Name).Str("engine", probed.Engine.Name).Msg("recognised the engine")
	}
	return true
}

// probe asks for the list of models and, if that names no engine, for a version. It then reads the engine's settings.
// It sends no credentials, and asks for nothing that makes a server run its model. It fails only if the upstream does
// not answer yet.
func (u *Upstream) probe(ctx context.Context) (engines.Probed, error) {
	client := u.Client(u.dialer.cfg.RootCAs, u.outer)
	var list struct {
		Data []engines.ListedModel `json:"data"`
	}
	head, err := getJSON(ctx, client, u.URL("/v1/models"), &list)
	if err != nil {
		return engines.Probed{}, err
	}
	probed := engines.ByModelList(measure.HeaderMap(head.header), list.Data)
	if probed.Engine == nil && len(probed.Models) == 0 && !head.isWebApp() {
		probed.Engine = engines.ByVersionRoute(func(route string) bool {
			var answer map[string]any
			_, err := getJSON(ctx, client, u.URL(route), &answer)
			version, _ := answer["version"].(string)
			return err == nil && version != "" && len(answer) == 1
		})
	}
	return probed.WithSettings(head.needsLogin(), func(route string, into *engines.Settings) bool {
		page, err := getJSON(ctx, client, u.URL(route), into)
		return err == nil && page.status == http.StatusOK
	}), nil
}

// responseHead is the head of an answer to a probe.
type responseHead struct {
	status int
	header http.Header
}

// isWebApp reports whether the list of models was a page, or needed a login. Open WebUI answers so, and yet has a
// version where Ollama has its own.
func (h responseHead) isWebApp() bool {
	isPage := h.status == http.StatusOK && strings.HasPrefix(h.header.Get("Content-Type"), "text/html")
	return h.needsLogin() || isPage
}

func (h responseHead) needsLogin() bool {
	return h.status == http.StatusUnauthorized || h.status == http.StatusForbidden
}

// getJSON fills v if the answer is a 200 of that shape. Any other answer only tells less.
func getJSON(ctx context.Context, client *http.Client, url string, v any) (responseHead, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return responseHead{}, err
	}
	req.Header.Set("User-Agent", "tokwire")
	resp, err := client.Do(req)
	if err != nil {
		return responseHead{}, err
	}
	defer resp.Body.Close()
	if resp.StatusCode == http.StatusOK {
		_ = json.NewDecoder(io.LimitReader(resp.Body, maxProbeBody)).Decode(v)
	}
	return responseHead{resp.StatusCode, resp.Header}, nil
}
