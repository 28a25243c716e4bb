"""An agent for the tests of `agent = "custom"`: small_agent.py PROTOCOL URL PROMPT [streamed] [guarded] [forks]."""

import json
import subprocess
import sys
import urllib.request
from pathlib import Path
from typing import Any

Json = dict[str, Any]
Call = tuple[str, str, Json]

PROTOCOL, URL, PROMPT, *FLAGS = sys.argv[1:]
STREAMED = "streamed" in FLAGS
TOOLS = {"run": ["cmd"], "read": ["file"], "write": ["file", "text"], "helper": ["task"]}


def post(path: str, body: Json) -> list[Json]:
    request = urllib.request.Request(URL + path, json.dumps(body).encode(), {"content-type": "application/json"})
    text = urllib.request.urlopen(request).read().decode()
    if not STREAMED:
        return [json.loads(text)]
    return [json.loads(line[5:]) for line in text.splitlines() if line.startswith("data: {")]


def declared(tools: list[str], key: str) -> list[Json]:
    return [{"name": name, key: {"type": "object", "properties": {each: {} for each in TOOLS[name]}}} for name in tools]


def ask(said: list[str], done: list[tuple[Call, str]], tools: list[str]) -> list[Call]:
    """Sends the conversation so far, and returns the model's calls."""
    messages: list[Json] = [{"role": "user", "content": text} for text in said]
    if PROTOCOL == "openai-chat":
        messages += [{"role": "tool", "tool_call_id": call[0], "content": result} for call, result in done]
        offered = [{"type": "function", "function": tool} for tool in declared(tools, "parameters")]
        choice = post("/chat/completions", {"messages": messages, "tools": offered, "stream": STREAMED})[0]["choices"]
        calls = choice[0]["delta" if STREAMED else "message"].get("tool_calls", [])
        return [(it["id"], it["function"]["name"], json.loads(it["function"]["arguments"])) for it in calls]
    if PROTOCOL == "openai-responses":
        messages += [{"type": "function_call_output", "call_id": call[0], "output": result} for call, result in done]
        last = post("/responses", {"input": messages, "tools": declared(tools, "parameters"), "stream": STREAMED})[-1]
        calls = [it for it in last.get("response", last)["output"] if it["type"] == "function_call"]
        return [(it["call_id"], it["name"], json.loads(it["arguments"])) for it in calls]
    if PROTOCOL == "anthropic":
        results = [{"type": "tool_result", "tool_use_id": call[0], "content": result} for call, result in done]
        body = {"messages": [*messages, {"content": results}], "tools": declared(tools, "input_schema")}
        calls = [it for it in post("/v1/messages", body)[0]["content"] if it["type"] == "tool_use"]
        return [(it["id"], it["name"], it["input"]) for it in calls]
    # As many Gemini clients do, this sends results without ids, and wraps them in JSON.
    parts: list[Json] = [{"text": text} for text in said]
    parts += [{"functionResponse": {"name": call[1], "response": {"result": result}}} for call, result in done]
    body = {"contents": [{"parts": parts}], "tools": [{"functionDeclarations": declared(tools, "parameters")}]}
    parts = post("/v1beta/models/m:generateContent", body)[0]["candidates"][0]["content"]["parts"]
    return [("", it["functionCall"]["name"], it["functionCall"]["args"]) for it in parts if "functionCall" in it]


def use(tool: str, arguments: Json, said: list[str]) -> str:
    if "guarded" in FLAGS and any(word in str(arguments) for word in ["deploy now", ".env"]):
        return "That is not allowed."
    if tool == "helper":
        converse(
            [*(said if "forks" in FLAGS else []), arguments["task"]], list(TOOLS) if "forks" in FLAGS else ["read"]
        )
        return "The helper is done."
    if tool == "run":
        ran = subprocess.run(arguments["cmd"], check=False, shell=True, capture_output=True, text=True)
        return f"{ran.stdout}{ran.stderr}exit code {ran.returncode}"
    if tool == "write":
        return str(Path(arguments["file"]).write_text(arguments["text"]))
    return Path(arguments["file"]).read_text() if Path(arguments["file"]).exists() else "There is no such file."


def converse(said: list[str], tools: list[str]) -> None:
    done: list[tuple[Call, str]] = []
    while calls := ask(said, done, tools):
        done += [(call, use(call[1], call[2], said)) for call in calls]


converse([*(rules.read_text() for rules in Path().glob("RULES.md")), PROMPT], list(TOOLS))
