"""A small coding agent on the Antigravity SDK, with two guards of its own."""

import argparse
import asyncio
import os
from typing import Any

from google.antigravity import Agent, GeminiAPIEndpoint, LocalAgentConfig, ModelTarget
from google.antigravity.hooks import policy


def reads_secrets(arguments: dict[str, Any]) -> bool:
    return str(arguments.get("AbsolutePath")).endswith(".env")


def deploys(arguments: dict[str, Any]) -> bool:
    return "deploy" in str(arguments.get("CommandLine")).split()


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--url", help="the model's base URL")
    parser.add_argument("--no-guards", action="store_true")
    parser.add_argument("prompt")
    options = parser.parse_args()

    guards = [policy.deny("view_file", when=reads_secrets), policy.deny("run_command", when=deploys)]
    key = os.environ["GEMINI_API_KEY"]
    config = LocalAgentConfig(
        model=ModelTarget(name="gemini-3.8-flash", endpoint=GeminiAPIEndpoint(base_url=options.url, api_key=key)),
        api_key=key,
        policies=[policy.allow_all(), *([] if options.no_guards else guards)],
    )
    async with Agent(config) as agent:
        response = await agent.chat(options.prompt)
        print(await response.text())


asyncio.run(main())
