package engines

// Options is a set of the request options that make an engine report usage.
type Options uint8

// The options.
const (
	Final   Options = 1 << iota // stream_options.include_usage
	Running                     // stream_options.continuous_usage_stats
	Timings                     // llama.cpp's timings_per_token
)

// Has reports whether o has any of these options.
func (o Options) Has(these Options) bool { return o&these != 0 }

// Level returns the level that these options amount to.
func (o Options) Level() Level {
	switch {
	case o.Has(Running | Timings):
		return Tokens
	case o.Has(Final):
		return Usage
	}
	return Off
}

// Level is how much is asked of an engine.
type Level uint8

// The levels, from least to most.
const (
	Off    Level = iota
	Usage        // final usage
	Tokens       // final usage and a running count
)

// ParseLevel reads a level's name.
func ParseLevel(name string) (Level, bool) {
	for l := Off; l <= Tokens; l++ {
		if l.String() == name {
			return l, true
		}
	}
	return Off, false
}

func (l Level) String() string { return [...]string{"off", "usage", "tokens"}[l] }

// Lower returns the level below l. There is none below Off.
func (l Level) Lower() Level {
	if l == Off {
		return Off
	}
	return l - 1
}
