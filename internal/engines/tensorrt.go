package engines

// TensorRT is NVIDIA's TensorRT-LLM.
var TensorRT = &Profile{
	Name:  "tensorrt",
	Signs: Signs{Owner: "tensorrt_llm"},
	Forcing: Forcing{
		Adds:                 Final | Running,
		Honours:              Final | Running,
		Defaults:             Final | Running,
		RunningNeedsFinal:    true,
		RunningDefaultVaries: true,
		SendsEmptySteps:      true,
	},
	RoleIsFirstToken: true,
}
