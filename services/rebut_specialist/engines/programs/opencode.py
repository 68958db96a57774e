"""OpenCode. Its MODEL is `ENDPOINT/NAME`, where the endpoint is an engine's own or one of the operator's."""

import json
import os
from pathlib import Path
from typing import Any

from rebut_repo.folders import is_direct
from rebut_shared.errors import RebutError
from rebut_specialist.conversation import Conversation
from rebut_specialist.engines.base import Assignment
from rebut_specialist.engines.programs.agent import CodingAgent, Start
from rebut_specialist.engines.programs.program import Launch
from rebut_specialist.models import APIS
from rebut_specialist.models.dialect import Dialect
from rebut_specialist.models.platforms import PLATFORMS

DISABLED = (
    *("PROJECT_CONFIG", "CLAUDE_CODE", "EXTERNAL_SKILLS", "DEFAULT_PLUGINS"),
    *("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD"),
)
SETTINGS = (".opencode", "opencode.json", "opencode.jsonc")
SET_ASIDE = """
- Until you reply, {} are out of the checkout, so git shows them as deleted. You cannot change them."""


class OpenCode(CodingAgent):
    program, package = "opencode", "opencode-ai"

    def server(self) -> str:
        if not self.model:
            return "openai" if "OPENAI_API_KEY" in os.environ and "ANTHROPIC_API_KEY" not in os.environ else "anthropic"
        name, _, model = self.model.partition("/")
        endpoint = self.settings.endpoints.get(name)
        if not model or not (name in PLATFORMS or (endpoint and endpoint.engine)):
            raise RebutError(
                f"{self.spec} does not say who serves the model.",
                "Write opencode:anthropic/MODEL, opencode:openai/MODEL, or opencode:NAME/MODEL for [endpoints.NAME].",
            )
        return name

    async def work(self, launch: Launch, conversation: Conversation, prompt: str, turn: Assignment | None) -> str:
        """It runs the plugins that these settings name even when told to load neither, so it must not find them."""
        root, directory = launch.checkout.path, Path(turn.working_copy.project.directory if turn else ".")
        places = (root / folder / name for folder in (directory, *directory.parents) for name in SETTINGS)
        found = [place for place in places if is_direct(place.parent) and os.path.lexists(place)]
        aside = {place: place.rename(launch.folder / f"aside-{number}") for number, place in enumerate(found)}
        prompt += SET_ASIDE.format(", ".join(sorted({place.name for place in found}))) if found else ""
        try:
            return await super().work(launch, conversation, prompt, turn)
        finally:
            for place, kept in aside.items():
                if is_direct(place.parent) and place.parent.is_dir():
                    if os.path.lexists(place):
                        place.rename(kept.with_suffix(".dropped"))
                    kept.rename(place)

    def command(self, start: Start) -> tuple[list[str], dict[str, str]]:
        model = self.model.partition("/")[2]
        dialect = Dialect(self.provider, model, self.prices(model), self.provider.api(model))
        name: str = dialect.api.sdk
        provider: dict[str, Any] = {"options": {"baseURL": f"{start.url}/v1", "apiKey": start.token}}
        env = {}
        if model and dialect.api is APIS["chat"]:
            name, provider["npm"] = "rebut", "@ai-sdk/openai-compatible"
            env["OPENCODE_MODELS_PATH"] = start.file("models.json", "{}")  # its catalogue takes seconds to load
        if model:
            limit = {"context": dialect.context, "output": dialect.output}
            provider["models"] = {model: {"limit": limit}}
        refused = ["webfetch", "websearch", "question", "task", "skill", *(["edit"] if start.launch.read_only else [])]
        config = {
            **({"model": f"{name}/{model}"} if model else {}),
            "enabled_providers": [name],
            "provider": {name: provider},
            "permission": {"*": "allow"} | dict.fromkeys(refused, "deny"),
            "share": "disabled",
            **dict.fromkeys(("snapshot", "formatter", "lsp"), False),
        }
        env |= {
            "OPENCODE_CONFIG_CONTENT": json.dumps(config),
            "OPENCODE_TEST_HOME": start.folder(),  # or it would load ~/.opencode, which any command can write
            "npm_config_offline": "true",  # or it would download its kit for plugins
            **{f"XDG_{kind}_HOME": start.folder(kind.lower()) for kind in ("CONFIG", "DATA", "STATE", "CACHE")},
            **{f"OPENCODE_DISABLE_{what}": "1" for what in DISABLED},
        }
        return ["run", "--pure", "--format", "json", "--title", "Rebut"], env

    def read(self, events: list[dict[str, Any]]) -> tuple[str, str]:
        reply = complaint = ""
        for event in events:
            match event:
                case {"type": "text", "part": {"text": str(text)}} if text.strip():
                    reply = text
                case {"type": "error", "error": error}:
                    reply, complaint = "", json.dumps(error)
        return reply, complaint
