"""Rules of form that hold for the whole source, beside those of import-linter."""

import ast
import re
from collections import defaultdict
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
WITHOUT_A_SHELL = r"rebut_(context|gateway|notifier|orchestrator|priors)/"
STARTS_A_PROCESS = r"subprocess_(exec|shell)|^(os\.)?(system|popen|exec[lv]p?e?|(posix_)?spawn\w*)$"


@pytest.fixture(scope="module")
def modules():
    paths = [path for folder in ("schemas", "shared", "services") for path in ROOT.glob(f"{folder}/rebut_*/**/*.py")]
    assert len(paths) > 100
    return {str(path.relative_to(ROOT)): ast.parse(path.read_bytes()) for path in paths}


def is_logic(node):
    return isinstance(node, ast.stmt | ast.Lambda) and not isinstance(
        node, ast.Expr | ast.Import | ast.ImportFrom | ast.Assign | ast.AnnAssign
    )


def is_text(node):
    return isinstance(node, ast.JoinedStr) or (isinstance(node, ast.Constant) and isinstance(node.value, str | bytes))


def is_count(node):
    """Whether a factor is plainly a number: a literal, a constant, arithmetic, or a call such as `len`."""
    match node:
        case ast.Constant() | ast.BinOp():
            return True
        case ast.Name(id=name):
            return name.isupper()
        case ast.Call(func=ast.Name(id=name)):
            return name in ("len", "max", "min", "int", "round")
    return False


def repeats_text_on_a_condition(node):
    if not (isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult)):
        return False
    return any(is_text(text) and not is_count(by) for text, by in [(node.left, node.right), (node.right, node.left)])


def found(modules, is_wrong):
    return [f"{path}:{node.lineno}" for path, tree in modules.items() for node in ast.walk(tree) if is_wrong(node)]


def test_no_two_classes_share_a_name(modules):
    places = defaultdict(list)
    for path, tree in modules.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.ClassDef):
                places[node.name].append(path)

    assert {name: paths for name, paths in places.items() if len(paths) > 1} == {}


def test_no_init_file_holds_logic(modules):
    assert found({path: tree for path, tree in modules.items() if path.endswith("__init__.py")}, is_logic) == []


def test_no_text_is_multiplied_by_a_condition(modules):
    assert found(modules, repeats_text_on_a_condition) == []


def test_services_that_may_not_import_a_shell_start_no_process_through_asyncio_or_os(modules):
    def starts_a_process(node):
        return isinstance(node, ast.Attribute | ast.alias) and re.search(STARTS_A_PROCESS, ast.unparse(node))

    services = {path: tree for path, tree in modules.items() if re.search(WITHOUT_A_SHELL, path)}
    assert services
    assert found(services, starts_a_process) == []
