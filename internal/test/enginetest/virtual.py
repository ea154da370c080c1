"""Random mixed loads on vLLM's scheduler, on a virtual clock: virtual.py KIND FOLDER FIRST_SEED COUNT.

Each seed gets a folder with the records that tokwire would have written, arrivals included, and the scheduler's truth.
No server runs, so a busy machine does not disturb a load. The wire's delays are drawn at random.

The kind "mixed" is one busy minute. A "day" has light traffic around that, and then the same again after a restart
with other settings. In a "shift", chats fill the engine's slots, and later documents fill its memory.
A "chunked" minute has a limit on what one prompt takes of a step. An "uncounted" one does not report cached tokens.
"""

import heapq
import itertools
import json
import math
import random
import sys
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TextIO

import scheduled
from vllm import SamplingParams
from vllm.config import VllmConfig
from vllm.engine.arg_utils import AsyncEngineArgs
from vllm.v1.request import Request

LENGTH_MS = 60_000
QUIET_MS = 480_000
LONGEST_PROMPT = 12_000
EPOCH = datetime(2026, 3, 1, 12, tzinfo=UTC)
# What the engine is short of. Any six seeds in a row have them all.
FAMILIES = ["roomy", "slots", "memory", "step-tokens", "slots-step-tokens", "memory-step-tokens"]


@dataclass
class Call:
    id: str
    team: str
    prompt: list[int]
    output: int
    stream: bool
    patience_ms: float
    then: Callable[[float], None] | None  # What its client does with the answer.
    sent: float
    reached: float
    arrivals: list[float] = field(default_factory=list)


