"""vLLM's API server, scheduler and KV cache manager, unmodified, over a model that only takes time.

See docs/dev/testing.md. Other arguments go to vLLM's own parser: scheduled.py [--truth FILE] [--step-ms 8 ...] --port 19500 ...
"""

import argparse
import asyncio
import itertools
import json
import os
import re
import sys
import time
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from typing import TextIO
from unittest import mock

import serve  # Prepares the environment and the platform, so it must precede vLLM.
import torch
import uvloop
from transformers import PreTrainedTokenizerFast
from vllm import ModelRegistry
from vllm.config import VllmConfig
from vllm.entrypoints.openai import api_server, cli_args
from vllm.utils import FlexibleArgumentParser, get_hash_fn_by_name
from vllm.v1.core.kv_cache_utils import get_request_block_hasher, init_none_hash
from vllm.v1.core.sched.output import SchedulerOutput
from vllm.v1.core.sched.scheduler import Scheduler
from vllm.v1.engine import EngineCoreOutputs, EngineCoreRequest
from vllm.v1.engine.core_client import EngineCoreClient
from vllm.v1.executor.abstract import Executor
from vllm.v1.kv_cache_interface import FullAttentionSpec, KVCacheConfig, KVCacheGroupSpec
from vllm.v1.outputs import ModelRunnerOutput
from vllm.v1.request import Request, RequestStatus
from vllm.v1.structured_output import StructuredOutputManager

EMPTY_STEP_MS = 1.0
GPU_BLOCKS = 8192 / 0.9  # What the whole GPU would hold. --gpu-memory-utilization is 0.9 by default.


def now_ms() -> float:
    return time.monotonic() * 1000


@dataclass
class Cost:
    """What a step takes. Each member is also a flag."""

    step_ms: float = 8.0
    decode_ms: float = 0.5  # For each decoding request.
    context_ms: float = 0.0  # For each token that a decoding request attends to.
    prompt_ms: float = 0.1  # For each prompt token, and each token computed again after a preemption.
    attention_ms: float = 0.0  # For each token that one of those attends to.
    jump_ms: float = 0.0  # Once more than jump_batch requests decode, as when a GPU needs a larger kernel.
    jump_batch: float = 16

    def fixed(self, decoding: int) -> float:
        return self.step_ms + self.jump_ms * (decoding > self.jump_batch)

    def added(self, account: "Account", tokens: int) -> float:
        """What a request adds to a step for which it has just been scheduled."""
        position = account.request.num_computed_tokens
        if account.decoding:
            return self.decode_ms + self.context_ms * position
        return tokens * (self.prompt_ms + self.attention_ms * (position - tokens / 2))


@dataclass
class Account:
    """Where one request's time went, on the core's clock."""

    request: Request
    script: Iterator[int]
    arrived: float
    scheduled: float | None = None
    first_token: float | None = None
    decoding: bool = False  # From a token until the next preemption.
    preempted: bool = False
    preemptions: int = 0
    preempted_ms: float = 0
    recompute_ms: float = 0
    others_ms: Counter[str] = field(default_factory=Counter)
    limits_ms: Counter[str] = field(default_factory=Counter)  # Its queue, by what the engine was short of.
    engine_ms: float = 0

    def charge(self, start: float, duration: float, prefills: dict[str, float], limit: str) -> None:
        """Book a step that has been scheduled. prefills holds the time of its prompts by request id."""
        was_preempted, self.preempted = self.preempted, self.request.status == RequestStatus.PREEMPTED
        if self.preempted:
            self.preemptions += not was_preempted
            self.preempted_ms += duration
            self.decoding = False
        elif self.decoding:
            for other, ms in prefills.items():
                self.others_ms[response_id(other)] += ms
        elif self.first_token is not None:
            self.recompute_ms += duration
        elif self.scheduled is None and self.request.status == RequestStatus.RUNNING:
            self.scheduled = start
        elif self.scheduled is None:
            self.limits_ms[limit] += duration

    def truth(self, end: float) -> dict[str, object]:
        scheduled, first_token = self.scheduled or end, self.first_token or end
        return {
            "id": response_id(self.request.request_id),
            "finish": str(self.request.get_finished_reason()),
            "arrived_unix_ms": round(time.time() * 1000 - now_ms() + self.arrived, 2),
            "prompt_tokens": self.request.num_prompt_tokens,
            "cached_tokens": max(self.request.num_cached_tokens, 0),
            "output_tokens": self.request.num_output_tokens,
            "queue_ms": round(scheduled - self.arrived, 2),
            "prefill_ms": round(first_token - scheduled, 2),
            "decode_ms": round(end - first_token, 2),
            "preemptions": self.preemptions,
            "preempted_ms": round(self.preempted_ms, 2),
            "recompute_ms": round(self.recompute_ms, 2),
            "others_prefill_ms": round(self.others_ms.total(), 2),
            "others": {other: round(ms, 2) for other, ms in self.others_ms.items()},
            "limits_ms": {limit: round(ms, 2) for limit, ms in self.limits_ms.items()},
            "engine_ms": round(self.engine_ms, 2),
        }


