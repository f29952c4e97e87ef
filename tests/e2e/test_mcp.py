"""`kband mcp`, through the official SDK's client and on the bare pipe. Replies are scripted."""

import asyncio
import json
import os
import signal
import subprocess
from pathlib import Path

import pytest
from harness import PROGRAM
from test_ablate import CONTRACT, SLOW
from test_search import kernel, reply

META = "io.modelcontextprotocol/"
TOOLS = ["judge", "profile", "start", "next_request", "reply", "status"]
ENDLESS = CONTRACT + kernel(1, "-x[i]; for (;;) *(volatile float *)y = 0")


class Server:
    def __init__(self, folder, *options):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen([PROGRAM, "mcp", *map(str, options)], cwd=folder, **pipes)

    def send(self, message):
        line = message if isinstance(message, bytes) else json.dumps(message).encode()
        self.process.stdin.write(line + b"\n")
        self.process.stdin.flush()

    def receive(self):
        return json.loads(self.process.stdout.readline().decode())

    def ask(self, message):
        self.send(message)
        while "method" in (response := self.receive()):
            assert response["method"] == "notifications/progress"
        return response

    def initialize(self, version="2025-11-25"):
        return self.ask(request("initialize", protocolVersion=version))["result"]

    def call(self, tool, **arguments):
        """The result's object, or the text of a failure."""
        result = self.ask(request("tools/call", name=tool, arguments=arguments))["result"]
        return result["content"][0]["text"] if result["isError"] else result["structuredContent"]

    def children(self):
        threads = Path(f"/proc/{self.process.pid}/task").glob("*/children")
        return [pid for path in threads for pid in path.read_text().split()]

    def close(self):
        """Its exit status, and what it had left to say."""
        rest = self.process.communicate(timeout=120)[0]
        return self.process.returncode, rest


def request(method, number=1, **params):
    return {"jsonrpc": "2.0", "id": number, "method": method, "params": params}


def notification(method, **params):
    return {"jsonrpc": "2.0", "method": f"notifications/{method}", "params": params}


@pytest.fixture
def serve(kband):
    kband.write("a.c", SLOW)
    kband.write("endless.c", ENDLESS)
    servers = []

    def serve(*options, version="2025-11-25"):
        servers.append(Server(kband.folder, *options))
        if version:
            servers[-1].initialize(version)
        return servers[-1]

    yield serve
    for server in servers:
        with server.process:
            ending = server.close() if server.process.poll() is None else (0, b"")
            assert ending == (0, b"")


@pytest.mark.parametrize(("mode", "version"), [("auto", "2026-07-28"), ("legacy", "2025-11-25")])
def test_the_sdks_client_works_a_run_through(kband, mode, version):
    pytest.importorskip(
        "mcp.client.client", reason="version 2 of the `mcp` package is not installed"
    )
    mcp, jsonschema = map(pytest.importorskip, ("mcp", "jsonschema"))
    kband.write("a.c", SLOW)
    program = mcp.StdioServerParameters(
        command=str(PROGRAM), args=["mcp"], cwd=kband.folder, env=dict(os.environ)
    )
    progress = []

    async def on_progress(number, _total, message):
        progress.append((number, message))

    async def work():
        async with mcp.Client(program, mode=mode) as client:
            assert client.protocol_version == version
            schemas = {tool.name: tool.input_schema for tool in (await client.list_tools()).tools}
            assert list(schemas) == TOOLS

            async def call(tool, on_progress=None, **arguments):
                jsonschema.validate(arguments, schemas[tool])
                result = await client.call_tool(tool, arguments, progress_callback=on_progress)
                assert not result.is_error, result.content
                assert json.loads(result.content[0].text) == result.structured_content
                return result.structured_content

            assert (await call("judge", problem="a.c", source=kernel(20)))["verdict"] == "ok"
            assert (await call("profile", problem="a.c"))["cases"][0]["unmasked"]
            run = await call("start", on_progress, problem="a.c", budget=2)
            assert "# The contract" in run["request"]["instructions"]
            for text, verdict in ((reply(20, "missing"), "compile_error"), (reply(20), "ok")):
                prompt = run["request"]["prompt"]
                run = await call("reply", run=run["run"], id=run["request"]["id"], text=text)
                assert run["outcome"]["verdict"] == verdict
            assert "missing" in prompt, "the second request was a repair"
            assert (run["state"], run["request"], run["model_calls"]) == ("done", None, 2)
            assert (await call("status"))["runs"] == kband.json("status", run["run"])
            with pytest.raises(mcp.MCPError, match="unknown tool"):
                await client.call_tool("nonesuch", {})

    asyncio.run(work())
    assert progress and [number for number, _ in progress] == list(range(1, len(progress) + 1))


def test_versions_are_negotiated(serve):
    server = serve(version=None)
    assert server.ask(request("ping", "a")) == {"jsonrpc": "2.0", "id": "a", "result": {}}
    assert "`initialize` first" in server.ask(request("tools/list"))["error"]["message"]
    meta = {f"{META}protocolVersion": "2099-01-01", f"{META}clientCapabilities": {}}
    error = server.ask(request("server/discover", _meta=meta))["error"]
    assert (error["code"], error["data"]["requested"]) == (-32022, "2099-01-01")
    newest, *older = error["data"]["supported"]
    listed = server.ask(request("tools/list", _meta=meta | {f"{META}protocolVersion": newest}))
    assert listed["result"]["resultType"] == "complete" and listed["result"]["ttlMs"] > 0
    assert [server.initialize(version)["protocolVersion"] for version in older] == older
    assert server.initialize("2099-01-01")["protocolVersion"] == older[0]


