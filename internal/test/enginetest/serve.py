"""vLLM's API server, unmodified, over a scripted engine core. See docs/dev/testing.md.

Arguments go to vLLM's own parser: serve.py --port 19500 [--enable-force-include-usage ...]
"""

import asyncio
import itertools
import os
import re
import sys
import time
from collections.abc import Iterator
from unittest import mock

os.environ.update(VLLM_NO_USAGE_STATS="1", DO_NOT_TRACK="1", HF_HUB_OFFLINE="1", VLLM_USE_V1="1")
# Not available from conda-forge. It only adds the http_* series to /metrics.
sys.modules["prometheus_fastapi_instrumentator"] = mock.MagicMock()

import torch
import uvloop
import vllm.platforms
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import PreTrainedTokenizerFast, Qwen3Config
from vllm.platforms.cpu import CpuPlatform

# A CUDA build finds no platform without a GPU. This must precede the imports below.
vllm.platforms.current_platform = CpuPlatform()

from vllm import ModelRegistry
from vllm.entrypoints.openai import api_server, cli_args
from vllm.utils import FlexibleArgumentParser
from vllm.v1.engine import (
    EngineCoreEvent,
    EngineCoreEventType,
    EngineCoreOutput,
    EngineCoreOutputs,
    EngineCoreRequest,
    FinishReason,
    async_llm,
)
from vllm.v1.engine.core_client import EngineCoreClient
from vllm.v1.engine.output_processor import OutputProcessor
from vllm.v1.executor.abstract import Executor
from vllm.v1.metrics.stats import SchedulerStats

MODEL = "tiny"
TTFT = 0.020
STEP = 0.020
CACHE_BLOCK = 16
EOS = "<|im_end|>"


def words(text: str) -> list[str]:
    return re.findall(r" ?\w+|\W", text)


# Each element is one token. WORDS repeats until the token limit; the first keyword found wins.
WORDS = words(" Rain falls on green hills while small ships fly home.")
SCRIPTS = {
    # With both parsers on, vLLM looks for tool calls only after </think>.
    "#tool": [
        "<think>", "</think>", "<tool_call>", "\n", '{"', "name", '":', ' "', "get", "_weather", '",', ' "',
        "arguments", '":', ' {"', "city", '":', ' "', "Paris", '"}}\n', "</tool_call>", EOS,
    ],
    "#think": ["<think>", *words("Let me work it out."), "</think>", *words("My answer is forty two"), EOS],
    "#stop": [*words("The quick brown fox jumps over the lazy dog!"), EOS],
}
TEMPLATE = (
    "{% if tools %}<|im_start|>system\n{{ tools | tojson }}<|im_end|>\n{% endif %}"
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content or '' }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


def write_model() -> PreTrainedTokenizerFast:
    """Write ./tiny, a model without weights: one token per script element, otherwise one per byte."""
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    base = Tokenizer(models.BPE({c: i for i, c in enumerate(alphabet)}, []))
    base.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    base.decoder = decoders.ByteLevel()
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=base, eos_token=EOS, additional_special_tokens=["<|im_start|>"], chat_template=TEMPLATE
    )
    tokenizer.add_tokens(sorted({t for t in itertools.chain(WORDS, *SCRIPTS.values()) if len(t) > 1} - {EOS}))
    tokenizer.save_pretrained(MODEL)
    Qwen3Config(
        architectures=["NoModel"], vocab_size=len(tokenizer), max_position_embeddings=32768, dtype="float32"
    ).save_pretrained(MODEL)
    return tokenizer


class NoModel(torch.nn.Module):
    """Has the signatures by which vLLM recognises a text generator. Never instantiated."""

    def __init__(self, vllm_config: object, prefix: str = "") -> None: ...
    def forward(self, input_ids: object, positions: object) -> None: ...
    def compute_logits(self, hidden_states: object) -> None: ...


