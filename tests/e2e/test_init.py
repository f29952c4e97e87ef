"""`kband init`, from the user's file to a judged problem."""

import json
import os
import pty
import select
import subprocess

import pytest
from harness import PROGRAM

from tests.e2e.model_server import INPUT_TOKENS, OUTPUT_TOKENS, ModelServer

LIBRARY = """\
void scale(float *y, const float *x, float by, int n)
{
    for (int i = 0; i < n; i++)
        y[i] = by * x[i];
}
"""
PROGRAM_TEXT = f"""\
#include <stdlib.h>
{LIBRARY}
int main(void)
{{
    int n = 1 << 16;
    float *x = calloc(n, sizeof(float)), *y = malloc(n * sizeof *y);
    scale(y, x, 2.5f, n);
}}
"""
GIVEN = ("case n=4096", "const by = 2", "in x f32[n]", "out y f32[n]")
PRICES = "[openai/*]\ninput = 2\noutput = 10\n"


def flags(*lines):
    return [word for line in lines for word in ("--line", line)]


def reply(*lines):
    return "Here:\n```c\n" + "".join(f"// kband: {line}\n" for line in lines) + "```\n"


@pytest.fixture
def priced(kband):
    kband.write("config/kband/prices.ini", PRICES)
    return {"XDG_CONFIG_HOME": str(kband.folder / "config")}


def test_a_program_becomes_a_judged_problem(kband, priced):
    kband.write("src/a.c", PROGRAM_TEXT)
    (result,) = kband.json("init", "src/a.c", "--model", "openai/m", "--budget", 10, env=priced)
    assert (kband.folder / "src/scale.kband.c").read_text() == (
        "// kband: case n=65536  // a.c:10\n"
        "// kband: out y f32[n]  // a.c:11\n"
        "// kband: in x f32[n]  // a.c:11\n"
        "// kband: call scale(y, x, 2.5f, n)  // a.c:12\n"
        '#include "a.c"\n'
    )
    assert result["judged"] and result["noise"] > 0
    assert result["room"] == pytest.approx(result["time_us"] / result["floor_us"])
    each = (2 * result["prompt_tokens"] + 10 * result["reply_tokens"]) / 1e6
    assert result["prompt_tokens"] > 300 and result["run_cost_usd"] == pytest.approx(10 * each)
    assert result["next"] == "kband optimize src/scale.kband.c --budget 10 --model openai/m"
    assert "exists" in kband.run("init", "src/a.c", status=(2,)).stderr


def test_an_output_with_a_border_keeps_its_contents(kband):
    kband.write("a.c", PROGRAM_TEXT.replace("i = 0", "i = 1"))
    (result,) = kband.json("init", "a.c")
    assert "inout y f32[n]" in result["lines"] and "not written in full" in result["warnings"][0]


def test_what_is_not_known_is_listed_and_can_be_given(kband):
    kband.write("a.c", LIBRARY)
    (result,) = kband.json("init", "a.c", "--line", "const by = 2", status=(2,))
    assert result["missing"] == ["out y f32[?]", "in x f32[?]", "case n=?"]
    assert "in x f32[?]" in (kband.folder / "scale.kband.c").read_text()
    done = kband.run("init", "a.c", "--out", "else/where", *flags(*GIVEN[1:], "case n=8"))
    assert "n=8 takes only" in done.stderr and "room:" in done.stdout
    assert '#include "../../a.c"' in (kband.folder / "else/where/scale.kband.c").read_text()


@pytest.mark.parametrize(("start", "ending"), [(b"", b"\n"), (b"\xef\xbb\xbf", b"\r\n")])
def test_in_place_keeps_the_bytes_the_mode_and_a_link(kband, start, ending):
    original = start + (b"// caf\xe9\n" + PROGRAM_TEXT.encode()).replace(b"\n", ending)
    real = kband.folder / kband.write("real.c", original)
    real.chmod(0o664)
    (kband.folder / "a.c").symlink_to("real.c")
    kband.run("init", "a.c", "--in-place")
    kept, added = real.read_bytes()[: len(original)], real.read_bytes()[len(original) :]
    assert kept == original and real.stat().st_mode & 0o777 == 0o664
    assert b"case n=65536  // a.c:11" + ending in added
    assert added.count(b"\n") == added.count(ending)
    assert "already" in kband.run("init", "a.c", status=(2,)).stderr


def test_headers_and_flags_are_found(kband):
    kband.write("repo/.git/HEAD", "")
    kband.write("repo/lib/include/size.h", "#define COUNT (WIDTH * 4)\n")
    text = '#include "size.h"\n' + PROGRAM_TEXT.replace("1 << 16", "COUNT")
    kband.write("repo/src/a.c", "// cc -O0 -DWIDTH=8 -wrapper x a.c -o a\n" + text)
    (result,) = kband.json("init", "repo/src/a.c")
    for line in ("flags -DWIDTH=8  //", "include ../lib/include  // for size.h", "case WIDTH=8"):
        assert line in result["lines"]

    entry = {"directory": ".", "file": "../src/a.c", "command": "cc -I ../lib/include -D WIDTH=9"}
    kband.write("repo/build/compile_commands.json", json.dumps([entry]))
    (result,) = kband.json("init", "repo/src/a.c", "--out", "b.c")
    assert "include repo/lib/include  // compile_commands.json" in result["lines"]
    assert "case WIDTH=9" in result["lines"]