class Load(scheduled.ScheduledCore):
    """An engine with random settings and costs, and its clients."""

    def __init__(self, seed: int, config: VllmConfig, truth: TextIO, records: TextIO, change: dict[str, int] | None = None) -> None:
        self.dice = dice = random.Random(seed)
        self.records = records
        self.family = FAMILIES[seed % len(FAMILIES)]
        self.batch = self.size(20, 0.7, 5, 60)
        self.unstreamed = dice.choice([0, 0.1, 0.2, 0.3, 0.4])
        self.jitter_ms = dice.uniform(0.3, 2)
        step_ms, prompt_ms = dice.uniform(6, 25), dice.uniform(0.03, 0.15)
        cost = scheduled.Cost(
            step_ms, dice.uniform(0.05, 0.5), dice.uniform(2e-5, 2e-4), prompt_ms, prompt_ms / dice.uniform(8e3, 6e4),
            step_ms * dice.uniform(0.05, 0.25), dice.choice([8, 16, 32]),
        )
        slots = self.batch + dice.randint(0, 3) if "slots" in self.family else 256
        step_tokens = dice.choice([256, 512, 1024] if "step-tokens" in self.family else [2048, 4096, 8192])
        blocks = max(self.batch * dice.randint(40, 60), 400) if "memory" in self.family else 30_000
        self.settings = {"slots": slots, "step_tokens": step_tokens, "cache_tokens": 16 * blocks}
        self.longest = min(LONGEST_PROMPT, 16 * blocks // 2)
        limits = self.settings | (change or {})
        config.scheduler_config.max_num_seqs = limits["slots"]
        config.scheduler_config.max_num_batched_tokens = limits["step_tokens"]
        config.scheduler_config.long_prefill_token_threshold = limits.get("chunk_tokens", 0)
        config.cache_config.num_gpu_blocks_override = limits["cache_tokens"] // 16
        super().__init__(None, config, truth, cost)
        self.epoch = EPOCH
        self.clock = 0.0
        self.wire = 0.0  # When the API server last wrote a step's tokens.
        self.calls: dict[str, Call] = {}
        self.events: list[tuple[float, int, Callable[[float], None]]] = []
        self.numbers = itertools.count()
        self.system = {"chat": self.text(200), "agents": self.text(800)}

    def about(self) -> str:
        return f"{self.family}, about {self.batch} running, {self.unstreamed:.0%} not streamed"

    def size(self, median: float, spread: float, least: int, most: int) -> int:
        return round(min(most, max(least, self.dice.lognormvariate(math.log(median), spread))))

    def text(self, tokens: int) -> list[int]:
        return self.dice.choices(range(1, 200), k=tokens)

    def at(self, ms: float, action: Callable[[float], None]) -> None:
        heapq.heappush(self.events, (ms, next(self.numbers), action))

    def plan_arrivals(self, batch: int, start_ms: float, end_ms: float) -> None:
        """They are at the rate that keeps about so many requests running."""
        cost, dice = self.cost, self.dice
        step_ms = cost.fixed(batch) + batch * (cost.decode_ms + 1000 * cost.context_ms)
        apart_ms = (140 * step_ms / batch + 700 * cost.prompt_ms) / dice.uniform(0.75, 1.0)
        for share, action in [(0.65, self.chat), (0.12, self.job), (0.04, self.agent)]:
            ms = start_ms
            while (ms := ms + dice.expovariate(share / apart_ms)) < end_ms:
                self.at(ms, action)

    def plan_quiet(self) -> None:
        self.clock = self.wire = -QUIET_MS
        batch = self.dice.randint(1, 3)
        self.plan_arrivals(batch, -QUIET_MS, 0)
        self.plan_arrivals(batch, LENGTH_MS, LENGTH_MS + QUIET_MS)

    def plan_traffic(self) -> None:
        dice = self.dice
        self.plan_arrivals(self.batch, 0, LENGTH_MS)
        for _ in range(dice.randint(0, 2)):
            ms, apart_ms = dice.uniform(0.2, 0.8) * LENGTH_MS, dice.choice([5, 50, 300])
            for i in range(dice.randint(5, 18)):
                self.at(ms + i * apart_ms, self.evaluation)

    def chat(self, now: float) -> None:
        prompt = self.system["chat"] + self.text(self.size(150, 1.1, 10, self.longest - 200))
        patience_ms = self.dice.uniform(500, 6000) if self.dice.random() < 0.12 else math.inf
        self.send(now, "chat", prompt, self.size(110, 0.8, 5, 900), self.unstreamed * 0.7, patience_ms)

    def job(self, now: float) -> None:
        self.send(now, "batch", self.text(self.size(1500, 0.9, 200, self.longest)), self.size(80, 0.7, 5, 600), self.unstreamed * 2.5)

    def evaluation(self, now: float) -> None:
        self.send(now, "evals", self.text(self.size(1200, 0.4, 200, self.longest)), self.size(150, 0.4, 5, 600), self.unstreamed * 2.5)

    def agent(self, now: float, history: list[int] | None = None) -> None:
        prompt = (history or self.system["agents"]) + self.text(self.size(300, 0.8, 50, 1500))
        output = self.size(70, 0.7, 10, 400)

        def think(now: float) -> None:
            if now < LENGTH_MS and len(prompt) + 2000 < self.longest and self.dice.random() < 0.85:
                self.at(now + self.size(700, 0.7, 100, 4000), lambda now: self.agent(now, prompt + [1] * output))

        self.send(now, "agents", prompt, output, self.unstreamed * 0.5, then=think)

    def send(
        self, now: float, team: str, prompt: list[int], output: int, unstreamed: float,
        patience_ms: float = math.inf, then: Callable[[float], None] | None = None,
    ) -> None:
        reached = now + 2 + len(prompt) / 500 + self.dice.expovariate(1 / self.jitter_ms)
        call = Call(f"{team}{next(self.numbers)}", team, prompt, output, self.dice.random() >= unstreamed, patience_ms, then, now, reached)
        self.calls[call.id] = call
        request = Request(
            request_id=call.id, prompt_token_ids=prompt, sampling_params=SamplingParams(max_tokens=output, ignore_eos=True),
            pooling_params=None, eos_token_id=None, block_hasher=self.hasher,
        )
        self.at(reached, lambda now: self.inbox.append((now, scheduled.Account(request, itertools.repeat(1), now))))
        if patience_ms < math.inf:
            self.at(now + patience_ms + 1, lambda now: self.inbox.append((now, call.id)))

    def play(self) -> None:
        self.plan_traffic()
        while self.events or self.inbox or self.accounts:
            self.advance()

    def advance(self) -> None:
        """Take the next step, or the next event if the engine is idle."""
        if not self.accounts and not self.inbox:
            self.clock = max(self.clock, self.events[0][0])
        while self.events and self.events[0][0] <= self.clock:
            ms, _, action = heapq.heappop(self.events)
            action(ms)
        self.read_inbox()
        if self.accounts:
            plan = self.begin_step()
            # Now and then the API server is busy, as with tokenising.
            busy_ms = self.dice.uniform(3, 20) if self.dice.random() < 0.005 else 0
            self.wire = max(self.wire, self.clock + self.dice.uniform(0, self.jitter_ms) + busy_ms)
            self.end_step(plan)

    def sample(self, account: scheduled.Account) -> list[int]:
        tokens = super().sample(account)
        if tokens:
            self.wire += 0.04  # It writes to one stream after another.
            self.calls[account.request.request_id].arrivals.append(self.wire)
        return tokens

    def close(self, request_id: str) -> None:
        account, call = self.accounts.pop(request_id), self.calls.pop(request_id)
        truth = account.truth(self.clock) | {"arrived_unix_ms": round(self.epoch.timestamp() * 1000 + account.arrived, 2)}
        print(json.dumps(truth), file=self.truth)
        print(json.dumps(self.record(call, truth["cached_tokens"])), file=self.records)
        if call.then:
            call.then(self.wire)

    def record(self, call: Call, cached: int) -> dict[str, object]:
        times = [round(ms - call.sent, 3) for ms in call.arrivals if ms - call.sent < call.patience_ms]
        whole = len(times) == call.output
        record = {
            "v": 1, "time": (self.epoch + timedelta(milliseconds=call.sent)).isoformat(), "id": call.id, "upstream": "gpu1",
            "engine": "vllm", "model": "tiny", "stream": call.stream, "outcome": "ok" if whole else "cancelled",
            "duration_ms": times[-1] if whole else round(call.patience_ms, 3), "conversation": call.id, "labels": {"team": call.team},
        }
        if whole or (call.stream and times):
            record |= {"prompt_tokens": len(call.prompt), "output_tokens": len(times)}
        if whole and cached:
            record["cached_tokens"] = cached
        if call.stream:
            record["headers_ms"] = round(call.reached - call.sent, 3)
        if call.stream and times:
            record |= {
                "ttft_ms": times[0], "decode_ms": round(times[-1] - times[0], 3), "itl_count": len(times) - 1,
                "arrivals": [[ms, 1] for ms in times],
            }
        return record


class Shift(Load):
    SLOT_TOKENS = 1104  # The cache for each slot: more than a chat has for itself, and much less than a document.

    def __init__(self, seed: int, config: VllmConfig, truth: TextIO, records: TextIO) -> None:
        slots = random.Random(seed).randint(12, 32)
        limits = {"slots": slots, "step_tokens": 4096, "cache_tokens": self.SLOT_TOKENS * slots}
        super().__init__(seed, config, truth, records, limits)
        self.family, self.batch, self.longest = "slots and then memory", slots, limits["cache_tokens"] // 3
        self.system["chat"] = self.text(self.dice.choice([200, 1000, 2500]))

    def plan_traffic(self) -> None:
        """Each kind of request comes a little faster than the engine can serve it, and either may come for much longer."""
        cost, dice, start_ms = self.cost, self.dice, 0.0
        step_ms = cost.fixed(self.batch) + self.batch * (cost.decode_ms + 500 * cost.context_ms)
        for action, tokens, running in [(self.chat, 300, self.batch), (self.document, 2700, self.batch * self.SLOT_TOKENS / 3000)]:
            ms, end_ms = start_ms, start_ms + dice.choice([10_000, 30_000, 90_000])
            while (ms := ms + dice.expovariate(1.15 / (160 * step_ms / running + tokens * cost.prompt_ms))) < end_ms:
                self.at(ms, action)
            start_ms = end_ms + dice.choice([0, 15_000, 60_000])

    def document(self, now: float) -> None:
        self.send(now, "documents", self.text(self.size(2600, 0.3, 500, self.longest)), self.size(150, 0.4, 5, 600), self.unstreamed)


def play_shift(seed: int, config: VllmConfig, truth: TextIO, records: TextIO) -> dict[str, object]:
    load = Shift(seed, config, truth, records)
    load.play()
    return {"about": load.about()}


def play_chunked(seed: int, config: VllmConfig, truth: TextIO, records: TextIO) -> dict[str, object]:
    load = Load(seed, config, truth, records, {"step_tokens": 2048, "chunk_tokens": 512})
    load.play()
    return {"about": load.about()}


class Uncounted(Load):
    """Its records say what tokwire knows of each prompt's beginning. One engine in five has no prefix cache."""

    def __init__(self, seed: int, config: VllmConfig, truth: TextIO, records: TextIO) -> None:
        config.cache_config.enable_prefix_caching = seed % 5 > 0
        super().__init__(seed, config, truth, records)
        self.system["chat"] = self.text(min(self.dice.choice([200, 1000, 2500]), self.settings["cache_tokens"] // 4))
        self.turns: list[list[int]] = []  # The prompts of the agents so far.
        self.teams: set[str] = set()

    def record(self, call: Call, cached: int) -> dict[str, object]:
        record = super().record(call, 0)
        if call.team in self.teams and call.team in self.system:
            # Texts differ in their bytes to a token.
            setup = len(self.system[call.team])
            record["setup_share"] = round(setup / (setup + (len(call.prompt) - setup) * self.dice.lognormvariate(0, 0.12)), 3)
        if call.team == "agents":
            if before := [len(turn) for turn in self.turns if call.prompt[: len(turn)] == turn]:
                record["reusable_tokens"] = max(before)
            self.turns.append(call.prompt)
        self.teams.add(call.team)
        return record


def play_uncounted(seed: int, config: VllmConfig, truth: TextIO, records: TextIO) -> dict[str, object]:
    load = Uncounted(seed, config, truth, records)
    load.play()
    return {"about": load.about()}


def play_minute(seed: int, config: VllmConfig, truth: TextIO, records: TextIO) -> dict[str, object]:
    load = Load(seed, config, truth, records)
    load.play()
    return {"about": load.about(), "settings": load.settings, "cost": asdict(load.cost)}


def play_day(seed: int, config: VllmConfig, truth: TextIO, records: TextIO) -> dict[str, object]:
    before = Load(seed, config, truth, records)
    before.plan_quiet()
    before.play()

    dice = before.dice
    limit = "slots" if "slots" in before.family else "cache_tokens" if "memory" in before.family else "step_tokens"
    growth, slowness = dice.choice([(1.5, 1), (2, 1), (1, 0.5), (1, 0.75), (1, 1.4), (2, 0.6)])
    after = Load(seed, config, truth, records, {limit: round(growth * before.settings[limit])})
    after.cost = replace(after.cost, **{name: slowness * ms for name, ms in asdict(after.cost).items() if name.endswith("_ms")})
    after.dice, after.numbers = dice, before.numbers
    after.epoch += timedelta(milliseconds=before.clock + dice.uniform(5_000, 90_000) + QUIET_MS)
    after.plan_quiet()
    after.play()
    return {"about": f"{before.about()}; then {limit} x {growth} and times x {slowness}"}


def main() -> None:
    kind, folder, first, count = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]), int(sys.argv[4])
    play = {"mixed": play_minute, "day": play_day, "shift": play_shift, "chunked": play_chunked, "uncounted": play_uncounted}[kind]
    _, args = scheduled.prepare(["--max-model-len", "16384"])
    config = AsyncEngineArgs.from_cli_args(args).create_engine_config()
    for seed in range(first, first + count):
        own = folder / f"{kind}-{seed}"
        own.mkdir(parents=True, exist_ok=True)
        with open(own / "truth.jsonl", "w") as truth, open(own / "records.jsonl", "w") as records:
            plan = play(seed, config, truth, records)
        (own / "plan.json").write_text(json.dumps({"kind": kind} | plan))


if __name__ == "__main__":
    main()
