// Package engines knows how engines differ: how to recognise each, what makes it report usage, how it schedules, what
// it counts, and what cures its troubles. Each engine has one file, and one row in the table below. No other package
// tests an engine's name.
package engines

import (
	"cmp"
	"regexp"
	"slices"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/sseparse"
)

// profiles lists every profile, in the order in which their signs are tried. Nothing writes to a profile.
var profiles = [...]*Profile{
	Generic, // first: a gateway writes its own streams, whatever headers it passes on from the engine behind it
	LlamaCPP,
	OpenAI,
	TGI,
	Ollama,
	Passive,
	groq,
	SGLang,
	FastDeploy,
	Strata,
	VLLM, // after the engines that share some of its members or metrics
	vllmRust,
	TensorRT,
}

// OtherProvider is OpenTelemetry's word for a provider that is none of the known ones.
const OtherProvider = "_OTHER"

// Profile describes one engine. Every field but Name may be left out.
type Profile struct {
	// Name is the value of --engine, and of a record's engine field.
	Name string
	// Provider is the engine's name in a span, if that is not Name.
	Provider string
	Signs    Signs
	Forcing  Forcing
	Schedule Schedule
	Counters *Counters
	Hints    Hints
	// Remedies take the place of the general ones.
	Remedies Remedies
	// Cache is nil if nothing is known of its prefix cache.
	Cache *Cache
	// DrawnIDs matches response ids that it draws from so few that any two runs share some.
	DrawnIDs *regexp.Regexp

	// ClosesAfterStream is set if the engine closes its connection after a stream, though it announces keep-alive.
	ClosesAfterStream bool

	// RoleIsFirstToken is set if chat's role event is sent with the first token, even if a parser hides that token.
	RoleIsFirstToken bool
	// OpeningIsFirstToken is RoleIsFirstToken for the opening event of every API.
	OpeningIsFirstToken bool
	// OneTokenPerEvent is set if an output event never holds several tokens.
	OneTokenPerEvent bool
	// UsagePerChoice is set if each choice gets its own final usage, and nothing sums them.
	UsagePerChoice bool
	// UsagePerCompletion is UsagePerChoice on the completions API only.
	UsagePerCompletion bool
	// GuessesUsage is set if message_start holds an estimate.
	GuessesUsage bool
	// ZeroCacheIsUnknown is set if the engine, or some releases of it, report 0 cached tokens whatever was cached.
	ZeroCacheIsUnknown bool
	// ZeroCacheOnCompletions is ZeroCacheIsUnknown on the completions API only.
	ZeroCacheOnCompletions bool
	// ClaimsComputeOnly is set if the engine's decode time leaves out sampling, sending and waiting for a CPU.
	ClaimsComputeOnly bool
	// Distant is set for a hosted API, whose own timings are held against a stream that has crossed the Internet.
	Distant bool
}

// Forcing says how an engine treats the options that ask for usage.
type Forcing struct {
	// Adds is the least that gives a running count, or else final usage.
	Adds Options
	// Honours is what changes the response when the request has it. Only what is listed here is undone.
	Honours Options
	// Defaults is what a stream_options object turns on by not naming it.
	Defaults Options

	// Unasked returns what a server with these settings sends to clients that did not ask, and what it may send.
	// Nil means that no setting of the engine does that.
	Unasked func(Settings) (sends, doubtful Unasked)
	// RunningShowsFlag is set if a running count that nobody asked for means that everyone gets final usage too.
	RunningShowsFlag bool

	// RunningNeedsFinal is set if continuous_usage_stats works only together with include_usage.
	RunningNeedsFinal bool
	// RunningOnChatOnly is set if the completions API ignores continuous_usage_stats.
	RunningOnChatOnly bool
	// RunningDefaultVaries is set if only some releases have continuous_usage_stats among their Defaults.
	RunningDefaultVaries bool
	// FinalMarksAll is set if include_usage puts a null or all-zero usage on every event.
	FinalMarksAll bool
	// FinalMayRun is set if include_usage alone may put a running count on every event.
	FinalMayRun bool
	// FinishUsageIsOwn is set if usage that only the finish event has is sent to every client.
	FinishUsageIsOwn bool
	// SendsEmptySteps is set if a hidden step is an empty event, whether or not usage was asked for.
	SendsEmptySteps bool
	// MovesTimings is set if include_usage moves timings from the finish event to the usage event.
	MovesTimings bool
	// MovesFingerprint is set if include_usage moves a system_fingerprint that begins with this text,
	// its opening quote included, from the finish event to the usage event.
	MovesFingerprint string
	// FoldsKeys is set if a request's keys match in any letter case, and repeated objects merge.
	FoldsKeys bool

	// WritesNull reports whether the engine, unasked, has "usage":null where this event has a running count.
	// usage is that count's JSON. sawNull says that the stream's opening event had the null. Nil means never.
	WritesNull func(api sseparse.API, e *sseparse.Event, usage []byte, sawNull bool) bool
}

