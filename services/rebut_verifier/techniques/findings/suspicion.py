"""How a finding is made, so that its id survives edits elsewhere in the file."""

from hashlib import sha256

from tree_sitter import Node

from rebut_schemas.evidence import Finding
from rebut_shared.wording import clip
from rebut_verifier.change import syntax


def finding(kind: str, path: str, subject: str, detail: str, line: int | None = None, rulable: bool = True) -> Finding:
    digest = sha256("\0".join([kind, path, "".join(subject.split())]).encode(errors="replace")).hexdigest()
    return Finding(id=f"{kind}-{digest[:8]}", kind=kind, path=path, line=line, detail=detail, rulable=rulable)


def suspicion(kind: str, path: str, node: Node, detail: str) -> Finding:
    """A finding about a piece of code, which it quotes."""
    code = " ".join(syntax.text(node).split())
    quoted = clip(code, 120)
    return finding(kind, path, code, f"{detail}: `{quoted}`", syntax.line(node))
