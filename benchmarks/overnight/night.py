"""What the overnight benchmarks share: a private kband, small problems and scripted replies."""

import json
import os
import re
import shutil
import sqlite3
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from tests.e2e.model_server import INPUT_TOKENS, OUTPUT_TOKENS, Json, ModelServer

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("KBAND") or shutil.which("kband") or ROOT / "build/kband").resolve()
MODEL = ("--model", "openai/replay")
PRICES = "[*/replay]\ninput = 2\noutput = 10\n"
REPLY_USD = (2 * INPUT_TOKENS + 10 * OUTPUT_TOKENS) / 1e6
FIRST_SIZE = 1000


def kernel(effort: int, serial: int = 0) -> str:
    """Takes time in proportion to `effort`. No two serial numbers compile alike."""
    return (
        f"// kband: call run(x, y, n)\n// serial {serial}\n"
        "void run(const float *x, volatile float *y, int n)\n"
        f"{{ for (int i = 0; i < n; i++) for (int k = 0; k < {effort}; k++) y[i] = -x[i]; }}\n"
    )


def fenced(source: str) -> str:
    return f"```c\n{source}```\n"


def problem_of(request: Json) -> int:
    """The number of the problem that a request is about."""
    return int(re.findall(r"case n=(\d+)", json.dumps(request))[0]) - FIRST_SIZE


def wait_until(condition: Callable[[], object], what: str, timeout_s: float = 120) -> None:
    deadline = time.monotonic() + timeout_s
    while not condition():
        assert time.monotonic() < deadline, f"waited in vain until {what}"
        time.sleep(0.05)


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


class Night:
    """kband with a folder, a home, settings and a model server of its own."""

    def __init__(self, folder: Path, server: ModelServer) -> None:
        self.folder, self.server, self.home = folder, server, folder / "home"
        (folder / "config/kband").mkdir(parents=True)
        (folder / "config/kband/prices.ini").write_text(PRICES)
        self.env = {k: v for k, v in os.environ.items() if not k.startswith("KBAND_")}
        self.env |= server.env
        self.env |= {"KBAND_HOME": str(self.home), "XDG_CONFIG_HOME": str(folder / "config")}
        self.log = tempfile.NamedTemporaryFile("a", prefix="kband-night-")
        self.children: list[subprocess.Popen[str]] = []

    def problems(self, count: int, first: int = 0) -> list[str]:
        names = [f"p{number}.c" for number in range(first, first + count)]
        for number, name in enumerate(names, first):
            contract = f"case n={FIRST_SIZE + number}", "in x f32[n]", "out y f32[n]"
            lines = "".join(f"// kband: {line}\n" for line in contract)
            (self.folder / name).write_text(lines + kernel(200))
        return names

    def start(
        self, *arguments: object, output: int | None = None, stdin: int | None = None
    ) -> subprocess.Popen[str]:
        stream = self.log.fileno() if output is None else output
        command = [str(PROGRAM), *map(str, arguments)]
        process = subprocess.Popen(
            command,
            cwd=self.folder,
            env=self.env,
            stdin=stdin,
            stdout=stream,
            stderr=stream,
            text=True,
        )
        self.children.append(process)
        return process

    def run(self, *arguments: object, status: int = 0) -> tuple[str, str]:
        """What it printed on stdout and on stderr."""
        process = self.start(*arguments, output=subprocess.PIPE)
        out, err = process.communicate(timeout=3600)
        print(err, file=self.log, flush=True)
        assert process.returncode == status, out + err
        return out, err

    def json(self, *arguments: object, status: int = 0) -> list[Json]:
        out, _ = self.run(*arguments, "--json", status=status)
        return [json.loads(line) for line in out.splitlines()]

    def states(self) -> list[str]:
        return [run["state"] for run in self.json("status")]

    def query(self, run: str, sql: str) -> list[Json]:
        with closing(sqlite3.connect(self.folder / run / "run.db", timeout=30)) as database:
            database.row_factory = sqlite3.Row
            return [dict(row) for row in database.execute(sql)]

    def printed(self) -> str:
        return Path(self.log.name).read_text()

    def processes(self, name: str = "") -> list[int]:
        """Those started from here, known by the home in their environment."""
        mark, found = f"KBAND_HOME={self.home}".encode(), []
        for folder in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if (folder / "comm").read_text().startswith(name):
                    if mark in (folder / "environ").read_bytes().split(b"\0"):
                        found.append(int(folder.name))
        return found

    def close(self) -> None:
        for pid in self.processes():
            with suppress(ProcessLookupError):
                os.kill(pid, 9)
        for child in self.children:
            child.wait()
        printed = self.printed()
        self.log.close()
        assert not re.search("Sanitizer|CRITICAL|runtime error", printed), printed
        assert ModelServer.KEY not in printed


@contextmanager
def night_in(folder: Path, server: ModelServer) -> Iterator[Night]:
    with server, closing(Night(folder, server)) as night:
        yield night


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="kband-night-") as name:
        yield Path(name)
