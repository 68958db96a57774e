import pytest

from rebut_schemas.budget import Usage
from rebut_shared.wording import cost, shorten_middle

PRICED, UNPRICED = Usage(dollars=1.2), Usage(dollars=None)


@pytest.mark.parametrize(
    ("parts", "shown"),
    [
        ([], "$0.00"),
        ([PRICED, PRICED], "$2.40"),
        ([Usage(dollars=0.00424)], "$0.0042"),
        ([Usage(dollars=0.000006)], "$0.000006"),
        ([UNPRICED, Usage(dollars=0)], "unknown"),
        ([Usage().as_lower_bound()], "unknown"),
        ([PRICED, UNPRICED, PRICED], "at least $2.40"),
        ([PRICED.as_lower_bound(), PRICED], "at least $2.40"),
    ],
)
def test_a_cost_is_shown_as_far_as_it_is_known(parts, shown):
    assert cost(sum(parts, Usage())) == shown


def test_a_long_text_keeps_both_its_ends():
    assert shorten_middle("Error: " + "x" * 100 + " line 7", 21) == "Error:  [...]  line 7"
    assert shorten_middle("Error at line 7", 21) == "Error at line 7"