// Schedule is what tokwire why may assume of the way in which an engine shares its time.
type Schedule struct {
	// MayBeSeveral is set if the address may stand for any number of engines, as a hosted API's or a gateway's does.
	MayBeSeveral bool
	// FixedSlots is set if each request runs in a slot of fixed memory, so that none is preempted.
	FixedSlots bool
	// SlotsFlag sets how many requests it runs at once, or is empty if no one flag does.
	SlotsFlag string
	// StepFlag does the same for the tokens that it reads in a step, and ChunkFlag for those of any one prompt.
	StepFlag, ChunkFlag string
	// ClaimsLoading is set if the queue time that it claims is the wait for its model to be loaded.
	ClaimsLoading bool
	// HeadersWhenQueued is set if a response's headers are sent once the prompt is tokenised and handed to the scheduler.
	// Other engines wait for a slot or a token.
	HeadersWhenQueued bool
	// HidesCacheHits is set if a prompt that came from the cache may be reported as read in full.
	HidesCacheHits bool
}

// Hints are what tokwire check tells the engine's users.
type Hints struct {
	// NoCache is shown when the engine reported no cached tokens.
	NoCache string
	// Timings is shown when the engine's own timings could be checked, and NoTimings when they could not.
	Timings, NoTimings string
	// TimedAPI is the API on which the engine reports its timings, if it does so only on one of its own.
	TimedAPI sseparse.API
}

// Named returns the profile with this name, or nil.
func Named(name string) *Profile {
	for _, p := range profiles {
		if p.Name == name {
			return p
		}
	}
	return nil
}

// Of returns the profile of a record's engine. That is Generic if the name is missing or unknown.
func Of(name string) *Profile { return cmp.Or(Named(name), Generic) }

// MayBeDrawn reports whether an id is among the DrawnIDs of any engine, since a gateway passes ids on and hides the engine.
func MayBeDrawn(id string) bool {
	return slices.ContainsFunc(profiles[:], func(p *Profile) bool { return p.DrawnIDs != nil && p.DrawnIDs.MatchString(id) })
}

// Names lists the profiles' names, in alphabetical order.
func Names() []string {
	names := make([]string, 0, len(profiles))
	for _, p := range profiles {
		names = append(names, p.Name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Describe sets those of a meter's options that depend on the engine.
func (p *Profile) Describe(api sseparse.API, o *accounting.Options) {
	roleIsFirstToken := p.RoleIsFirstToken && api == sseparse.Chat
	usagePerCompletion := p.UsagePerCompletion && api == sseparse.Completions
	zeroCacheOnCompletions := p.ZeroCacheOnCompletions && api == sseparse.Completions
	isBedrock := api == sseparse.BedrockConverse || api == sseparse.BedrockInvoke // it is always hosted

	o.OpeningMarksFirstToken = p.OpeningIsFirstToken || roleIsFirstToken
	o.UsagePerChoice = p.UsagePerChoice || usagePerCompletion
	o.OneTokenPerEvent = p.OneTokenPerEvent
	o.ClaimsComputeOnly = p.ClaimsComputeOnly
	o.Distant = p.Distant || isBedrock
	o.OpeningUsageIsGuess = p.GuessesUsage
	o.ZeroCacheIsUnknown = p.ZeroCacheIsUnknown || zeroCacheOnCompletions
}