class ScriptedCore:
    """Stands in for the process that schedules requests and runs the model: token ids in, token ids out."""

    engine_ranks_managed = [0]

    def __init__(self, tokenizer: PreTrainedTokenizerFast) -> None:
        self.tokenizer = tokenizer
        self.resources = mock.Mock(engine_dead=False)
        self.outputs: list[EngineCoreOutput] = []
        self.changed = asyncio.Event()
        self.running: dict[str, Iterator[EngineCoreOutput]] = {}
        # Request ids by arrival time, which the choices of one prompt share: they step together, in order.
        self.batches: dict[float, list[str]] = {}
        self.previous_prompt: list[int] = []
        self.processor: OutputProcessor | None = None

    def make_processor(self, *args: object, **kwargs: object) -> OutputProcessor:
        """Make vLLM's own output processor, and keep it, to see what the API server has yet to take."""
        self.processor = OutputProcessor(*args, **kwargs)
        return self.processor

    def has_untaken_step(self, request_id: str) -> bool:
        state = self.processor.request_states.get(request_id)
        collected = state is not None and state.queue.output is not None
        return collected or any(output.request_id == request_id for output in self.outputs)

    async def add_request_async(self, request: EngineCoreRequest) -> None:
        shared = len(os.path.commonprefix([self.previous_prompt, request.prompt_token_ids[:-1]]))
        self.previous_prompt = request.prompt_token_ids
        events = [EngineCoreEvent.new_event(e) for e in (EngineCoreEventType.QUEUED, EngineCoreEventType.SCHEDULED)]
        self.running[request.request_id] = self.steps(request, shared - shared % CACHE_BLOCK, events)
        if request.arrival_time not in self.batches:
            asyncio.create_task(self.play(request.arrival_time))
        self.batches.setdefault(request.arrival_time, []).append(request.request_id)

    async def abort_requests_async(self, request_ids: list[str]) -> None:
        for request_id in request_ids:
            self.running.pop(request_id, None)
            self.changed.set()

    async def get_output_async(self) -> EngineCoreOutputs:
        await self.changed.wait()
        self.changed.clear()
        outputs, self.outputs = self.outputs, []
        return EngineCoreOutputs(outputs=outputs, scheduler_stats=SchedulerStats(num_running_reqs=len(self.running)))

    async def get_supported_tasks_async(self) -> tuple[str, ...]:
        return ("generate",)

    async def reset_mm_cache_async(self) -> None: ...
    def shutdown(self) -> None: ...

    async def play(self, arrival: float) -> None:
        # Deadlines are absolute, so a late step does not delay the following ones.
        for deadline in itertools.count(arrival + TTFT, STEP):
            await asyncio.sleep(deadline - time.time())
            # vLLM would join this step to one that is still waiting, and so a late process would send other bytes.
            while any(self.has_untaken_step(i) for i in self.batches[arrival]):
                await asyncio.sleep(0.001)
            outputs = [next(self.running[i]) for i in self.batches[arrival] if i in self.running]
            for output in outputs:
                if output.finished:
                    del self.running[output.request_id]
            self.outputs += outputs
            self.changed.set()
            if all(output.finished for output in outputs):
                break
        del self.batches[arrival]

    def steps(
        self, request: EngineCoreRequest, cached: int, events: list[EngineCoreEvent]
    ) -> Iterator[EngineCoreOutput]:
        params = request.sampling_params
        prompt = self.tokenizer.decode(request.prompt_token_ids)
        script = next((s for keyword, s in SCRIPTS.items() if keyword in prompt), WORDS)
        width = 3 if "#spec" in prompt else 1
        ids: list[int] = []
        for count, token in enumerate(itertools.cycle(script), 1):
            ids += self.tokenizer.encode(token)
            finish = None
            if token == EOS and not params.ignore_eos:
                finish = FinishReason.STOP
            elif count >= params.max_tokens:
                finish = FinishReason.LENGTH
            if finish is not None or len(ids) == width:
                yield EngineCoreOutput(
                    request.request_id, ids, finish_reason=finish, events=events, num_cached_tokens=cached
                )
                ids, events = [], []


def main() -> None:
    defaults = [
        "--model", MODEL, "--host", "127.0.0.1", "--port", "19500", "--enforce-eager",
        "--reasoning-parser", "qwen3", "--tool-call-parser", "hermes", "--enable-auto-tool-choice",
    ]
    ModelRegistry.register_model("NoModel", NoModel)
    core = ScriptedCore(write_model())
    args = cli_args.make_arg_parser(FlexibleArgumentParser()).parse_args(defaults + sys.argv[1:])
    with (
        mock.patch.object(EngineCoreClient, "make_async_mp_client", return_value=core),
        mock.patch.object(async_llm, "OutputProcessor", core.make_processor),
        mock.patch.object(Executor, "get_class"),
    ):
        uvloop.run(api_server.run_server(args))


if __name__ == "__main__":
    main()
