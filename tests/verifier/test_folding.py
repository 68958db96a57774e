import pytest

from rebut_schemas.objection import TestProof
from rebut_shared.errors import RebutError
from rebut_verifier.folding import fold, refold

PYTHON = """class Case:
    def test_old(
        self,
    ):
        assert 1

        assert 2
{}

if __name__ == "__main__":
    main()
"""
NEW = "def test_new(self):\n    assert 0\n"
FILES = {
    "test_a.py": (PYTHON, "Case::test_old", "test_new", NEW, "\n    def test_new(self):\n        assert 0\n"),
    "test_b.py": (
        "def test_old():\n    pass\n{}\n\n@mark\ndef test_last():\n    pass\n",
        *("test_old", "test_new[1]", "@rows(1)\ndef test_new(n):\n    pass"),
        "\n\n@rows(1)\ndef test_new(n):\n    pass\n",
    ),
    "a.test.ts": (
        "describe('a', () => {{\n  it(\n    'is old',\n    () => {{}},\n  );\n{}}});\n",
        *("is old", "is new", "it('is new', () => {\n  no();\n});"),
        "\n  it('is new', () => {\n    no();\n  });\n",
    ),
    "a_test.go": (
        "package a\n\nfunc TestOld(t *testing.T) {{\n\tok()\n}}\n{}",
        *("TestOld", "TestNew", "func TestNew(t *testing.T) {\n\tno()\n}\n"),
        "\nfunc TestNew(t *testing.T) {\n\tno()\n}\n",
    ),
    "ATest.java": (
        "class ATest {{\n  @Test\n  void old() {{\n  }}\n{}}}\n",
        *("old", "fresh", "@Test\nvoid fresh() {}"),
        "\n  @Test\n  void fresh() {}\n",
    ),
    "tests/a.rs": (
        "#[test]\nfn old() {{}}\n{}",
        "old",
        "fresh",
        "#[test]\nfn fresh() {}",
        "\n#[test]\nfn fresh() {}\n",
    ),
}


@pytest.mark.parametrize("path", FILES)
@pytest.mark.parametrize(("start", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_a_test_is_folded_in_as_its_neighbour_is_laid_out(path, start, newline):
    file, after, test, content, added = FILES[path]
    old, new = ((start + file.format(each)).replace("\n", newline).encode() for each in ("", added))
    proof = TestProof(path=path, after=after, test=test, content=content)
    assert fold(old, proof) == new
    assert refold(new, proof) == new


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"content": NEW + "def setUp(self):\n    self.skipTest('')"}, "only the test"),
        ({"content": NEW + "def test_old(self):\n    pass"}, "only the test"),
        ({"content": NEW + "test_old = None"}, "only the test"),
        ({"test": "test_other"}, "only the test"),
        ({"test": "test_old", "content": "def test_old(self):\n    assert 0"}, "already"),
        ({"after": "test_gone"}, "no test named"),
        ({"path": "a_spec.rb"}, "new file"),
    ],
)
def test_a_proof_that_would_do_more_than_add_its_test_is_refused(changes, cause):
    proof = TestProof(**{"path": "test_a.py", "after": "test_old", "test": "test_new", "content": NEW} | changes)
    with pytest.raises(RebutError, match=cause):
        fold(PYTHON.format("").encode(), proof)


def test_a_proof_cannot_switch_its_neighbours_off_or_cut_one_in_two():
    with pytest.raises(RebutError, match=r"switch off|only the test"):
        fold(b"it('a', f);\n", TestProof(path="a.test.js", after="a", test="b", content="it.only('b', f);"))
    proof = TestProof(path="test_a.py", after="test_old", test="test_new", content=NEW)
    with pytest.raises(RebutError, match="only the test"):
        fold(b"def test_old():\n    a = 1\n# why\n    assert a\n", proof)


def test_a_replay_undoes_what_has_become_of_the_test():
    proof = TestProof(path="test_a.py", after="test_old", test="test_new", content=NEW)
    weakened = PYTHON.format("\n    @skip\n    def test_new(self):\n        assert 1\n").encode()
    assert refold(weakened, proof) == fold(PYTHON.format("").encode(), proof)
