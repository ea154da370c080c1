//go:build unix

// Package advice tests what tokwire tells its users to do. Each trial plants a trouble in a real engine, and reads the
// remedy that "tokwire why" prints for it. Then it follows each part of that remedy, and plays the same traffic again.
// The trouble must shrink, and no request may fail. -v prints the figures.
package advice

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tokwire/tokwire/internal/test/enginetest"
	"github.com/tokwire/tokwire/internal/test/servetest"
)

func TestAdvice(t *testing.T) {
	enginetest.Alone(t)
	// vLLM's stand-in for a model mostly sleeps, so it can run beside the others.
	t.Run("vLLM", func(t *testing.T) {
		t.Parallel()
		vllmRemedies(t)
	})
	t.Run("others", func(t *testing.T) {
		t.Parallel()
		t.Run("Ollama", ollamaRemedies)
		t.Run("hints", hints)
		t.Run("llama-server", llamaRemedies)
	})
}

// mostLeft is the share of a trouble that a cure may leave. A second replica leaves at least half of a slow pace.
const mostLeft = 0.75

// settings are an engine's flags or variables. A switch has no value.
type settings map[string]string

// setup is all that a user can change.
type setup struct {
	settings settings
	// route picks one of two engines for a call. Without it, there is one engine.
	route   func(call) int
	traffic func(*client)
}

// trial is a trouble, and the cures for it that the remedy names.
type trial struct {
	name string
	setup
	// past is what tokwire must have seen before the trouble, if calm traffic is not enough.
	past  func(*client)
	cause string // of the incident
	// ifBlurred is the engine's remedy for this trouble. It is followed if tokwire names no such incident, as when a
	// busy machine has blurred the steps of a model that runs on the CPU.
	ifBlurred string
	figure    figure
	cures     []cure
	// otherCase is a part of the remedy that does not apply here, and that another trial follows.
	otherCase string
}

// cure is one way to follow a remedy. Its setup holds only what it changes.
type cure struct {
	words string // as tokwire prints them
	setup
}

func (s setup) with(change setup) setup {
	merged := settings{}
	maps.Copy(merged, s.settings)
	maps.Copy(merged, change.settings)
	s.settings = merged
	if change.route != nil {
		s.route = change.route
	}
	if change.traffic != nil {
		s.traffic = change.traffic
	}
	return s
}

func (f *fleet) try(t *testing.T, trials []trial) {
	for _, tr := range trials {
		t.Run(tr.name, func(t *testing.T) {
			before := tr.plant(t, f)
			for _, c := range tr.cures {
				tr.follow(t, f, c, before)
			}
		})
	}
}

// plant returns the size of the trouble, once tokwire has seen it and named the cures.
func (tr trial) plant(t *testing.T, f *fleet) (size float64) {
	var remedy string
	servetest.ThreeTries(t, func() (mistimed []string) {
		played := f.play(t, tr.setup, inOrder(calm, tr.past, tr.traffic))
		size = tr.figure.of(played)
		// Whether a loss stands out, and as what, is read from times alone.
		remedy = cmp.Or(played.remedyFor(t, tr.cause), tr.ifBlurred)
		for _, c := range tr.cures {
			if !strings.Contains(remedy, c.words) {
				return []string{fmt.Sprintf("no incident of %s says %q in %s", tr.cause, c.words, played.why(t, "text"))}
			}
		}
		return nil
	})
	for _, c := range tr.cures {
		for name := range c.settings {
			if !slices.Contains(settingsIn(c.words), name) {
				t.Errorf("%q does not name %s", c.words, name)
			}
		}
	}
	for _, name := range settingsIn(strings.Replace(remedy, tr.otherCase, "", 1)) {
		if !slices.ContainsFunc(tr.cures, func(c cure) bool { return strings.Contains(c.words, name) }) {
			t.Errorf("no cure tries %s, of the remedy %q", name, remedy)
		}
	}
	if t.Failed() {
		t.FailNow()
	}
	return size
}

func settingsIn(words string) []string {
	return regexp.MustCompile(`--[a-z-]+|\w+_\w+`).FindAllString(words, -1)
}

func (tr trial) follow(t *testing.T, f *fleet, c cure, before float64) {
	cured := tr.with(c.setup)
	tries := 0
	servetest.ThreeTries(t, func() (mistimed []string) {
		if tries > 0 {
			// The machine may have become slower since.
			before = tr.figure.of(f.play(t, tr.setup, tr.traffic))
		}
		tries++
		after := tr.figure.of(f.play(t, cured, cured.traffic))
		result := fmt.Sprintf("%s went from %.0f to %.0f by %q", tr.figure.name, before, after, c.words)
		switch {
		case after < mostLeft*before:
			t.Log(t.Name()+":", result)
		case tr.figure.isTime:
			return []string{result}
		default:
			t.Error(result)
		}
		return nil
	})
}
