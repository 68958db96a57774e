"""Chooses, among the installed JDKs, the one that a project names."""

import re
from contextlib import suppress
from pathlib import Path

from rebut_repo.languages.base import Survey
from rebut_repo.languages.toolchains import Toolchain, installed, missing

HOMES = (
    *("$JAVA_HOME", "/usr/lib*/jvm/*", "/Library/Java/JavaVirtualMachines/*/Contents/Home", "~/.jdks/*"),
    *("~/.sdkman/candidates/java/*", "~/.local/share/mise/installs/java/*", "$RUNNER_TOOL_CACHE/Java_*/*/*"),
)
PINS = {".java-version": r"(?:1\.)?(\d+)", ".sdkmanrc": r"(?m)^java=(\d+)", ".tool-versions": r"(?m)^java \D*(\d+)"}
BUILDS = ("pom.xml", "build.gradle", "build.gradle.kts")
RELEASE = re.compile(
    r"(?:<(?:maven\.compiler\.(?:release|source|target)|release|java\.version)>\s*|JavaLanguageVersion\.of\(|"
    r"jvmToolchain\(|(?:source|target)Compatibility\s*=\s*(?:JavaVersion\.VERSION_|[\"'])?|options\.release\W+(?:set\()?)"
    r"(?:1[._])?(\d+)\b(?!\.\d)"
)
ELSEWHERE = re.compile(r"(?s)<!--.*?-->|<profiles>.*</profiles>|(?m:^\s*//[^\n]*)")
"""A profile usually names a release for the JDKs that have it."""


def release_of(home: Path) -> int:
    """0 for what is no JDK."""
    with suppress(OSError):
        version = re.search(r'JAVA_VERSION="(?:1\.)?(\d+)', (home / "release").read_text(errors="replace"))
        return int(version[1]) if version and (home / "bin/javac").exists() else 0
    return 0


async def toolchain(survey: Survey) -> Toolchain | None:
    """The release that the project pins. Else, one that can build for its own: that of the PATH, or the oldest."""
    texts = {name: text.decode(errors="replace") for name, text in (await survey.read([*PINS, *BUILDS])).items()}
    pins = [(int(found[1]), name) for name in PINS if (found := re.search(PINS[name], texts.get(name, "")))]
    least = [(int(each), name) for name in BUILDS for each in RELEASE.findall(ELSEWHERE.sub("", texts.get(name, "")))]
    if not pins and not least:
        return None
    wanted, origin = pins[0] if pins else max(least)
    usual = [java.resolve().parents[1] for java in [survey.which("java")] if java]
    homes = sorted(
        (file.resolve().parents[1] for file in installed(f"{home}/bin/java" for home in HOMES)), key=release_of
    )
    for home in usual + homes:
        if release_of(home) == wanted or (release_of(home) > wanted and not pins):
            return None if home in usual else Toolchain("java", home / "bin/java")
    raise missing("Java", f"{wanted}{'' if pins else ' or later'} (says {origin})")
