package exporter

// familyID indexes the metric families.
type familyID int

const (
	ttft familyID = iota
	firstContent
	abandonedWait
	maxGap
	finalGap
	arrivalGap
	stallTime
	unaccounted
	itl
	decodeRate
	tpot
	e2e
	promptSize
	generationSize
	promptTokens
	cachedTokens
	reusableTokens
	missedTokens
	continuedTurns
	continuedTokens
	generationTokens
	reasoningTokens
	requests
	decodeRatio
	checks
	findings
	notes
	partTime
	causedDelay
	engineTime
	queueTime

	// From here on the only base label is upstream.
	inFlight
	upstreamInfo
	unmeasured
	retries
	proxyTime
	relayLag

	familyCount
)

// firstByUpstream is the first family that has no labels for the API and the model.
const firstByUpstream = inFlight

// family describes a metric. With buckets it is a histogram.
type family struct {
	name    string
	help    string
	labels  []string // beyond the base labels
	buckets []float64
	gauge   bool
}

func families(userLabels []string) [familyCount]family {
	const sinceSent = "Time from the start of writing the request to the engine "
	attribution := []string{"attribution"}
	return [...]family{
		ttft: {
			name: "time_to_first_token_seconds", labels: []string{"bound"}, buckets: fine(0.001, 600),
			help: sinceSent + "to the receipt of the first token's event. bound is upper if that event brought several tokens.",
		},
		firstContent: {
			name: "time_to_first_content_seconds", buckets: fine(0.001, 600),
			help: sinceSent + "to the receipt of the first output that is not reasoning.",
		},
		abandonedWait: {
			// The buckets are those of TTFT, so that a query can add the two up.
			name: "abandoned_wait_seconds", labels: []string{"outcome"}, buckets: fine(0.001, 600),
			help: sinceSent + "until a stream was given up before its first token. Its TTFT would have been longer.",
		},
		maxGap: {
			name: "request_max_gap_seconds", buckets: fine(0.001, 60),
			help: "The longest time from one arrival of tokens to the next, once a request.",
		},
		finalGap: {
			name: "request_final_gap_seconds", buckets: fine(0.001, 60),
			help: "Time from the last token to the answer's finish, or to the end of a response that had none. Once a request.",
		},
		arrivalGap: {
			name: "arrival_gap_seconds", buckets: fine(0.001, 10),
			help: "Time from one arrival of tokens to the next, once an arrival, however many tokens it brought.",
		},
		stallTime: {
			name: "stall_seconds_total",
			help: "Time that streams lost after their first token, in slow stretches and in a hang after their last. Added when a request ends.",
		},
		unaccounted: {
			name: "request_unaccounted_seconds", buckets: coarse(0.001, 1000),
			help: sinceSent + "to the first token, less the queue and prompt time that the engine claims, and at least 0.",
		},
		itl: {
			name: "inter_token_latency_seconds", labels: attribution, buckets: fine(0.001, 10),
			help: "Time from one arrival of tokens to the next, once a token: k tokens after a gap g are k samples of g/k.",
		},
		decodeRate: {
			name: "request_decode_tokens_per_second", labels: attribution, buckets: fine(1, 10_000),
			help: "Tokens after the first arrival, over the time from the first arrival to the last. Once an ok request.",
		},
		tpot: {
			name: "request_time_per_output_token_seconds", labels: attribution, buckets: fine(0.001, 10),
			help: "Time from the first arrival of tokens to the last, over the tokens after the first arrival. Once an ok request.",
		},
		e2e: {
			name: "e2e_request_latency_seconds", buckets: fine(0.005, 4000),
			help: sinceSent + "to the end of the response. Once an ok request.",
		},
		promptSize: {
			name: "request_prompt_tokens", buckets: coarse(1, 2e6),
			help: "Prompt tokens as the server counted them, cached ones included. Once an ok request.",
		},
		generationSize: {
			name: "request_generation_tokens", buckets: coarse(1, 2e5),
			help: "Output tokens as the server counted them, reasoning included. Once an ok request.",
		},
		promptTokens: {
			name: "prompt_tokens_total",
			help: "Prompt tokens as the server counted them, cached ones included. Added when a request ends.",
		},
		cachedTokens: {
			name: "cached_tokens_total",
			help: "Prompt tokens that the server took from its cache. Absent until the server has reported on its cache.",
		},
		reusableTokens: {
			name: "reusable_tokens_total",
			help: "Prompt tokens that the turn before in the same conversation had too, and that could have been cached.",
		},
		missedTokens: {
			name: "cache_missed_tokens_total", labels: []string{causeLabel(userLabels)},
			help: "Reusable tokens that the server read again in a cache miss. Absent until the server has reported on its cache.",
		},
		continuedTurns: {
			name: "continued_turns_total",
			help: "Turns whose turn before this proxy did not see, so that it cannot judge their cache.",
		},
		continuedTokens: {
			name: "continued_uncached_tokens_total",
			help: "Prompt tokens of those turns that the server did not report as cached.",
		},
		generationTokens: {
			name: "generation_tokens_total",
			help: "Output tokens as the server counted them. Advances during a stream that has a running count.",
		},
		reasoningTokens: {
			name: "reasoning_tokens_total",
			help: "Output tokens that the server counted as reasoning. Absent until the server has reported any such count.",
		},
		requests: {
			name: "requests_total", labels: []string{"outcome", "finish_reason", "code"},
			help: "Requests to measured APIs that have ended. code is the status sent to the client, or none.",
		},
		decodeRatio: {
			name: "engine_decode_time_ratio", labels: []string{"finish_reason"},
			buckets: []float64{0.001, 0.01, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.98, 1.02, 1.05, 1.1, 1.25, 1.5, 2, 4, 10, 100, 1000},
			help:    "The decode time that the engine claims, over the time that those tokens took on the wire. 1 is agreement.",
		},
		checks: {
			name: "engine_checks_total", labels: []string{"finish_reason", "verdict"},
			help: "Requests for which the engine reported its own timings, by the verdict of holding them against the wire.",
		},
		findings: {
			name: "engine_findings_total", labels: []string{"finish_reason", "finding"},
			help: "Ways in which the engine's own timings disagreed with the wire or with themselves.",
		},
		notes: {
			name: "request_notes_total", labels: []string{"note"},
			help: "Notes on records: the reasons why a figure is absent or less than exact.",
		},
		partTime: {
			name: "request_part_seconds_total", labels: []string{partLabel(userLabels)},
			help: "Time that requests spent in each part, as tokwire why estimates it. Added once the requests beside them have ended too.",
		},
		causedDelay: {
			name: "caused_delay_seconds_total", labels: []string{partLabel(userLabels)},
			help: "Time that other requests lost to these, as tokwire why estimates it. Added with their own parts.",
		},
		engineTime: {
			name: "engine_seconds_total",
			help: "The share of these requests in the time of the engine's steps, as tokwire why estimates it. Absent while the steps do not show.",
		},
		queueTime: {
			name: "request_queue_time_seconds", buckets: coarse(0.001, 1000),
			help: sinceSent + "until the engine began on its prompt, as tokwire why estimates it. Once a request whose wait could be split.",
		},
		inFlight: {
			name: "requests_in_flight", labels: []string{"phase"}, gauge: true,
			help: "Open requests to measured APIs: waiting until the first sign of a token, decoding from then on.",
		},
		upstreamInfo: {
			name: "upstream_info", labels: []string{"engine"}, gauge: true,
			help: "1 for each engine profile in use on an upstream, from its first successful answer on.",
		},
		unmeasured: {
			name: "unmeasured_requests_total", labels: []string{"reason"},
			help: "Requests that were relayed without being read.",
		},
		retries: {
			name: "upstream_retries_total", labels: []string{"reason"},
			help: "Requests that were sent again, after a refusal of what was added or on a new connection.",
		},
		proxyTime: {
			name: "request_proxy_seconds", buckets: coarse(1e-5, 50),
			help: "Time from the client's first byte to the start of writing the request to the engine, connecting included.",
		},
		relayLag: {
			name: "relay_lag_seconds", buckets: coarse(1e-5, 10),
			help: "The longest time from the kernel's receipt of response bytes to the proxy's read of them, once a request.",
		},
	}
}
