"""What Rebut knows of Python."""

import tomllib

import tomli_w

from rebut_repo.languages.base import Format, Language
from rebut_repo.languages.manifests import parse_ini, write_ini
from rebut_repo.languages.python.django import Django
from rebut_repo.languages.python.installs import link_copies
from rebut_repo.languages.python.interpreter import toolchain
from rebut_repo.languages.python.meter import PythonMeter
from rebut_repo.languages.python.pytest import Pytest
from rebut_repo.languages.python.unittest import Unittest
from rebut_repo.languages.python.workspace import workspace_checks, workspace_setup

TOOLS = ("pytest", "coverage", "tox", "ruff", "mypy", "pyright", "pylint", "black")

LANGUAGE = Language(
    runners=[Django(), Unittest(), Pytest()],
    suffixes=".py .pyi",
    test_files="test_*.py *_test.py tests.py",
    test_support="conftest.py *.ambr",
    manifests="pyproject.toml setup.py setup.cfg MANIFEST.in Pipfile Pipfile.lock .python-version *requirements*.txt"
    " *requirements*.in constraints*.txt uv.lock uv.toml poetry.lock pdm.lock",
    project_files="pyproject.toml setup.py setup.cfg requirements.txt",
    nested_projects="if tested",
    settings="pytest.ini .pytest.ini pytest.toml .pytest.toml tox.ini tox.toml noxfile.py .coveragerc sitecustomize.py"
    " usercustomize.py ruff.toml .ruff.toml mypy.ini .mypy.ini .flake8",
    workspace_setup=workspace_setup,
    workspace_checks=workspace_checks,
    formats={
        "pyproject.toml": Format(tomllib.loads, tomli_w.dumps, " ".join(f"tool/{name}" for name in TOOLS)),
        "setup.cfg": Format(parse_ini, write_ini, "tool:pytest coverage:* tox:* flake8 mypy*"),
    },
    runner_modules="pytest _pytest pluggy unittest",
    package_files="__init__",
    litter="__pycache__ *.py[co] *.egg-info .eggs .venv .tox .nox .coverage .coverage.* htmlcov .pytest_cache"
    " .mypy_cache .ruff_cache .hypothesis .benchmarks",
    toolchain=toolchain,
    version_command="python3 --version",
    programs="python3 uv poetry pdm hatch tox",
    stores="UV_PYTHON_INSTALL_DIR=.local/share/uv/python",
    index_variables="PIP_((EXTRA_)?INDEX_URL|NO_INDEX|FIND_LINKS|TRUSTED_HOST|CERT|PROXY|(DEFAULT_)?TIMEOUT|RETRIES)"
    " UV_((EXTRA_)?INDEX_URL|(DEFAULT_)?INDEX|FIND_LINKS|NATIVE_TLS|HTTP_TIMEOUT)",
    index_probes=[
        "PIP_FIND_LINKS= python3 -m pip download --no-deps --only-binary :all: pip",
        "uv pip install --no-deps --only-binary :all: --target . pip",
        "python3 -m venv . && bin/pip download --no-deps --only-binary :all: pip",
    ],
    dependencies="*/pyvenv.cfg ~/.local ~/.cache/pypoetry",
    program_folders="bin ~/.local/bin",
    discarded="__pycache__ *.pyc .pytest_cache */bdist.* ~/.cache/pip ~/.cache/uv ~/.cache/pdm",
    inert=".pdm-build .pdm-python *.egg-info .eggs _version.py version.py",
    link_copies=link_copies,
    meter=PythonMeter(),
    row=r"(.*?::[\w:.]+)\[.*\]$ ([\w:.]+)\[.*\]$",
    grammars={".py": "tree_sitter_python.language"},
    empty_statement=b"pass",
    negation="not ({})",
    nothing="None",
    has_doctests=True,
    nodes={
        "number": "integer float",
        "string": "string",
        "keyword": "true false none",
        "name": "identifier",
        "collection": "list tuple set dictionary pair expression_list parenthesized_expression case_pattern"
        " tuple_pattern list_pattern union_pattern",
        "function": "function_definition lambda",
        "operation": "binary_operator comparison_operator boolean_operator",
        "call": "call",
        "block": "module block",
        "clause": "elif_clause",
        "member": "attribute",
        "import": "import_statement import_from_statement",
        "binding": "assignment:left:right",
    },
    idioms={
        "test_function": "(?i:test).*",
        "leak": r"setattr\(|(?s:.*patch.*)\.start\(\)|.*fixture\((?s:.*)scope=.(session|package)"
        r"|(os\.environ|sys\.(modules|path)|vars\(\w+\)|[\w.]+\.__dict__)\.(update|insert|append|pop|setdefault)\(",
        "never_run": r"(global|nonlocal|from __future__)\b|\.\.\.$|.*pragma: no cover"
        r"|if ((\w+\.)?TYPE_CHECKING|__name__ == .__main__.):",
        "file_reader": "read|read_text",
        "platform": r"version_info|python_version|PY\d|PYPY|\.platform|os\.name",
        "giveaway": r"PYTEST_(CURRENT_TEST|VERSION|XDIST_WORKER|ADDOPTS)\w*|_called_from_test",
        "probe": r"sys\.(modules|argv|orig_argv|_getframe)|os\.(environ|getenv)|inspect\.(stack|currentframe)"
        r"|__main__\.\w+|traceback\.(extract|format|walk)_stack|\w+\.(f_back|f_code|f_globals)"
        r"|importlib\.util\.find_spec|.*\.(__module__|cmdline)",
        "runner": r"py\.?test|_pyt\w*|pluggy|unittest|doctest|conftest",
        "machinery": r"(.*\.)?(_pytest\..+|pytest\.(raises|fail|approx|Function\..+))|builtins\.AssertionError"
        r"|(.*\.)?(TestCase|TestResult)\.(assert|fail|add|run).*",
    },
)
