"""What a repository may say in its rebut.toml."""

import tomllib
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Self

from pydantic import Field, ValidationError, field_validator, model_validator

from rebut_repo.sandbox import Grants
from rebut_repo.workspaces import Workspaces
from rebut_schemas.workspace import Workspace
from rebut_shared.errors import RebutError
from rebut_shared.keys import SLIP, closest, stray_keys
from rebut_shared.path_patterns import Patterns
from rebut_shared.settings import Section, explain

CONFIG_FILE = "rebut.toml"
SuiteName = Annotated[str, Field(pattern=r"^[\w.-]+$", max_length=64)]  # in the pattern, the bound is slow to compile
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]
SqlName = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_-]{0,62}$")]
VariableName = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]


class Service(Section):
    command: str = ""
    """A shell command that starts it, in which `{data}` is a new, empty folder. `postgres` and `redis` need none."""
    port: Annotated[int, Field(ge=1024, le=65535)] | None = None
    """It is ready when it listens there, on localhost. `postgres` and `redis` have their usual ones."""
    timeout: Seconds = 60
    """Seconds for it to become ready."""
    variables: dict[VariableName, Annotated[str, Field(pattern=r"^[^\x00]*$")]] = {}
    """More variables for the commands that run beside it."""
    user: SqlName = "postgres"
    """PostgreSQL's superuser. In the sandbox's own network, any password is accepted."""
    database: SqlName = "postgres"
    """The database that PostgreSQL starts with."""


class SuiteConfig(Section):
    setup: str | None = None
    """A shell command that installs the project. Only it can download. Empty means none; unset, it is detected."""
    test: str | None = None
    """A shell command that calls a known runner, or writes JUnit XML to the file `{junit}`. Unset, it is detected."""
    directory: str = "."
    """Where the commands run, in a monorepo."""

    @field_validator("directory")
    @classmethod
    def stay_inside(cls, directory: str) -> str:
        path = PurePosixPath(directory.replace("\\", "/"))
        if path.is_absolute() or ".." in path.parts:
            raise ValueError("it must be a folder inside the repository")
        return str(path)


class Config(SuiteConfig):
    setup_timeout: Seconds = 1800
    """Seconds for the set-up."""
    test_timeout: Seconds = 600
    """Seconds for one run of the tests or of a check. Unless it is set, the verifier gives the base's tests an hour,
    and later runs five times what those took, plus five minutes."""
    suites: dict[SuiteName, SuiteConfig] = {}
    """Several suites, by name, in place of the top-level `setup`, `test` and `directory`. Unset, they are detected."""
    checks: dict[str, str] = {}
    """Named commands, such as lint or types, that pass by their exit code. Each is a gate against its baseline."""
    services: dict[str, Service] = Field({}, max_length=20)
    """Programs that start afresh, in this order, beside every command but set-up. `postgres` sets `DATABASE_URL` and
    the `PG` variables, and `redis` sets `REDIS_URL`."""
    grants: Grants | None = None
    """What the project needs of the operator's grants. It then gets no others."""
    protected_paths: Patterns = []
    """Files whose change needs a person's approval, as `.gitignore` patterns. `./src/app.py`, `src\\app.py`,
    `*.{yml,yaml}` and `app/[id]/` also mean what they say."""
    test_paths: Patterns = []
    """Files that count as tests, whatever their names suggest."""
    source_paths: Patterns = []
    """Files that count as source, whatever their names suggest."""

    @property
    def names_commands(self) -> bool:
        """Whether it says which suites there are, rather than leave that to detection."""
        return bool(self.suites or self.test or self.setup is not None or self.directory != ".")

    @model_validator(mode="after")
    def one_form(self) -> Self:
        if self.suites and (given := sorted(self.model_fields_set & set(SuiteConfig.model_fields))):
            raise ValueError(f"with [suites], {' and '.join(given)} must stand under a suite's name")
        return self

    @field_validator("services")
    @classmethod
    def can_start(cls, services: dict[str, Service]) -> dict[str, Service]:
        for name, service in services.items():
            if not (service.port if service.command else name in ("postgres", "redis")):
                raise ValueError(f"{name} needs a command and a port: only postgres and redis are known by name")
            if service.model_fields_set & {"user", "database"} and (service.command or name != "postgres"):
                raise ValueError(f"{name} takes no user or database: only postgres does, when it has no command")
        return services


async def read_config(workspaces: Workspaces, workspace: Workspace) -> Config:
    return parse_config(await workspaces.read(workspace, CONFIG_FILE, workspace.base))


def read_recipe(file: Path) -> Config:
    """A file that takes the place of the base's."""
    try:
        return parse_config(file.read_bytes(), str(file), "Mend it.")
    except OSError as error:
        raise RebutError(f"Cannot read {file}: {error.strerror}.", f"Name a file like {CONFIG_FILE}.") from None


def parse_config(
    content: bytes | None,
    name: str = CONFIG_FILE,
    mend: str = "Mend it and commit it: it is read from the base commit.",
) -> Config:
    try:
        written = tomllib.loads((content or b"").decode("utf-8-sig"))
        if not (faults := " ".join(stray_keys(written, Config) or _misplaced(written))):
            return Config.model_validate(written)
    except ValidationError as error:
        faults = f"{explain(error)}."
    except (ValueError, RecursionError) as error:
        raise RebutError(f"{name} is not TOML in UTF-8: {error}.", mend) from None
    raise RebutError(f"{name} is wrong: {faults}", f"Its keys are {', '.join(Config.model_fields)}. {mend}")


def _misplaced(written: dict[str, Any]) -> list[str]:
    """A check may have any name, so a key that was added at the file's end could pass for one."""
    checks = written["checks"] if isinstance(written.get("checks"), dict) else {}
    return [
        f"checks.{key} is no command. Did you mean {meant} at the top, above every [table]?"
        for key, value in checks.items()
        if (meant := closest(key, Config.model_fields, SLIP)) and (meant == "directory" or not isinstance(value, str))
    ]


def grants_in_effect(asked: Grants | None, granted: Grants) -> Grants:
    if asked is None:
        return granted
    if refused := [name for name in asked.names() if name not in granted.names()]:
        raise RebutError(
            f"{CONFIG_FILE} asks for what the operator has not granted: {', '.join(refused)}.",
            "If you trust the repository with that, add it under [grants] in your own settings file.",
        )
    return asked
