"""Logs which tests execute the watched lines. It is loaded into every Python that the tests start.

A call is put before each watched statement as its module is imported, so all other code runs at full speed. A watched
file that is loaded in another way, such as a script, is traced. Only modules that are loaded already are imported.
"""

from __future__ import annotations

import _ast
import builtins
import os
import sys
from os import O_APPEND, O_CREAT, O_WRONLY, close, write
from os import open as open_file

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

HERE = __file__.rpartition("/")[0]
MOST_TESTS = 300
"""A line that more tests than this execute is put down to anyone."""
VARIABLES: dict[bytes, bytes] = os.environ._data  # type: ignore[attr-defined]
LOADER = sys.modules["_frozen_importlib_external"].SourceFileLoader
original_get_code = LOADER.get_code


def content(path: str) -> bytes:
    with open(path, "rb") as file:  # noqa: PTH123
        return file.read()


ROWS = [os.fsdecode(row).split("\t", 1) for row in content(f"{HERE}/watched").splitlines()]
PATHS = [path for _, path in ROWS]
TEXTS = list(map(content, PATHS))
PLACES = [(number, int(line)) for number, (lines, _) in enumerate(ROWS) for line in lines.split()]
KEYS = {place: key for key, place in enumerate(PLACES)}
latest: list[object] = [KEYS] * len(PLACES)
times = [0] * len(PLACES)
numbers: dict[str, int | None] = {}
probed: list[Any] = []


def log(kind: str, number: object = "", line: object = "", text: bytes = b"") -> None:
    try:
        file = open_file(f"{HERE}/log", O_WRONLY | O_APPEND | O_CREAT)
        write(file, f"{kind}\t{number}\t{line}\t".encode() + text.replace(b"\n", b" ") + b"\n")
        close(file)
    except OSError:
        return


def ran(key: int) -> None:
    test = VARIABLES.get(b"PYTEST_CURRENT_TEST") or VARIABLES.get(b"REBUT_CURRENT_TEST")
    if latest[key] is not test and times[key] <= MOST_TESTS:
        latest[key] = test
        times[key] += 1
        log("ran", *PLACES[key], test if test and times[key] <= MOST_TESTS else b"")


def number_of(path: str) -> int | None:
    """Which watched file this is, or is an installed copy of."""
    if path not in numbers:
        name = "/" + path.rpartition("/")[2]
        try:
            same = [n for n, each in enumerate(PATHS) if each.endswith(name) and TEXTS[n] == content(path)]
        except (OSError, ValueError):
            same = []
        numbers[path] = min(same, key=lambda n: PATHS[n] != os.path.realpath(path), default=None)
    return numbers[path]


def is_code(node: Any) -> bool:
    """A docstring has to stay first."""
    is_remark = isinstance(node, _ast.Expr) and isinstance(node.value, _ast.Constant)
    return isinstance(node, _ast.stmt) and not is_remark


def add_probes(node: Any, number: int) -> None:
    for name in ("body", "orelse", "finalbody", "handlers", "cases"):
        children, block = getattr(node, name, None), []
        for child in children if isinstance(children, list) else ():
            starts = [child, *getattr(child, "decorator_list", ())] if is_code(child) else []
            block += [probe(KEYS[number, at.lineno], child) for at in starts if (number, at.lineno) in KEYS]
            block.append(child)
            add_probes(child, number)
        if block:
            setattr(node, name, block)


def probe(key: int, statement: Any) -> Any:
    line = min(at.lineno for at in [statement, *getattr(statement, "decorator_list", ())])
    place: Any = {"lineno": line, "end_lineno": line, "col_offset": 0, "end_col_offset": 0}
    name = _ast.Name("__rebut_ran__", _ast.Load(), **place)
    return _ast.Expr(_ast.Call(name, [_ast.Constant(key, **place)], [], **place), **place)


def get_code(loader: Any, module: str) -> Any:
    number = number_of(str(loader.path)) if type(loader) is LOADER else None
    if number is None:
        return original_get_code(loader, module)
    tree: Any = compile(TEXTS[number], loader.path, "exec", _ast.PyCF_ONLY_AST, dont_inherit=True)
    add_probes(tree, number)
    probed.append(compile(tree, loader.path, "exec", dont_inherit=True))
    return probed[-1]


def trace(frame: Any, event: str, _: object) -> Any:
    number = numbers.get(frame.f_code.co_filename)
    if event == "line" and (number, frame.f_lineno) in KEYS:
        ran(KEYS[number, frame.f_lineno])  # type: ignore[index]
    return None if number is None else trace


def watch_by_tracing(number: int) -> None:
    import atexit
    import threading

    def check() -> None:
        if sys.gettrace() is not trace:
            log("doubt", number, text=b"It is not imported as usual, and another tool traces it.")

    if not sys.gettrace():
        threading.settrace(trace)
        sys.settrace(trace)
    check()
    atexit.register(check)


def audit(event: str, arguments: Any) -> None:
    if event == "exec" and getattr(arguments[0], "co_name", "") == "<module>":
        number = number_of(arguments[0].co_filename)
        if number is not None:
            log("load", number)
            if not any(code is arguments[0] for code in probed):
                watch_by_tracing(number)
    elif event == "import" and arguments[0] in ("_pytest", "unittest"):
        log("tests")
    elif event == "subprocess.Popen":
        program, words, _, variables = arguments
        is_python = "python" in f"{program} {words}" or str(program).startswith(f"{sys.prefix}/bin/")
        variables = os.environ if variables is None else variables
        is_apart = HERE not in str(variables.get("PYTHONPATH")) or any(f"'-{flag}'" in str(words) for flag in "EIS")
        if is_python and is_apart:
            log("doubt", text=b"Tests start Python in a way that leaves the meter out.")


def make_way() -> None:
    """Loads the module of this name that the project or the system has, if any."""
    sys.path[:] = [folder for folder in sys.path if folder != HERE]
    own = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError:
        sys.modules[__name__] = own


if hasattr(sys, "addaudithook"):
    sys.addaudithook(audit)
    vars(builtins)["__rebut_ran__"] = ran
    LOADER.get_code = get_code
make_way()