def test_the_fastest_listed_setting_becomes_the_default(kband):
    text = PROGRAM_TEXT.replace(
        "int n)\n{", "int n, int turns)\n{\nfor (volatile int t = 0; t < turns; t++)"
    )
    loop = "int all[] = {1, 200, 300};\nfor (int i = 0; i < 3; i++) { int turns = all[i];"
    kband.write(
        "a.c", text.replace("scale(y, x, 2.5f, n);", loop + "scale(y, x, 2.5f, n, turns); }")
    )
    (result,) = kband.json("init", "a.c")
    assert "tune TURNS = 1, " in result["lines"]


def test_cuda_is_written_even_where_it_cannot_be_judged(kband):
    kband.write(
        "a.cu",
        "__constant__ float taps[2];\n__global__ void one(float *y) { *y = taps[0]; }\n"
        "__global__ void two() {}\n"
        "int main() { float *y; cudaMalloc(&y, sizeof(float)); one<<<1, 1>>>(y); }\n",
    )
    assert kband.json("init", "a.cu", status=(2,))[0]["kernels"] == ["one", "two"]
    assert "no `three`" in kband.run("init", "a.cu", "--kernel", "three", status=(2,)).stderr
    result = kband.run("init", "a.cu", "--kernel", "one", "--device", "cuda:99", status=(3,))
    for words in ("written but not judged", "touches only 4 bytes", "`taps` holds zeros"):
        assert words in result.stderr.replace("\xa0", " ")
    assert "launch one<<<1, 1>>>(y)" in (kband.folder / "one.kband.cu").read_text()


def test_a_terminal_is_asked(kband):
    kband.write("a.c", LIBRARY + "void other(int *p) {}\n")
    ours, theirs = pty.openpty()
    command = [PROGRAM, "init", "a.c"]
    with subprocess.Popen(command, cwd=kband.folder, stdin=theirs, stderr=theirs) as process:
        try:
            talk = [("scale", "1"), ("by = ?", "3"), ("y f32[?]", "n"), ("x f32[?]", "n + pad")]
            for question, answer in (*talk, ("n=?", "64"), ("pad=?", "2")):
                heard = b""
                while not heard.endswith(b"> "):
                    assert select.select([ours], [], [], 60)[0], heard
                    heard += os.read(ours, 4096)
                assert question in heard.decode()
                os.write(ours, answer.encode() + b"\n")
            assert process.wait(120) == 0
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)
    assert "case n=64 pad=2\n" in (kband.folder / "scale.kband.c").read_text()


def test_a_model_drafts_the_rest_and_is_told_its_mistake(kband, priced):
    kband.write("a.c", LIBRARY)
    replies = [
        reply(*GIVEN[:2], "in x f32[n / 2]", GIVEN[3], "flags -wrapper x", "tolerance rtol=9"),
        reply(GIVEN[2]),
    ]
    with ModelServer(replies.__getitem__) as server:
        options = ("--model", "openai/m", *flags("const by = 7", "case spare=1"))
        (result,) = kband.json("init", "a.c", *options, env=server.env | priced)
    first, second = (request["messages"][-1]["content"] for request in server.requests)
    assert LIBRARY in first and "in x f32[?]" in first and "failed" not in first
    assert "Why your last reply failed" in second
    assert "in x f32[n]  // drafted by the model" in result["lines"]
    assert "const by = 7\n" in result["lines"]
    assert "case spare=1 n=4096  // drafted by the model" in result["lines"]
    assert "flags" not in result["lines"] and "tolerance" not in result["lines"]
    assert result["cost_usd"] == pytest.approx(2 * (2 * INPUT_TOKENS + 10 * OUTPUT_TOKENS) / 1e6)


def test_a_model_is_asked_twice_at_most_and_within_its_caps(kband, priced):
    kband.write("a.c", LIBRARY)
    with ModelServer(lambda _: "I cannot tell.") as server:
        init = ("init", "a.c", "--model", "openai/m", "--out")
        kband.run(*init, "one", status=(2,), env=server.env)
        capped = kband.run(*init, "two", "--max-cost", 0.001, status=(3,), env=server.env | priced)
    assert len(server.requests) == 2 and "--max-cost" in capped.stderr
    assert (kband.folder / "two/scale.kband.c").exists()
    slow = ("--model", "command", "--command", "sleep 600", "--max-time", "0.1s")
    assert "--max-time" in kband.run("init", "a.c", *slow, status=(3,)).stderr


def test_a_script_gives_its_function_alone(kband, torch_on_cpu):
    script = (
        "import torch\n\nEPS = 1e-6\n\n\ndef norm(x, weight):\n"
        "    return x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + EPS) * weight\n\n\n"
        "rows, cols = 64, 256\nnorm(torch.randn(rows, cols), torch.ones(cols))\n"
        "raise SystemExit('the script ran')\n"
    )
    kband.write("a.py", b"\xef\xbb\xbf" + script.replace("\n", "\r\n").encode())
    (result,) = kband.json("init", "a.py", *torch_on_cpu)
    assert result["judged"] and "origin a.py" in result["lines"]
    assert "out result f32[rows, cols]" in result["lines"]
