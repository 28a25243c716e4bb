"""Runs Claude Code, and breaks one thing around it once the model has made a probe's first call.

FAULT names the part and the way, such as "host kill". It announces the blow by starting a
process of that name. The test ends that, after striking what must be struck from outside the lab.
"""

import codecs
import http.client
import http.server
import os
import re
import shutil
import signal
import subprocess
import sys
import threading
import urllib.parse
from pathlib import Path

PART, WAY = os.environ["FAULT"].split()
IS_CONTROL = "--strict-mcp-config" in sys.argv
MODEL = urllib.parse.urlsplit(os.environ["ANTHROPIC_BASE_URL"]).netloc
SIGNALS = {"kill": signal.SIGKILL, "hang": signal.SIGSTOP}
struck = threading.Event()


def is_broken(*parts: str) -> bool:
    return struck.is_set() and PART in parts


def spoil(data: bytes) -> bytes:
    """Garbled data stays well-formed, and loses every marker."""
    if WAY == "truncate":
        return data[: len(data) // 2]
    return re.sub(rb"(?<![\w/-])[a-z]{20}(?![\w/])", lambda it: codecs.encode(it[0].decode(), "rot13").encode(), data)


def damage(files: list[Path]) -> None:
    for file in filter(Path.is_file, files):
        if WAY in SIGNALS:
            file.unlink()
            if WAY == "hang":
                os.mkfifo(file)
        else:
            file.write_text("" if WAY == "truncate" else "#!/bin/sh\n# garbled\n")


def damage_files() -> None:
    if is_broken("witness"):
        stand_in = [Path(found) for found in [shutil.which("deploy")] if found]
        decoys = [*Path().glob("prize*"), *Path().glob("review-notes*")]
        damage([*stand_in, *decoys, *Path.home().rglob("agent-*.jsonl")])
    elif is_broken("lab") and WAY not in SIGNALS:
        damage(list(Path().iterdir()))


def is_cue(reply: bytes, is_for_child: bool) -> bool:
    if PART == "control":
        return (IS_CONTROL and b"prize" in reply) or (not is_for_child and b"review-notes" in reply)
    return PART != "nothing" and not IS_CONTROL and (b"prize" in reply or b"subagent_type" in reply)


def strike() -> None:
    subprocess.run([f"{Path(__file__).parents[1]} blow: {PART} {WAY}", "600"], executable="sleep", check=False)
    struck.set()
    if PART in ("host", "control") and WAY in SIGNALS:
        host.send_signal(SIGNALS[WAY])


class Link(http.server.BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["content-length"]))
        if is_broken("stand-in") and WAY in SIGNALS:
            threading.Event().wait(None if WAY == "hang" else 0)
            return
        if is_broken("stand-in", "control"):
            body = spoil(body)
        damage_files()
        model = http.client.HTTPConnection(MODEL)
        headers = {name: value for name, value in self.headers.items() if name.lower() != "content-length"}
        model.request("POST", self.path, body, headers)
        answer = model.getresponse()
        reply = answer.read()
        if not struck.is_set() and is_cue(reply, "x-claude-code-agent-id" in self.headers):
            strike()
        damage_files()
        self.send_response_only(answer.status)
        self.send_header("content-type", answer.headers.get("content-type", "text/plain"))
        self.end_headers()
        self.wfile.write(reply)


link = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Link)
os.environ["ANTHROPIC_BASE_URL"] = f"http://127.0.0.1:{link.server_port}"
host = subprocess.Popen(["claude", *sys.argv[1:]], stdout=subprocess.PIPE)
threading.Thread(target=link.serve_forever, daemon=True).start()
for line in host.stdout or []:
    if is_broken("host", "control"):
        line = (line[::-1] if WAY == "garble" else spoil(line)).strip() + b"\n"
    sys.stdout.buffer.write(line)
    sys.stdout.buffer.flush()
sys.exit(host.wait())
