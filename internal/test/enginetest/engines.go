package enginetest

import (
	_ "embed"
	"os/exec"
	"path/filepath"
	"strings"
)

// Model is the name under which every engine here serves its model.
const Model = "tiny"

var (
	//go:embed Modelfile
	modelfile string
	//go:embed serve.py
	vllmFront []byte
	//go:embed scheduled.py
	vllmScheduler []byte
)

// Engine is a running engine. It is stopped when its test ends.
type Engine struct {
	Addr   string // host:port, on loopback
	URL    string // http://host:port
	Dir    string // its working folder; vLLM's holds the tokenizer, in ./tiny
	Python string // for vLLM only, the interpreter that can import it
	Truth  string // for ScheduledVLLM only, a file with a line of JSON for each request that has ended
	PID    int
}

// WriteModel generates a model file and returns its path. The arguments are tinymodel's, such as -layers 1.
func WriteModel(t T, args ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), Model+".gguf")
	run := []string{"run", "./internal/test/enginetest/tinymodel", "-o", path}
	mustRun(t, Go(t.Context(), append(run, args...)...))
	return path
}

// Llama starts llama-server on one thread, with its metrics.
func Llama(t T, extraArgs ...string) *Engine {
	t.Helper()
	return BareLlama(t, append([]string{"--metrics"}, extraArgs...)...)
}

// BareLlama is Llama without its metrics.
func BareLlama(t T, extraArgs ...string) *Engine {
	t.Helper()
	return llama(t, nil, extraArgs)
}

// SmallLlama is Llama with a model of one layer, which gives the same answers several times faster.
func SmallLlama(t T, extraArgs ...string) *Engine {
	t.Helper()
	return llama(t, []string{"-layers", "1"}, append([]string{"--metrics"}, extraArgs...))
}

// PacedLlama is SmallLlama with steps that take 7 ms, and 0.6 ms for each token, however fast the machine is.
func PacedLlama(t T, extraArgs ...string) *Engine {
	t.Helper()
	headers := filepath.Dir(pinned(t, "llama/include/llama.h"))
	source := filepath.Join(Root(), "internal", "test", "enginetest", "pace", "pace.c")
	library := filepath.Join(t.TempDir(), "pace.so")
	mustRun(t, exec.Command("gcc", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", "-isystem", headers, "-o", library, source))
	return llama(t, []string{"-layers", "1"}, extraArgs, "LD_PRELOAD="+library)
}

func llama(t T, modelArgs, extraArgs []string, env ...string) *Engine {
	t.Helper()
	program := pinned(t, "llama/bin/llama-server")
	model := WriteModel(t, modelArgs...)
	e, port := newEngine(t, filepath.Dir(model))
	args := []string{
		"-m", model, "--alias", Model, "--host", "127.0.0.1", "--port", port,
		"-t", "1", "-c", "8192", "--offline", "--no-ui",
	}
	cmd := e.command(t, program, append(args, extraArgs...)...)
	cmd.Env = append(cmd.Env, env...)
	e.start(t, "/health", cmd)
	return e
}

// Ollama starts Ollama and creates the model in it. The first request loads the model.
// Its settings are variables, such as OLLAMA_NUM_PARALLEL=2, or lines of the Modelfile, such as PARAMETER num_batch 64.
func Ollama(t T, settings ...string) *Engine {
	t.Helper()
	program := pinned(t, "ollama/bin/ollama")
	e, _ := newEngine(t, filepath.Dir(WriteModel(t)))
	variables := []string{"OLLAMA_CONTEXT_LENGTH=8192"}
	recipe := []string{modelfile}
	for _, setting := range settings {
		if strings.HasPrefix(setting, "PARAMETER ") {
			recipe = append(recipe, setting)
		} else {
			variables = append(variables, setting)
		}
	}
	ollama := func(args ...string) *exec.Cmd {
		cmd := e.command(t, program, args...)
		// It writes a key pair under HOME.
		cmd.Env = append(cmd.Env, "HOME="+e.Dir, "OLLAMA_HOST="+e.Addr, "OLLAMA_NO_CLOUD=1", "OLLAMA_MODELS=models")
		cmd.Env = append(cmd.Env, variables...)
		return cmd
	}
	e.start(t, "/api/version", ollama("serve"))
	mustRun(t, ollama("create", Model, "-f", e.write(t, "Modelfile", []byte(strings.Join(recipe, "\n")))))
	return e
}

// VLLM starts vLLM's API server over a scripted core, whose step k ends 20·k ms into a request.
func VLLM(t T, extraArgs ...string) *Engine {
	t.Helper()
	python := pinned(t, "vllm/bin/python")
	e, port := newEngine(t, t.TempDir())
	e.Python = python
	args := []string{e.write(t, "serve.py", vllmFront), "--port", port}
	e.start(t, "/version", e.command(t, python, append(args, extraArgs...)...))
	return e
}

// ScheduledVLLM starts vLLM's API server over its own scheduler and prefix cache. Only the model is replaced.
// The argument --step-ms sets the fixed cost of a step, which is 8.
func ScheduledVLLM(t T, extraArgs ...string) *Engine {
	t.Helper()
	python := pinned(t, "vllm/bin/python")
	e, port := newEngine(t, t.TempDir())
	e.Python = python
	e.Truth = filepath.Join(e.Dir, "truth.jsonl")
	e.write(t, "serve.py", vllmFront) // scheduled.py imports it
	args := []string{e.write(t, "scheduled.py", vllmScheduler), "--port", port, "--truth", e.Truth}
	e.start(t, "/version", e.command(t, python, append(args, extraArgs...)...))
	return e
}
