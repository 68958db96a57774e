"""Which Rust a project is built with."""

import re
import tomllib

from rebut_repo.languages.base import Survey
from rebut_repo.languages.manifests import dig, parse
from rebut_repo.languages.toolchains import Toolchain, choose, here_and_above, installed, missing, numbers, version_of

STORES = ("$RUSTUP_HOME/toolchains", "~/.rustup/toolchains")
NAMING = here_and_above(("rust-toolchain", "rust-toolchain.toml"))


def compilers(channel: str = "*") -> list[str]:
    """Globs for those that rustup has installed. A channel's folder ends in its platform, and a date starts with 2."""
    return [f"{store}/{channel}-[!2]*/bin/rustc" for store in STORES]


async def toolchain(survey: Survey) -> Toolchain | None:
    """The channel that the project names, or else a version that its `rust-version` allows."""
    texts = await survey.read([*NAMING, "Cargo.toml"])
    usual, manifest = survey.which("rustc"), parse(tomllib.loads, texts.get("Cargo.toml"))
    channel = next((channel_in(texts[name]) for name in NAMING if name in texts), "")
    if not channel:
        declared = dig(manifest, "workspace", "package") | dig(manifest, "package")
        inherited = dig(manifest, "workspace", "package").get("rust-version")
        least = next((each for each in (declared.get("rust-version"), inherited) if isinstance(each, str)), "")
        if not least:
            return None
        if choice := choose("rustc", usual, compilers(), (), lambda version: version >= numbers(least)):
            return choice.toolchain
        raise missing("Rust", f"{least} or later")
    # Rustup would go by the name of a toolchain alone, so the one that fits is called directly.
    own = [usual] if usual and not (usual.parent / "rustup").exists() else []
    if channel[0].isdigit():
        stable = (file for file in installed(compilers()) if not re.search("/(nightly|beta)-", str(file)))
        fitting = [file for file in (*own, *stable) if version_of(file)[: len(numbers(channel))] == numbers(channel)]
    else:
        fitting = installed(compilers(channel)) or (own if channel == "stable" else [])
    if not fitting:
        raise missing("Rust", channel)
    return None if fitting[0] == usual else Toolchain("rustc", fitting[0])


def channel_in(content: bytes) -> str:
    """The file is TOML, or in its older form the bare name."""
    name = dig(parse(tomllib.loads, content), "toolchain").get("channel") or content.decode("utf-8-sig", "replace")
    return str(name).strip() if re.fullmatch(r"\w[\w.-]*", str(name).strip()) else ""
