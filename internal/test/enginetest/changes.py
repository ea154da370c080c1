"""The traffic of one of virtual.py's seeds, on engines with other settings.

Each line of standard input is a question in JSON: a seed, a change as tokwire plan writes it, a path, and the rest
of what plan/virtual_test.go declares. The records go to that path, and a line with the seed's own settings and costs to
the file descriptor 3.
"""

import heapq
import itertools
import json
import math
import os
import sys
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from typing import Any, TextIO

import scheduled
import virtual
from vllm.config import VllmConfig
from vllm.engine.arg_utils import AsyncEngineArgs

LEAST_MISS = 64  # Tokens.
TURNS_APART_MS = 3000


@dataclass
class Turn:
    team: str
    prompt: list[int]
    output: int
    stream: bool
    patience_ms: float
    idle_ms: float  # Before it is sent.


@dataclass
class Conversation:
    start_ms: float
    turns: list[Turn] = field(default_factory=list)


class Script(virtual.Load):
    """Draws all the traffic beforehand, so that no change of the engine changes it."""

    def draw(self) -> list[Conversation]:
        self.conversations: list[Conversation] = []
        self.sent_ms: float | None = None  # Of the turn before, while a conversation is being drawn.
        self.plan_traffic()
        return self.conversations

    def at(self, ms: float, action: Callable[[float], None]) -> None:
        if self.sent_ms is None:
            self.conversations.append(Conversation(ms))
        action(ms)
        self.sent_ms = None

    def send(
        self, now: float, team: str, prompt: list[int], output: int, unstreamed: float,
        patience_ms: float = math.inf, then: Callable[[float], None] | None = None,
    ) -> None:
        turn = Turn(team, prompt, output, self.dice.random() >= unstreamed, patience_ms, now - (self.sent_ms or now))
        self.conversations[-1].turns.append(turn)
        self.sent_ms = now
        if then:
            then(now)


class Replica(virtual.Load):
    """Its records also have what tokwire learns of conversations, and the true time of each first token."""

    def __init__(self, seed: int, config: VllmConfig, nowhere: TextIO, records: TextIO, change: dict[str, Any]) -> None:
        super().__init__(seed, config, nowhere, records, change)
        self.known: dict[str, dict[str, Any]] = {}

    def due(self) -> float:
        if self.accounts or self.inbox:
            return self.clock
        return max(self.clock, self.events[0][0]) if self.events else math.inf

    def record(self, call: virtual.Call, cached: int) -> dict[str, Any]:
        record = super().record(call, cached) | self.known.pop(call.id)
        first_ms = call.arrivals[0] - call.sent if call.arrivals else math.inf
        record["tags"] = {"first_ms": f"{min(first_ms, record['duration_ms']):.3f}"}
        if record.get("decode_ms"):
            record["decode_tps"] = 1000 * record["itl_count"] / record["decode_ms"]
            record["max_gap_ms"] = max(b[0] - a[0] for a, b in itertools.pairwise(record["arrivals"]))
        if cached + LEAST_MISS < record.get("reusable_tokens", 0):
            record["cache_miss"] = "changed" if "changed" in record else "not_reused"
        return record


def play(question: dict[str, Any], config: VllmConfig, nowhere: TextIO, records: TextIO) -> Script:
    seed, change = question["seed"], question["change"]
    virtual.LENGTH_MS = 1000 * question["seconds"]
    script = Script(seed, config, nowhere, nowhere)
    fleet = [Replica(seed, config, nowhere, records, change) for _ in range(change["replicas"] or 1)]
    for replica in fleet:
        replica.numbers = script.numbers
        if question["take"]:  # The wire has other delays.
            replica.dice.seed(question["take"])
    conversations, routes = script.draw(), itertools.cycle(enumerate(fleet))
    if question["flood"]:  # Far more than the engine can take, from clients that wait for nothing and never leave.
        conversations = [
            Conversation(c.start_ms + TURNS_APART_MS * number, [replace(turn, patience_ms=math.inf)])
            for c in conversations for number, turn in enumerate(c.turns)
        ]
    agenda = sorted((c.start_ms / (change["load"] or 1), i, 0) for i, c in enumerate(conversations))

    def send(now: float, i: int, number: int) -> None:
        turns, (name, replica) = conversations[i].turns, next(routes)
        turn, prompt = turns[number], turns[number].prompt
        known = {"conversation": f"c{i}", "turn": number + 1, "backend": f"replica{name}"}
        if number:
            known |= {"idle_ms": turn.idle_ms, "reusable_tokens": len(turns[number - 1].prompt)}
        if number and question["clock"]:  # From the second turn on, the system prompt begins with the time.
            known["changed"], prompt = "system", script.text(8) + prompt[8:]

        def think(now: float) -> None:
            if number + 1 < len(turns):
                heapq.heappush(agenda, (now + turns[number + 1].idle_ms, i, number + 1))

        replica.send(now, turn.team, prompt, turn.output, not turn.stream, turn.patience_ms, think)
        replica.known[next(reversed(replica.calls))] = known

    while True:
        first = min(fleet, key=Replica.due)
        if agenda and agenda[0][0] <= first.due():
            send(*heapq.heappop(agenda))
        elif first.due() < math.inf:
            first.advance()
        else:
            return script


def main() -> None:
    _, args = scheduled.prepare(["--max-model-len", "16384"])
    config = AsyncEngineArgs.from_cli_args(args).create_engine_config()
    with open(3, "w") as answers, open(os.devnull, "w") as nowhere:
        for line in sys.stdin:
            question = json.loads(line)
            with open(question["path"], "w") as records:
                script = play(question, config, nowhere, records)
            about = {"family": script.family, "batch": script.batch, "settings": script.settings, "cost": asdict(script.cost)}
            print(json.dumps(about), file=answers, flush=True)


if __name__ == "__main__":
    main()
