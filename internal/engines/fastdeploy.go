package engines

import "github.com/tokwire/tokwire/sseparse"

// FastDeploy is PaddlePaddle's FastDeploy.
var FastDeploy = &Profile{
	Name: "fastdeploy",
	Signs: Signs{
		Owner: "FastDeploy",
		Event: func(_ *Profile, e *sseparse.Event) bool {
			return hasKey(e, `"arrival_time":`) || hasKey(e, `"multimodal_content":`)
		},
	},
	Forcing: Forcing{
		Adds:              Final | Running,
		Honours:           Final | Running,
		Defaults:          Final,
		RunningOnChatOnly: true,
	},
	RoleIsFirstToken:       true,
	UsagePerCompletion:     true,
	ZeroCacheOnCompletions: true,
}
