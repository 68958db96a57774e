"""How the red and hold runs rewrite single files."""

import pytest

from rebut_verifier.change import doctests
from rebut_verifier.change.edits import Edit
from rebut_verifier.change.unused_imports import without_unused_imports


@pytest.mark.parametrize(
    ("path", "text", "pruned"),
    [
        ("t.py", "from a import NEW\n", "pass\n"),
        ("t.py", "from a import old, NEW\nold()", "from a import old\nold()"),
        ("t.py", "from a import (NEW as N, old)\nold()", "from a import ( old)\nold()"),
        ("t.py", "from a import NEW as N\nN()", None),
        ("t.py", "import a.NEW\na.NEW.f()", None),
        ("t.py", "from NEW import *\nf()", None),
        ("t.py", "import os\n", None),
        ("t.js", "import { NEW, old } from './a.js';\nold()", "import {  old } from './a.js';\nold()"),
        ("t.js", "import './NEW.js';\n", ";\n"),
        ("t.ts", "import f from './NEW';\nf()", None),
    ],
)
def test_only_an_unused_import_of_something_new_is_dropped(path, text, pruned):
    assert without_unused_imports(Edit(path, "test", None, text.encode()), {"NEW"}).decode() == (pruned or text)


def test_doctests_move_and_code_stays():
    before = b"class A:\n    def f(self): return 1\n\n    def g(self):\n        '>>> 1'\n"
    after = b"class A:\n    def f(self):\n        '>>> 2'\n        return 2\n\n    def g(self):\n        pass\n"
    edit = Edit("a.py", "source", before, after)
    assert sorted(doctests.edited(edit)) == [".A.f", ".A.g"]
    red = b"class A:\n    def f(self): '>>> 2'; return 1\n\n    def g(self):\n        \"\"\n"
    assert doctests.graft(before, edit.old, edit.new) == red
