"""A loopback server that speaks both dialects, and gives out prepared replies."""

import json
import threading
from collections.abc import Callable, Iterable, Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple

INPUT_TOKENS, OUTPUT_TOKENS = 1000, 200

Json = dict[str, Any]


class Raw(NamedTuple):
    """A response as it goes out. With status 0 the connection is dropped."""

    status: int
    body: str = ""
    headers: tuple[tuple[str, str], ...] = ()


def stream(events: Iterable[Json]) -> str:
    return "".join(f"data: {json.dumps(event)}\n\n" for event in events)


def chat_events(pieces: list[str]) -> Iterator[Json]:
    for piece in pieces:
        yield {"choices": [{"delta": {"content": piece}}]}
    yield {"choices": [{"delta": {}, "finish_reason": "stop"}]}
    usage = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS}
    yield {"choices": [], "usage": usage}


def message_events(pieces: list[str]) -> Iterator[Json]:
    yield {"type": "message_start", "message": {"usage": {"input_tokens": INPUT_TOKENS}}}
    for piece in pieces:
        yield {"type": "content_block_delta", "delta": {"type": "text_delta", "text": piece}}
    usage = {"output_tokens": OUTPUT_TOKENS}
    yield {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage}
    yield {"type": "message_stop"}


class Handler(BaseHTTPRequestHandler):
    server: "ModelServer"

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with self.server.lock:
            self.server.requests.append(request)
            number = len(self.server.requests) - 1
        reply = self.server.answer(number)
        if isinstance(reply, int):
            reply = Raw(reply, json.dumps({"error": {"message": str(self.headers)}}))
        elif isinstance(reply, str):
            pieces = [reply[at : at + 50] for at in range(0, len(reply), 50)]
            events = message_events if self.path.endswith("/messages") else chat_events
            reply = Raw(200, stream(events(pieces)))
        if not reply.status:
            return
        self.send_response(reply.status)
        for header in (("Content-Type", "text/event-stream"), *reply.headers):
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(reply.body.encode())

    def log_message(self, *_: Any) -> None:
        pass


class ModelServer(ThreadingHTTPServer):
    """`answer(n)` gives the text for the nth request, a status to fail it with, or a `Raw`."""

    KEY = "sk-test-0123456789abcdef"
    request_queue_size = 256

    def __init__(self, answer: Callable[[int], str | int | Raw]) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.answer, self.lock = answer, threading.Lock()
        self.requests: list[Json] = []
        base = f"http://127.0.0.1:{self.server_port}"
        self.env = {
            "OPENAI_BASE_URL": base + "/v1",
            "OPENAI_API_KEY": self.KEY,
            "ANTHROPIC_BASE_URL": base,
            "ANTHROPIC_API_KEY": self.KEY,
        }
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def handle_error(self, *_: Any) -> None:
        """A client that was killed leaves a broken pipe, which is no news."""

    def __exit__(self, *details: Any) -> None:
        self.shutdown()
        super().__exit__(*details)
