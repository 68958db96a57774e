"""What a command with the network needs to reach package indexes from this machine."""

import configparser
import os
import re
from contextlib import suppress
from pathlib import Path

import platformdirs

from rebut_repo.languages.registry import words

# Settings that say where packages are and whom to trust. Any of them may still hold a password inside an address.
NETWORK = r"(HTTPS?|ALL|NO)_PROXY|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE|GIT_SSL_CAINFO"
PUBLIC = re.compile("|".join([NETWORK, *words("index_variables")]), re.IGNORECASE)
PRIVATE = re.compile(r"UV_INDEX_\w+_(USERNAME|PASSWORD)|PIP_CLIENT_CERT|NPM_TOKEN|NODE_AUTH_TOKEN|COREPACK_NPM_TOKEN")
CREDENTIAL = re.compile(r"://[^/\s]*@|://\S*\?")
CREDENTIAL_FILES = (".netrc", ".npmrc")


def index_variables(private: bool) -> dict[str, str]:
    """The operator's pip, uv, npm and Go settings, as variables. Unless `private`, none that holds a credential."""
    found = {**read_pip_files(), **read_npm_file(), **os.environ}
    if private:
        return {name: value for name, value in found.items() if PUBLIC.fullmatch(name) or PRIVATE.fullmatch(name)}
    return {name: value for name, value in found.items() if PUBLIC.fullmatch(name) and not CREDENTIAL.search(value)}


def local_paths(variables: dict[str, str]) -> list[Path]:
    """The certificates and folders of packages that those settings name."""
    paths = []
    for word in (word for name, value in variables.items() if PUBLIC.fullmatch(name) for word in value.split()):
        path = Path(word.removeprefix("file://"))
        # The pages of an index on disk link to files beside it.
        path = path.parent if path.name == "simple" else path
        if path.is_absolute() and path.exists() and not Path.home().is_relative_to(path):
            paths.append(path)
    return list(dict.fromkeys(paths))


def read_pip_files() -> dict[str, str]:
    files: list[str | Path] = ["/etc/xdg/pip/pip.conf", "/etc/pip.conf", Path.home() / ".pip" / "pip.conf"]
    files += [platformdirs.user_config_path("pip") / "pip.conf", os.environ.get("PIP_CONFIG_FILE", "")]
    parser = configparser.RawConfigParser()
    with suppress(configparser.Error, UnicodeError):
        parser.read(files, encoding="utf-8-sig")
    options = (option for section in ("global", "install") if section in parser for option in parser.items(section))
    return {f"PIP_{name.upper().replace('-', '_')}": " ".join(value.split()) for name, value in options}


def read_npm_file() -> dict[str, str]:
    path = Path.home() / ".npmrc"
    text = path.read_text(encoding="utf-8-sig", errors="replace") if path.is_file() else ""
    options = re.findall(r"^\s*([@\w][^=\s]*)\s*=\s*(.*?)\s*$", text, re.MULTILINE)
    return {f"npm_config_{name if ':' in name else name.replace('-', '_')}": value for name, value in options}
