import pytest

from rebut_shared.path_patterns import PathPatterns, check_patterns

FOLDER = ["db/sql", "db/sql/", "/db/sql", "./db/sql/", "db\\sql", ".\\db\\sql\\", "db//sql", "db/./sql/.", " db/sql "]


@pytest.mark.parametrize("wary", [False, True])
@pytest.mark.parametrize(
    ("pattern", "held", "free"),
    [
        *(
            (each, "calc.py", "lib/calc.py")
            for each in ["./calc.py", "/calc.py", ".\\calc.py", "\\calc.py", "././calc.py"]
        ),
        *((each, "db/sql/old/1.sql", "db/sqlite.py") for each in [*FOLDER, "db/sql/*", "db\\sql\\**", "./db/**.sql"]),
        ("calc.py", "lib/calc.py", "recalc.py"),
        ("src\\*.py", "src/a.py", "a.py"),
        ("*.{yml, yaml}", "ci/a.yaml", "a.toml"),
        ("{{name}}/setup.py", "{{name}}/setup.py", "setup.py"),
        *((each, "app/[id]/a.ts", "app/a.ts") for each in ["app/[id]/", "app/\\[id\\]", "app\\[id]\\a.ts"]),
        ("v[12].py", "v1.py", "v3.py"),
        ("#notes", "#notes", "notes"),
        ("my\\ file", "my file", "my"),
        ("cafe\u0301/", "caf\u00e9/a", "cafe/a"),
    ],
)
def test_a_pattern_holds_what_it_plainly_means(pattern, held, free, wary):
    patterns = PathPatterns(check_patterns([pattern]), wary)
    assert (patterns.match(held), patterns.match(free)) == (True, False)


def test_the_top_holds_everything_and_an_exception_is_spelt_as_freely():
    patterns = PathPatterns(["./", "", "!.\\docs\\a.md"], wary=True)
    assert [patterns.match(path) for path in ("a.py", "src/b.py", "docs/a.md")] == [True, True, False]
    assert not PathPatterns(["", " ", "!"]).match("a.py")


@pytest.mark.parametrize("path", ["Vendor/LIB/a.c", "vendor/lib"])
def test_only_wary_patterns_hold_another_case_or_a_submodule(path):
    assert [PathPatterns(["vendor/lib/"], wary).match(path) for wary in (True, False)] == [True, False]


@pytest.mark.parametrize("pattern", ["../calc.py", "a\\..\\b", "~/shop/a.py", "C:\\shop\\a.py", "a.py, b.py", "a\nb"])
def test_a_pattern_that_could_hold_nothing_is_refused(pattern):
    with pytest.raises(ValueError, match=r"from the top of the repository|several paths"):
        check_patterns([pattern])
