"""Runs the program as a user would, and writes one kernel in both languages."""

import json
import os
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

from model_server import ModelServer

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("KBAND", ROOT / "build/kband")).resolve()
PYTHON = os.environ.get("KBAND_PYTHON", "python3")


class Kband:
    def __init__(self, folder):
        self.folder = folder

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return name

    def start(self, *arguments, env=None):
        return subprocess.Popen(
            [PROGRAM, *map(str, arguments)],
            cwd=self.folder,
            env=os.environ | (env or {}),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def run(self, *arguments, status=(0,), env=None):
        with self.start(*arguments, env=env) as process:
            try:
                out, err = process.communicate(timeout=600)
            finally:
                process.kill()
        assert process.returncode in status, out + err
        assert "Sanitizer" not in err and "CRITICAL" not in err and "runtime error" not in err, err
        return subprocess.CompletedProcess(arguments, process.returncode, out, err)

    def json(self, *arguments, status=(0,), env=None):
        result = self.run(*arguments, "--json", status=status, env=env)
        return [json.loads(line) for line in result.stdout.splitlines()]

    def judge(self, suffix, problem, candidates, *options, env=None):
        """Verdicts by the candidates' names."""
        files = [self.write(name + suffix, text) for name, text in candidates.items()]
        path = self.write("problem" + suffix, problem)
        verdicts = self.json("judge", path, *files, *options, status=(0, 1), env=env)
        return dict(zip(candidates, verdicts, strict=True))

    def search(self, problem, kernels, *options):
        """A run in which the model's replies are scripted. Gives its folder."""
        policy = self.write("scripted.ini", "tune-trials = 0\nrepairs = 0\n")
        replies = [f"```\n{kernel}```" for kernel in kernels]
        with ModelServer(replies.__getitem__) as server:
            [result] = self.json(
                *("optimize", problem, "--model", "openai/test", "--budget", len(replies)),
                *("--width", 1, "--policy", policy, *options),
                env=server.env,
            )
        return result["run"]

    def shell(self, command, folder="."):
        done = subprocess.run(
            command, shell=True, cwd=self.folder / folder, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def refusal(self, suffix, problem):
        """The message for a problem that is not accepted."""
        return self.run("judge", self.write("problem" + suffix, problem), status=(2,)).stderr

    def rows(self, run, table):
        with closing(sqlite3.connect(self.folder / run / "run.db", timeout=30)) as database:
            database.row_factory = sqlite3.Row
            return [dict(row) for row in database.execute(f"SELECT * FROM {table} ORDER BY id")]


def lines(*directives):
    return "".join(f"// kband: {line}\n" for line in directives)


class Dialect:
    """`EACH(i, n)` is a parallel loop in CUDA and a plain one in C."""

    def __init__(self, name):
        self.name = name
        self.is_cuda = name == "cuda"
        self.suffix = ".cu" if self.is_cuda else ".c"

    def prelude(self):
        common = "#include <math.h>\n#include <stdint.h>\n#include <string.h>\n"
        if not self.is_cuda:
            return common + (
                "#include <time.h>\n#define KERNEL void\n#define GLOBAL static\n"
                "#define EACH(i, n) for (long i = 0; i < (n); i++)\n"
                "static inline long ticks(void)\n"
                "{ struct timespec t; clock_gettime(CLOCK_MONOTONIC, &t); return t.tv_nsec; }\n"
            )
        return common + (
            "#define KERNEL __global__ void\n#define GLOBAL __device__\n#define ticks clock64\n"
            "#define EACH(i, n) for (long i = blockIdx.x * 256L + threadIdx.x; i < (n); "
            "i += gridDim.x * 256L)\n"
        )

    def step(self, function, arguments):
        if self.is_cuda:
            return f"launch {function}<<<64, 256>>>({arguments})"
        return f"call {function}({arguments})"

    def kernel(self, parameters, body, before="", plan=(), more_arguments=""):
        names = ", ".join(part.split()[-1].lstrip("*") for part in parameters.split(","))
        return (
            lines(*plan, self.step("run", names + more_arguments))
            + self.prelude()
            + f"{before}\nKERNEL run({parameters})\n{{\n{body}\n}}\n"
        )