def test_malformed_input_gets_an_error_and_the_server_goes_on(serve):
    server = serve()
    for message, code, number in (
        (b"{not json", -32700, None),
        (b"{} {}", -32700, None),
        (b'"\xff"', -32700, None),
        (b"[" * 100_000, -32700, None),
        (request("ping", text="x" * (4 << 20)), -32700, None),
        (request("ping", 5, text="a\0b"), -32700, 5),
        (b"[]", -32600, None),
        (b"3", -32600, None),
        (request("ping", None), -32600, None),
        (request("ping", 1.5), -32600, None),
        ({"id": 6, "method": "ping"}, -32600, 6),
        (request("ping", 7) | {"params": [1]}, -32602, 7),
        (request("resources/list", 2**53 - 1), -32601, 2**53 - 1),
        (request("initialize", 8), -32602, 8),
        (request("tools/call", 9, name="status", arguments="run"), -32602, 9),
    ):
        response = server.ask(message)
        assert (response["error"]["code"], response["id"]) == (code, number)
    for unanswered in (
        b" \r",
        notification("nonesuch"),
        notification("cancelled", requestId=[]),
        {"jsonrpc": "2.0", "id": 3, "result": {}},
    ):
        server.send(unanswered)
    assert server.ask(request("ping", 10, text="\\u0000" + "x" * (3 << 20)))["id"] == 10
    batch = [request("tools/call", 11, name="judge"), notification("initialized"), request("ping")]
    assert sorted(response["id"] for response in server.ask(batch)) == [1, 11]


def test_a_tools_failure_names_its_cause_and_the_judge_stays(kband, serve):
    server = serve()
    assert server.call("status") == {"runs": []}
    assert server.call("judge", problem="a.c", candidate=None)["candidate"] == "a.c"
    judges = server.children()
    kband.write("broken.c", CONTRACT + kernel(1, "undeclared"))
    for tool, arguments, cause in (
        ("judge", {}, "needs `problem` as a string"),
        ("judge", {"problem": "a.c", "tune": "yes"}, "needs `tune` as a boolean"),
        ("judge", {"problem": "a.c", "file": "b.c"}, "has no argument `file`; it has problem, "),
        ("judge", {"problem": "a.c", "candidate": "a.c", "source": ""}, "not both"),
        ("judge", {"problem": "--help"}, "--help: No such file"),
        ("profile", {"problem": "a.c", "candidate": "broken.c"}, "undeclared"),
        ("start", {"problem": "broken.c"}, "undeclared"),
        ("start", {"problem": "a.c", "budget": -1}, "budget must be a whole number from 0"),
        ("start", {"problem": "a.c", "policy": "nonesuch"}, "unknown policy"),
        ("next_request", {"run": "nowhere"}, "nowhere is not a run folder"),
        ("status", {"run": "nowhere"}, "nowhere is not a run folder"),
    ):
        assert cause in server.call(tool, **arguments)
    assert server.call("judge", problem="a.c", source=kernel(1, "x[i]"))["verdict"] == "wrong"
    assert server.children() == judges != []

    (queued,) = kband.json("submit", "a.c", "--model", "openai/paid", env={"KBAND_HOME": "home"})
    assert "is answered by openai/paid" in server.call("next_request", run=queued["run"])


def test_a_killed_server_loses_no_reply(kband, serve):
    first = serve("--budget", 2, "--width", 2, "--out", "here")
    started = first.call("start", problem="a.c")
    run, text = started["run"], reply(20)
    assert (run, started["open_requests"]) == ("here/a", [1, 2])
    arguments = {"run": run, "id": 1, "text": text}
    first.send(request("tools/call", name="reply", arguments=arguments, _meta={"progressToken": 1}))
    assert first.receive()["method"] == "notifications/progress"
    first.process.kill()
    first.process.wait()

    second = serve("--budget", 9)
    resumed = second.call("next_request", run=run)
    assert (resumed["model_calls"], resumed["budget"], resumed["request"]["id"]) == (1, 2, 2)
    assert second.call("reply", **arguments)["outcome"]["verdict"] == "ok"
    assert "has had another reply" in second.call("reply", **arguments | {"text": "No."})
    assert "has no request 3" in second.call("reply", **arguments | {"id": 3})
    assert "is empty" in second.call("reply", run=run, id=2, text="")
    assert second.call("reply", run=run, id=2, text="No.")["state"] == "done"
    assert second.call("next_request", run=run)["request"] is None
    assert second.call("next_request", run=run, budget=3)["request"]["id"] == 3
    assert kband.rows(run, "steps")[0]["reply"] == text


def start_endless_call(server):
    arguments, meta = {"problem": "endless.c"}, {"progressToken": "t"}
    server.send(request("tools/call", "long", name="judge", arguments=arguments, _meta=meta))


def test_a_long_call_reports_progress_and_can_be_cancelled(serve):
    server = serve()
    start_endless_call(server)
    server.send(request("tools/call", 2, name="start", arguments={"problem": "a.c"}))
    server.send(notification("cancelled", requestId=2))
    assert server.receive()["params"]["progressToken"] == "t"
    assert server.call("status") == {"runs": []}, "it does not wait its turn"
    busy = server.children()
    server.send(notification("cancelled", requestId="long"))
    assert server.call("judge", problem="a.c")["verdict"] == "ok"
    assert server.children() != busy, "the judge was stopped, and not waited for"
    assert server.call("status") == {"runs": []}


@pytest.mark.parametrize("ending", ["input", "output", "signal"])
def test_the_server_leaves_with_its_client(serve, ending):
    server = serve()
    start_endless_call(server)
    assert server.ask(request("ping"))["result"] == {}
    if ending == "signal":
        server.process.send_signal(signal.SIGTERM)
    else:
        (server.process.stdin if ending == "input" else server.process.stdout).close()
    assert server.process.wait(120) == 0
