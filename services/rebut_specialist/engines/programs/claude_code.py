"""Claude Code."""

import json
from typing import Any

from rebut_specialist.engines.programs.agent import CodingAgent, Start


class ClaudeCode(CodingAgent):
    program, package = "claude", "@anthropic-ai/claude-code"
    manner = "- Give your reply, the JSON object, by calling StructuredOutput.\n"

    def server(self) -> str:
        return "anthropic"

    def command(self, start: Start) -> tuple[list[str], dict[str, str]]:
        tools = "Bash,Read" if start.launch.read_only else "Bash,Read,Edit"
        arguments = [
            *("--print", "--output-format", "json", "--json-schema", json.dumps(start.schema)),
            *("--bare", "--setting-sources", "", "--strict-mcp-config", "--disable-slash-commands"),
            *("--permission-mode", "dontAsk", "--tools", tools, "--allowedTools", tools, "--no-session-persistence"),
            *([f"--model={self.model}"] if self.model else []),
        ]
        return arguments, {
            "ANTHROPIC_BASE_URL": start.url,
            "ANTHROPIC_API_KEY": start.token,
            "CLAUDE_CONFIG_DIR": start.folder(),
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            # It takes the relay for Anthropic's own service, whose newest options a cloud would refuse.
            **({} if self.provider.platform.url else {"CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS": "1"}),
        }

    def read(self, events: list[dict[str, Any]]) -> tuple[str, str]:
        result: dict[str, Any] = next((event for event in reversed(events) if event.get("type") == "result"), {})
        if "structured_output" in result:
            return json.dumps(result["structured_output"], ensure_ascii=False), ""
        text = str(result.get("result") or result.get("errors") or "")
        return ("", text) if result.get("is_error") else (text, "")
