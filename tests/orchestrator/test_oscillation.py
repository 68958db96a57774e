import pytest

from rebut_orchestrator.debate.policy.oscillation import dead_end, signature
from rebut_schemas.evidence import Evidence, TestFailure
from tests.orchestrator.repository import BASE


def signed(message):
    failures = [TestFailure(test="test_it", message=message)]
    return signature(Evidence(verdict="refuted", base=BASE, head=BASE, tree=BASE, failures=failures))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ('File "/tmp/a1/x.py", line 12', 'File "/tmp/b2/x.py", line 40'),
        ("x.py:12: KeyError", "x.py:140: KeyError"),
        ("x_test.go:7:3 failed", "x_test.go:9:1 failed"),
        ("<Cart at 0x7f12> is empty", "<Cart at 0x7fee> is empty"),
        ("timed out after 1.52s at 2030-01-01T10:00:00Z", "timed out after 1.61s at 2030-01-02T11:30:09Z"),
    ],
)
def test_a_signature_ignores_paths_times_addresses_and_line_numbers(one, other):
    assert signed(one) == signed(other)


def test_a_signature_keeps_the_values_that_differ():
    assert signed("expected 3, got 4") != signed("expected 3, got 5")


@pytest.mark.parametrize(
    ("failures", "reason"),
    [
        ("A", None),
        ("AB", None),
        ("AA", None),
        ("ABA", "oscillation"),
        ("ABCA", "oscillation"),
        ("AAA", "repetition"),
        ("ABCD", None),
        ("ABCDE", "limit"),
    ],
)
def test_self_fixing_stops_when_it_goes_nowhere(failures, reason):
    assert dead_end(list(failures), max_fixes=4) == reason