def response_id(request_id: str) -> str:
    """Drop the choice index that vLLM puts before an id, and the prompt index after a completion's."""
    return re.sub(r"^(cmpl-.*)-\d+$", r"\1", re.sub(r"^\d+_", "", request_id))


class ScheduledCore:
    """Stands in for the engine process. Like it, it keeps its own time while the API server is busy."""

    engine_ranks_managed = [0]

    def __init__(self, tokenizer: PreTrainedTokenizerFast, config: VllmConfig, truth: TextIO, cost: Cost) -> None:
        self.tokenizer = tokenizer
        self.truth = truth
        self.cost = cost
        self.limit = "step_tokens"  # What a newcomer would wait for.
        self.resources = mock.Mock(engine_dead=False)
        cache = config.cache_config
        cache.num_gpu_blocks = cache.num_gpu_blocks_override or round(GPU_BLOCKS * cache.gpu_memory_utilization)
        layer = FullAttentionSpec(cache.block_size, num_kv_heads=1, head_size=1, dtype=torch.float32, use_mla=False)
        blocks = KVCacheConfig(cache.num_gpu_blocks, [], [KVCacheGroupSpec(["layer"], layer)])
        self.scheduler = Scheduler(config, blocks, StructuredOutputManager(config), log_stats=True)
        hash_function = get_hash_fn_by_name(cache.prefix_caching_hash_algo)
        init_none_hash(hash_function)
        self.hasher = get_request_block_hasher(cache.block_size, hash_function) if cache.enable_prefix_caching else None
        self.accounts: dict[str, Account] = {}
        # New requests, and the ids of aborted ones, with their times. They take effect between steps.
        self.inbox: deque[tuple[float, Account | str]] = deque()
        self.posted = asyncio.Event()
        self.clock = now_ms()

    async def add_request_async(self, request: EngineCoreRequest) -> None:
        request.sampling_params.guided_decoding = None  # It would wait for a grammar that nothing compiles.
        prompt = self.tokenizer.decode(request.prompt_token_ids)
        script = next((s for keyword, s in serve.SCRIPTS.items() if keyword in prompt), serve.WORDS)
        ids = itertools.cycle([i for token in script for i in self.tokenizer.encode(token)])
        account = Account(Request.from_engine_core_request(request, self.hasher), ids, now_ms())
        self.inbox.append((account.arrived, account))
        self.posted.set()

    async def abort_requests_async(self, request_ids: list[str]) -> None:
        for request_id in request_ids:
            self.inbox.append((now_ms(), request_id))
            self.posted.set()

    async def get_output_async(self) -> EngineCoreOutputs:
        """Run one step. vLLM calls this in a loop."""
        if not self.scheduler.has_unfinished_requests():
            while not self.inbox:
                self.posted.clear()
                await self.posted.wait()
            self.clock = max(self.clock, self.inbox[0][0])
        plan = self.begin_step()
        await asyncio.sleep((self.clock - now_ms()) / 1000)
        return self.end_step(plan)

    def begin_step(self) -> SchedulerOutput:
        """Schedule a step, book it, and move the clock to its end."""
        self.read_inbox()
        plan = self.scheduler.schedule()
        added = {i: self.cost.added(self.accounts[i], tokens) for i, tokens in plan.num_scheduled_tokens.items()}
        prefills = {i: ms for i, ms in added.items() if not self.accounts[i].decoding}
        fixed = self.cost.fixed(len(added) - len(prefills))
        duration = fixed + sum(added.values()) if added else EMPTY_STEP_MS
        for i, ms in added.items():
            self.accounts[i].engine_ms += ms + fixed / len(added)
        self.limit = self.limit_of(plan)
        for account in self.accounts.values():
            account.charge(self.clock, duration, prefills, self.limit)
        # Deadlines are absolute, so a late step does not delay the following ones.
        self.clock += duration
        return plan

    def limit_of(self, plan: SchedulerOutput) -> str:
        scheduler = self.scheduler
        if len(scheduler.running) == scheduler.max_num_running_reqs:
            return "slots"
        if scheduler.waiting and plan.total_num_scheduled_tokens < scheduler.max_num_scheduled_tokens:
            return "memory"
        return "step_tokens"

    def end_step(self, plan: SchedulerOutput) -> EngineCoreOutputs:
        batch = plan.num_scheduled_tokens
        sampled = [self.sample(self.accounts[i]) for i in batch]
        result = ModelRunnerOutput(list(batch), {i: n for n, i in enumerate(batch)}, sampled, None, {}, [])
        outputs = self.scheduler.update_from_output(plan, result)[0]
        for output in outputs.outputs:
            if output.finished:
                self.close(output.request_id)
        return outputs

    async def get_supported_tasks_async(self) -> tuple[str, ...]:
        return ("generate",)

    async def reset_mm_cache_async(self) -> None: ...
    def shutdown(self) -> None: ...

    def read_inbox(self) -> None:
        while self.inbox and self.inbox[0][0] <= self.clock:
            _, item = self.inbox.popleft()
            if isinstance(item, Account):
                item.limits_ms[self.limit] += self.clock - item.arrived
                self.accounts[item.request.request_id] = item
                self.scheduler.add_request(item.request)
            elif item in self.accounts:
                self.scheduler.finish_requests(item, RequestStatus.FINISHED_ABORTED)
                self.close(item)

    def sample(self, account: Account) -> list[int]:
        if account.request.num_computed_tokens < account.request.num_tokens:
            return []  # More chunks of the prompt follow.
        account.decoding = True
        account.first_token = account.first_token or self.clock
        return [next(account.script)]

    def close(self, request_id: str) -> None:
        print(json.dumps(self.accounts.pop(request_id).truth(self.clock)), file=self.truth, flush=True)


