package engines

// Generic is an engine that has not been recognised, or a gateway that writes its own streams.
// It may behave like any of the others, so it has each of their ways of changing a stream.
var Generic = &Profile{
	Name: "generic",
	Signs: Signs{
		Headers: []HeaderSign{
			{Name: "x-litellm-version", Everywhere: true},
			{Name: "apim-request-id", Everywhere: true}, // Azure
		},
	},
	Forcing: Forcing{
		Adds:             Final | Running,
		Honours:          Final | Running,
		Unasked:          func(Settings) (sends, doubtful Unasked) { return 0, Everything },
		FinalMarksAll:    true,
		FinalMayRun:      true,
		FinishUsageIsOwn: true,
		MovesTimings:     true,
		MovesFingerprint: vllmFingerprint, // any other may belong where it is
	},
	Schedule: Schedule{MayBeSeveral: true},
	Provider: OtherProvider,
}
