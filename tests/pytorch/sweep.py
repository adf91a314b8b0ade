"""Compares PyTorch's operators on the device with the CPU, on its own samples. It survives a crash or a hang.

ptx2spv exec -- python tests/pytorch/sweep.py --journal target/sweep.jsonl [PATTERN...]

passed            The values agree.
passed at random  The values are random, and their distributions agree.
no values         The result is uninitialised. Shapes and types agree.
may differ        The results differ, and PyTorch expects that of its own back ends.
needs LIBRARY     The operator raised an error that names a library that we lack, in whole or in part.
not in CUDA       PyTorch says that it cannot run the sample with CUDA.
untried           No sample runs on the CPU.

Anything else fails the sweep: wrong, failed, crashed or hung.
"""

import argparse
import json
import multiprocessing
import sys
import textwrap
from collections import defaultdict
from fnmatch import fnmatchcase
from multiprocessing.connection import Connection
from pathlib import Path

FAULTS = ("wrong", "failed", "crashed", "hung")


def serve(pipe: Connection, type_name: str, samples: int) -> None:
    """Sends the operators' names, then tries each one that it is sent."""
    import operators
    import torch

    dtype = getattr(torch, type_name)
    known = operators.select(dtype)
    pipe.send(list(known))
    while True:
        outcome, detail = operators.try_operator(known[pipe.recv()], dtype, samples)
        pipe.send((outcome, detail, operators.device_is_usable()))


class Worker:
    """A process that may crash or hang in place of ours."""

    def __init__(self, type_name: str, samples: int) -> None:
        self.pipe, theirs = multiprocessing.Pipe()
        self.process = multiprocessing.Process(target=serve, args=(theirs, type_name, samples), daemon=True)
        self.process.start()
        theirs.close()
        self.names: list[str] = self.pipe.recv()

    def try_operator(self, name: str, seconds: int) -> tuple[str, str]:
        try:
            self.pipe.send(name)
            outcome, detail, usable = self.pipe.recv() if self.pipe.poll(seconds) else ("hung", "", False)
        except EOFError:
            self.process.join()
            outcome, detail, usable = "crashed", f"exit status {self.process.exitcode}", False
        if not usable:
            self.process.kill()
            self.process.join()
        return outcome, detail


def read(journal: Path, type_name: str) -> dict[str, str]:
    """Each operator's latest outcome."""
    entries = map(json.loads, journal.read_text().splitlines())
    return {entry["operator"]: entry["outcome"] for entry in entries if entry["type"] == type_name}


def report(outcomes: dict[str, str]) -> None:
    groups = defaultdict[str, list[str]](list)
    for name, outcome in outcomes.items():
        groups[outcome].append(name)
    for outcome, names in sorted(groups.items(), key=lambda group: -len(group[1])):
        listed = "" if outcome == "passed" else f": {' '.join(sorted(names))}"
        print(textwrap.fill(f"{len(names):4} {outcome}{listed}", 120, subsequent_indent=" " * 5))
    print(f"{len(outcomes):4} in all")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("patterns", nargs="*", default=["*"], help="such as add or 'nn.functional.*'")
    parser.add_argument("--journal", type=Path, required=True, help="the results so far; only faults are tried again")
    parser.add_argument("--type", choices=["float16", "bfloat16", "float32", "float64"], default="float32")
    parser.add_argument("--samples", type=int, default=2, help="for each operator")
    parser.add_argument("--timeout", type=int, default=900, help="the seconds after which an operator counts as hung")
    arguments = parser.parse_args()

    arguments.journal.touch()
    outcomes, worker = read(arguments.journal, arguments.type), Worker(arguments.type, arguments.samples)
    names = [name for name in worker.names if any(fnmatchcase(name, pattern) for pattern in arguments.patterns)]
    if not names:
        parser.error("no operator matches")
    for name in [name for name in names if name not in outcomes or outcomes[name] in FAULTS]:
        if not worker.process.is_alive():
            worker = Worker(arguments.type, arguments.samples)
        outcomes[name], detail = worker.try_operator(name, arguments.timeout)
        entry = {"operator": name, "type": arguments.type, "outcome": outcomes[name], "detail": detail}
        with arguments.journal.open("a") as journal:
            print(json.dumps(entry), file=journal)
        print(f"{name}: {outcomes[name]}", *[detail] * (outcomes[name] in FAULTS), sep="\n", file=sys.stderr)
    report({name: outcomes[name] for name in names})
    return int(any(outcomes[name] in FAULTS for name in names))


if __name__ == "__main__":
    sys.exit(main())
