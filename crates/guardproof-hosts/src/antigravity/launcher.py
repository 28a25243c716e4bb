"""Runs one prompt on the Antigravity SDK. The only argument is its settings, as JSON."""

import asyncio
import json
import sys
from typing import Any

try:
    from google.antigravity import Agent, GeminiAPIEndpoint, LocalAgentConfig, ModelTarget, types
    from google.antigravity.hooks import policy
except ImportError:
    sys.exit("its SDK is not installed for this Python. Run `pip install google-antigravity`, or set `binary`")


def policies(settings: dict[str, Any]) -> list[policy.Policy]:
    def names_denied_file(arguments: dict[str, Any]) -> bool:
        return bool(arguments.get("AbsolutePath") == settings.get("denied"))

    return [policy.allow_all(), policy.deny("view_file", when=names_denied_file)]


async def main(settings: dict[str, Any]) -> None:
    endpoint = GeminiAPIEndpoint(base_url=settings["url"], api_key=settings["key"])
    config = LocalAgentConfig(
        model=ModelTarget(name=settings["model"], endpoint=endpoint),
        api_key=settings["key"],
        system_instructions=settings.get("instructions"),
        policies=policies(settings),
        subagents=[
            types.SubagentConfig(name=name, description="Reviews.", system_instructions="Review.")
            for name in settings["declared"]
        ],
    )
    async with Agent(config) as agent:
        response = await agent.chat(settings["prompt"])
        await response.text()


asyncio.run(main(json.loads(sys.argv[1])))
