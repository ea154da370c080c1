package model

// Tuning holds every threshold of the model, and of the causes that are read from it.
type Tuning struct {
	JitterMs     float64 // how far apart the tokens of one step may arrive
	FineMs       float64 // a record that places its steps this well shows each of them
	SparseTokens float64 // more tokens to an arrival than speculation makes in a step
	ClearMs      float64 // a step that is this much longer than its decoding did something else too,
	ClearShare   float64 // if that is also this share of its decoding
	IdleMs       float64 // the least time of a step that nothing accounts for, and that is not jitter
	AbsentSteps  int     // a stream that misses so many steps is out of the batch
	ReadShare    float64 // the most of a step that goes to prompts, where the records do not show single steps
	LeastError   float64 // of a prompt's predicted time, as a share
	MostError    float64
	CountError   float64 // of a time that the model made up, as a share
	Stretch      float64 // a prompt may take this many such errors more, if nothing else accounts for the time
	Rounds       int     // of rebuilding and fitting
	Samples      int     // of each kind, that a fit takes at most
	ManyPrompts  int     // that are read in a row, and fitted together
	NearlyAlone  int     // a batch that shows the pace of a lone request
	Evidence     int     // how many cases it takes to show anything
	Most         float64 // the share of the cases that must agree
	FullCache    float64 // the share of the cache from which a request may wait for memory
	ShortShare   float64 // of the steps with such a cache, in which one must have waited to show that it was full
	CommonShare  float64 // of the requests that hit the cache, with one number of tokens, that shows a shared prefix
	Overtaken    float64 // the share of waiting requests that the next may pass on an engine that serves in order
	FullStep     float64 // the share of a step's tokens from which it counts as full
	StrayShare   float64 // if more of the prompts' time than this has no prompt, some traffic goes around tokwire
	RestartMs    float64 // an engine that is silent so long may have been restarted
	Outgrown     float64 // it was, if it then passed a limit by this share,
	OtherPace    float64 // or if its pace changed by about this share,
	FewRequests  float64 // with at least so many requests on each side

	// The search of the waiting line counts in surprise, which is the negative logarithm of a likelihood.
	Unlikely float64 // of what an engine seldom does
	Unshown  float64 // of some reading that no record shows
	Hopeless float64 // an outcome that is so far behind the best is given up
	Beam     int     // the most outcomes that are kept

	PauseMs    float64 // a pause lasts this long,
	PauseSteps float64 // and this many steps
	LoadMs     float64 // Ollama claims shorter times of loading even for a model that is loaded
	LossMs     float64 // the least loss of a request that counts in an incident
	LongMs     float64 // a loss that stands out by itself
	CulpritMs  float64 // the least that a request must have cost another to be named
	Victims    int     // so many requests make smaller losses stand out
	LongPrompt float64 // a prompt stands out if it takes this many times the median, and LossMs
	Surge      float64 // a batch stands out if it slows its tokens this many times as much as the median,
	Crawl      float64 // or to this many times the pace of a lone request
	ChiefShare float64 // of a queue, that one limit must have caused to be named
	BlameShare float64 // a label or a tag is named if its requests caused this share of a delay
	SlowPeer   float64 // an engine stands out if it takes this many times as long as its peers
	ApartMs    float64 // losses that are further apart are different incidents
	TurnsMs    float64 // the same for cache misses, since the turns of a conversation come seconds apart
	SettleMs   float64 // a request that has been open for longer keeps no other from being settled
	LearnMs    float64 // a wait with no limit in sight stays unsettled so long, since later requests may show one
	Window     int     // about so many requests are fitted and rebuilt together
}

// Tuned returns the values that scored best on recordings of real engines.
func Tuned() Tuning {
	return Tuning{
		JitterMs: 4, FineMs: 16, SparseTokens: 6, ClearMs: 6, ClearShare: 0.2, IdleMs: 25, AbsentSteps: 3, ReadShare: 0.85,
		LeastError: 0.03, MostError: 0.5, CountError: 0.2, Stretch: 4, Rounds: 3, Samples: 400, ManyPrompts: 16, NearlyAlone: 3, Evidence: 3, Most: 0.75,
		FullCache: 0.7, ShortShare: 0.03, CommonShare: 0.02, Overtaken: 0.01, FullStep: 0.9, StrayShare: 0.1,
		RestartMs: 2000, Outgrown: 0.1, OtherPace: 0.15, FewRequests: 40,

		Unlikely: 5, Unshown: 12, Hopeless: 15, Beam: 8,

		PauseMs: 300, PauseSteps: 5, LoadMs: 500, LossMs: 200, LongMs: 1000, CulpritMs: 25, Victims: 3, LongPrompt: 4, Surge: 2, Crawl: 3.5,
		ChiefShare: 0.55, BlameShare: 0.4, SlowPeer: 1.5, ApartMs: 3000, TurnsMs: 30_000, SettleMs: 600_000, LearnMs: 60_000, Window: 3000,
	}
}