def prepare(arguments: list[str]) -> tuple[PreTrainedTokenizerFast, argparse.Namespace]:
    defaults = [
        "--model", serve.MODEL, "--host", "127.0.0.1", "--enforce-eager", "--enable-prompt-tokens-details",
        "--reasoning-parser", "qwen3", "--tool-call-parser", "hermes", "--enable-auto-tool-choice",
    ]
    ModelRegistry.register_model("NoModel", serve.NoModel)
    tokenizer = serve.write_model()
    parser = cli_args.make_arg_parser(FlexibleArgumentParser())
    parser.add_argument("--truth", default=os.devnull)
    # vLLM's own --block-size allows only 16 without a GPU, for the sake of a kernel that is not run here.
    parser.add_argument("--cache-block", type=int, help="the block size, set as vLLM does for a hybrid model")
    parser.add_argument("--eagle-cache", action="store_true", help="match prefixes as under EAGLE or MTP")
    for member in fields(Cost):
        parser.add_argument("--" + member.name.replace("_", "-"), type=float, default=member.default)
    return tokenizer, parser.parse_args(defaults + arguments)


def main() -> None:
    tokenizer, args = prepare(sys.argv[1:])
    cost = Cost(**{member.name: getattr(args, member.name) for member in fields(Cost)})

    def make_core(vllm_config: VllmConfig, **_: object) -> ScheduledCore:
        vllm_config.cache_config.block_size = args.cache_block or vllm_config.cache_config.block_size
        core = ScheduledCore(tokenizer, vllm_config, truth, cost)
        core.scheduler.kv_cache_manager.coordinator.use_eagle = args.eagle_cache
        return core

    with (
        open(args.truth, "a") as truth,
        mock.patch.object(EngineCoreClient, "make_async_mp_client", make_core),
        mock.patch.object(Executor, "get_class"),
    ):
        uvloop.run(api_server.run_server(args))


if __name__ == "__main__":
    main()
