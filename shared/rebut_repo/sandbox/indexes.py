"""What a command with the network needs to reach package indexes from this machine."""

import configparser
import os
import re
from contextlib import suppress
from ipaddress import ip_network
from pathlib import Path

import platformdirs

from rebut_repo.languages.registry import words
from rebut_repo.sandbox.addresses import Address, number_of

# Settings that say where packages are and whom to trust. Any of them may still hold a password inside an address.
NETWORK = r"(HTTPS?|ALL|NO)_PROXY|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE|GIT_SSL_CAINFO"
PUBLIC = re.compile("|".join([NETWORK, *words("index_variables")]), re.IGNORECASE)
PRIVATE = re.compile(r"UV_INDEX_\w+_(USERNAME|PASSWORD)|PIP_CLIENT_CERT|NPM_TOKEN|NODE_AUTH_TOKEN|COREPACK_NPM_TOKEN")
CREDENTIAL = re.compile(r"://[^/\s]*@|://\S*\?")
CREDENTIAL_FILES = (".netrc", ".npmrc")
PROXY_SETTING = re.compile(r"(.*_|NPM_CONFIG_NO)PROXY", re.IGNORECASE)
PROXY = Address("127.0.0.1", 31280)
"""Where a set-up finds Rebut's proxy, in its own network."""


def index_variables(private: bool) -> dict[str, str]:
    """The operator's pip, uv, npm and Go settings, as variables. Unless `private`, none that holds a credential."""
    found = {**read_pip_files(), **read_npm_file(), **os.environ}
    if private:
        return {name: value for name, value in found.items() if PUBLIC.fullmatch(name) or PRIVATE.fullmatch(name)}
    return {name: value for name, value in found.items() if PUBLIC.fullmatch(name) and not CREDENTIAL.search(value)}


def index_addresses(variables: dict[str, str]) -> set[Address]:
    """The servers that those settings name. A proxy is not among them: it would be a way around the filter."""
    found = set()
    for name, value in variables.items():
        is_index = PUBLIC.fullmatch(name) and not PROXY_SETTING.fullmatch(name)
        for url in re.findall(r"https?://[^\s,|]+", value) if is_index else []:
            with suppress(ValueError):
                found.add(Address.parse(url))
    return found


def proxy_variables(variables: dict[str, str]) -> dict[str, str]:
    """What sends every package manager to Rebut's proxy, in place of any that those settings name."""
    names = [f"{kind}_PROXY" for kind in ("HTTP", "HTTPS", "NO")]
    names += [
        *map(str.lower, names),
        "YARN_HTTP_PROXY",
        "YARN_HTTPS_PROXY",
        *filter(PROXY_SETTING.fullmatch, variables),
    ]
    java = [f"-D{scheme}.proxyHost={PROXY.host} -D{scheme}.proxyPort={PROXY.port}" for scheme in ("http", "https")]
    maven = [f"-Daether.{client}.useSystemProperties=true" for client in ("connector.http", "transport.apache")]
    return {
        **{name: "" if re.search("(?i)NO_?PROXY", name) else f"http://{PROXY}" for name in names},
        "NODE_USE_ENV_PROXY": "1",
        "_JAVA_OPTIONS": " ".join(java + maven),
    }


def upstream_proxy(scheme: str, address: Address) -> str:
    """The operator's own proxy for an address, if any: from the usual variables, or else pip's or npm's settings."""
    found = {name.lower(): value for name, value in sorted(index_variables(private=True).items())}
    exempt = (found.get("no_proxy") or found.get("npm_config_noproxy") or "").replace("*.", ".")
    number = number_of(address.host)
    for entry in (entry.strip().lower() for entry in exempt.split(",")):
        with suppress(ValueError):
            if number and number in ip_network(entry, strict=False):
                return ""
        if entry == "*" or any(f".{name}".endswith(f".{entry.lstrip('.')}") for name in (address.host, address)):
            return ""
    names = (f"{scheme}_proxy", "all_proxy", "pip_proxy", "npm_config_https_proxy", "npm_config_proxy")
    proxy = next((found[name] for name in names if found.get(name, "") not in ("", "null", "false")), "")
    if not proxy or address.is_loopback:
        return ""
    return proxy if "://" in proxy else f"http://{proxy}"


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
