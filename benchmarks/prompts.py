"""How the size of prompts follows the route and the repository, in whole runs on the example.

The model is a script. Every role looks around in three tool steps, writers write in a fourth, and nobody objects.
The trivial issue is a typo. The critical one is the example's own, with its recorded spec, tests and first attempt.
"""

import json
import os
import tempfile
from pathlib import Path

import yaml

from tests.support.cli import EXAMPLE, Rebut, example_repo
from tests.support.models import ModelServer, Tool, tool
from tests.support.repos import commit_files, run_git

LOOKING = [tool("list_files"), tool("search", pattern="/api/search"), tool("read_file", path="bookshop/app.py")]
GUIDE = "docs/guide.md"
CLEAN = {
    "summary": "Nothing to add.",
    "notes": [],
    "questions": [],
    "tried": [],
    "objections": [],
    "decision": "resolve",
}

TYPO_SPEC = {
    "objective": "Mend the typo.",
    "approach": "Edit the guide.",
    "kind": "preserves-behaviour",
    "requirements": [{"id": "R1", "text": "The guide spells Search rightly."}],
    "definitionOfDone": [{"id": "D1", "text": "The guide says Search.", "check": "A quotation."}],
}
TYPO = {
    "draft-spec": ([], {"spec": TYPO_SPEC, "complexity": "trivial", "complexityReason": "A typo."}),
    "write-tests": ([], {"validations": [{"criterion": "D1", "kind": "quotation", "target": GUIDE, "text": "Search"}]}),
    "implement": ([tool("edit_file", path=GUIDE, old="Serach", new="Search")], {}),
    "describe": ([], {"title": "Mend a typo in the guide", "lookFirst": [], "risks": []}),
}


def critical_plan():
    recording = yaml.safe_load((EXAMPLE / "replies.yaml").read_text())

    def recorded(role, number=1):
        *steps, last = recording[role][number]
        actions = [action for step in steps for action in (step if isinstance(step, list) else [step])]
        calls = [Tool(*pair) for action in actions for pair in action.items()]
        return [call for call in calls if call.name in ("write_file", "edit_file")], last["reply"]

    spec = [], recorded("requirements-synthesizer", 2)[1] | {"complexity": "critical", "answers": []}
    node = {"id": "app", "label": "App.respond", "path": "bookshop/app.py", "changed": True}
    return {
        "draft-spec": spec,
        "revise-spec": spec,
        "write-tests": recorded("test-engineer"),
        "implement": recorded("implementer"),
        "describe": recorded("technical-writer"),
        "map": ([], {"nodes": [node], "edges": []}),
    }


def requests_of(issue, plan, size=1):
    def script(asked):
        writes, reply = plan.get(asked.task, ([], {}))
        return [*LOOKING, *([writes] if writes else []), CLEAN | reply][asked.step - 1]

    with tempfile.TemporaryDirectory() as name, ModelServer(script) as server:
        folder = Path(name)
        repo = example_repo(folder / "repo")
        commit_files(repo, {GUIDE: "Serach for a book by its title.\n"})
        files = run_git(repo, "ls-files").splitlines()
        copies = {
            f"shop_{copy}/{path.replace('test', 'demo')}.txt": (repo / path).read_bytes().replace(b"/api/", b"/shop/")
            for copy in range(1, size)
            for path in files
        }
        commit_files(repo, copies)
        rebut = Rebut(folder, REBUT_CACHE=str(folder / "cache"), **server.env)
        run = rebut.json("run", issue, "--repo", repo, "--model", "openai:mock", timeout=600)
    assert (run["status"], run["complexity"]) == ("delivered", plan["draft-spec"][1]["complexity"]), run["stop"]
    return server.requests


def repeated_share(requests):
    """In the order in which a provider's cache reads a request: the tools, then the messages."""
    texts = [(json.dumps(asked.body["tools"]) + asked.prompt).encode() for asked in requests]
    repeated = sum(
        max(len(os.path.commonprefix([text, earlier])) for earlier in texts[:position])  # noqa: RUF071 (not paths)
        for position, text in enumerate(texts)
        if position
    )
    return repeated / sum(map(len, texts))


def measure():
    typo = f"{GUIDE} says Serach for Search."
    trivial, larger = requests_of(typo, TYPO), requests_of(typo, TYPO, size=10)
    critical = requests_of((EXAMPLE / "issue.md").read_text(), critical_plan())
    small, large, heavy = (sum(asked.size for asked in requests) for requests in (trivial, larger, critical))
    return {
        "trivialAgentRuns": sum(asked.step == 1 for asked in trivial),
        "criticalAgentRuns": sum(asked.step == 1 for asked in critical),
        "trivialOverCritical": small / heavy,
        "promptGrowth10x": large / small,
        "repeatedPrefix": min(repeated_share(trivial), repeated_share(critical)),
    }
