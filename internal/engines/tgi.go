package engines

// TGI is Hugging Face's Text Generation Inference. It writes "usage":null on every event, asked or not.
var TGI = &Profile{
	Name:               "tgi",
	Signs:              Signs{Headers: []HeaderSign{{Name: "x-compute-type"}}},
	Forcing:            Forcing{Adds: Final, Honours: Final},
	UsagePerCompletion: true,
}
