"""Runs ggml's operations one by one on its CUDA and CPU back ends, and compares the results.

ptx2spv exec -- python3 cuda/tests/ggml/compare.py target/devices/llama/lib [PATTERN...]
"""

import argparse
import json
import math
import multiprocessing
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from multiprocessing.connection import Connection
from pathlib import Path

from cases import CASES
from ggml import Graph, Library, Unsupported

# Its kind, and any details.
Outcome = tuple[str, str]


def relative_error(found: Sequence[float], expected: Sequence[float]) -> float:
    squares = math.fsum((x - y) ** 2 for x, y in zip(found, expected, strict=True))
    return squares / math.fsum(y * y for y in expected)


def compare(library: Library, name: str) -> Outcome:
    def run(device: str) -> Sequence[float]:
        with library.backend(device) as backend:
            graph = Graph(library, name)
            return graph.run(CASES[name].build(graph), backend)

    try:
        error = relative_error(run("cuda"), run("cpu"))
    except Unsupported:
        return "unsupported", "ggml does not have it"
    return "agreed" if error <= CASES[name].tolerance else "differed", f"{error:.1e}"


def serve(folder: Path, names: list[str], outcomes: Connection) -> None:
    library = Library(folder)
    for name in names:
        outcomes.send(compare(library, name))


def run_apart(folder: Path, names: list[str], timeout: int) -> Iterator[tuple[str, Outcome]]:
    """Runs the cases in a child process, and starts another after a crash or a hang."""
    while names:
        outcomes, sender = multiprocessing.Pipe(duplex=False)
        child = multiprocessing.Process(target=serve, args=(folder, names, sender), daemon=True)
        child.start()
        sender.close()
        while names:
            name, *names = names
            try:
                outcome = outcomes.recv() if outcomes.poll(timeout) else ("crashed", "it did not end")
            except EOFError:
                outcome = "crashed", ""
            yield name, outcome
            if outcome[0] == "crashed":
                child.kill()
                break
        child.join()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("libraries", type=Path, help="the folder of libggml.so")
    parser.add_argument("patterns", nargs="*", default=["*"], help="such as 'mul_mat/q4_0/*'; the default is all")
    parser.add_argument("--journal", type=Path, help="keep the results here, and do not repeat cases that have agreed")
    parser.add_argument("--timeout", type=int, default=900, help="the seconds after which a case counts as hung")
    arguments = parser.parse_args()
    if unknown := [pattern for pattern in arguments.patterns if not any(fnmatchcase(name, pattern) for name in CASES)]:
        parser.error(f"no case matches {', '.join(unknown)}")
    names = [name for name in CASES if any(fnmatchcase(name, pattern) for pattern in arguments.patterns)]

    with arguments.journal.open("a+") if arguments.journal else tempfile.TemporaryFile("w+") as journal:
        journal.seek(0)
        fates = dict(map(json.loads, journal))
        left = [name for name in names if fates.get(name) not in ("agreed", "unsupported")]
        for name, (fate, details) in run_apart(arguments.libraries, left, arguments.timeout):
            fates[name] = fate
            print(json.dumps([name, fate]), file=journal, flush=True)
            print(f"{name:40} {fate:12} {details}", flush=True)
    totals = Counter(fates[name] for name in names)
    print(f"{len(names)} cases:", ", ".join(f"{count} {fate}" for fate, count in totals.most_common()))
    return 0 if totals["agreed"] and not totals["differed"] + totals["crashed"] else 1


if __name__ == "__main__":
    sys.exit(main())
