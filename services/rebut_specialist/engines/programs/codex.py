"""Codex."""

import json
from typing import Any

import tomli_w

from rebut_specialist.engines.programs.agent import CodingAgent, Start

UNWANTED = ("hooks", "plugins", "apps", "multi_agent", "goals", "shell_snapshot", "enable_request_compression")


class Codex(CodingAgent):
    program, package = "codex", "@openai/codex"

    def server(self) -> str:
        return "openai"

    def command(self, start: Start) -> tuple[list[str], dict[str, str]]:
        launch = start.launch
        config = {
            **({"model": self.model} if self.model else {}),
            "model_provider": "rebut",
            "model_providers": {"rebut": {"name": "Rebut", "base_url": f"{start.url}/v1", "env_key": "CODEX_TOKEN"}},
            # Its own sandbox cannot start inside Rebut's, which is what holds it.
            "sandbox_mode": "danger-full-access",
            "approval_policy": "never",
            "projects": {launch.inside(launch.checkout.path): {"trust_level": "untrusted"}},
            "project_doc_max_bytes": 0,
            "skills": {"include_instructions": False, "bundled": {"enabled": False}},
            "allow_login_shell": False,
            "web_search": "disabled",
            "analytics": {"enabled": False},
            "features": dict.fromkeys(UNWANTED, False),
        }
        start.file("config.toml", tomli_w.dumps(config))
        schema = start.file("schema.json", json.dumps(start.schema))
        arguments = ["exec", "--json", "--ephemeral", "--skip-git-repo-check", "--ignore-rules"]
        return [*arguments, "--output-schema", schema, "-"], {"CODEX_HOME": start.folder(), "CODEX_TOKEN": start.token}

    def read(self, events: list[dict[str, Any]]) -> tuple[str, str]:
        reply = complaint = ""
        for event in events:
            match event:
                case {"type": "item.completed", "item": {"type": "agent_message", "text": str(text)}}:
                    reply = text
                case {"type": "turn.failed", "error": {"message": str(text)}}:
                    reply, complaint = "", text
        return reply, complaint
