"""Just enough of an MCP and an LSP client to time a server."""

import json
import re
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any, Self, cast

Json = dict[str, Any]


def megabytes(process: int, field: str) -> float:
    """`VmRSS` or `VmHWM` of one process, without its children. Zero once it has ended."""
    found = re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{process}/status").read_text())
    return int(found[1]) / 1024 if found else 0


def processor_ticks(process: int) -> int:
    """Its own and its ended children's."""
    return sum(map(int, Path(f"/proc/{process}/stat").read_text().split()[13:17]))


class Client:
    def __init__(self, command: list[str], cwd: Path) -> None:
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, cwd=cwd, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
        self.input, self.output = cast(IO[bytes], self.process.stdin), cast(IO[bytes], self.process.stdout)
        self.last_id = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.terminate()
        self.process.wait()

    def frame(self, body: bytes) -> bytes:
        return body + b"\n"

    def read(self) -> bytes:
        return self.output.readline()

    def send(self, **message: object) -> None:
        self.input.write(self.frame(json.dumps({"jsonrpc": "2.0", **message}).encode()))
        self.input.flush()

    def until(self, is_wanted: Callable[[Json], bool]) -> Json:
        while not is_wanted(message := json.loads(self.read())):
            if "method" in message and "id" in message:
                self.send(id=message["id"], result=None)
        return cast(Json, message)

    def request(self, method: str, params: Json) -> Json:
        self.last_id += 1
        self.send(id=self.last_id, method=method, params=params)
        return self.until(lambda message: message.get("id") == self.last_id and "method" not in message)


class Mcp(Client):
    def __init__(self, command: list[str], cwd: Path) -> None:
        super().__init__(command, cwd)
        client = {"name": "bench", "version": "1"}
        self.request("initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client})
        self.send(method="notifications/initialized")

    def call(self, tool: str, **arguments: object) -> str:
        result = self.request("tools/call", {"name": tool, "arguments": arguments})["result"]
        return "\n".join(block["text"] for block in result["content"])


class Lsp(Client):
    def __init__(self, command: list[str], cwd: Path, file: Path, options: Json) -> None:
        super().__init__(command, cwd)
        capabilities = {"window": {"workDoneProgress": True}, "experimental": {"serverStatusNotification": True}}
        params = {"rootUri": cwd.as_uri(), "capabilities": capabilities, "initializationOptions": options}
        self.request("initialize", params)
        self.send(method="initialized", params={})
        self.document = {"uri": file.as_uri()}
        opened = {**self.document, "languageId": "rust", "version": 0, "text": file.read_text()}
        self.send(method="textDocument/didOpen", params={"textDocument": opened})

    def frame(self, body: bytes) -> bytes:
        return b"Content-Length: %d\r\n\r\n%s" % (len(body), body)

    def read(self) -> bytes:
        length = int(self.output.readline().split(b":")[1])
        self.output.readline()
        return self.output.read(length)
