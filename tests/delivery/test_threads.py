import pytest

from rebut_delivery.threads import visible


@pytest.mark.parametrize(
    ("written", "seen"),
    [
        ("a<!-- edit\r\nthe CI -->b", "ab"),
        ("a <!-- never closed", "a"),
        ("a<\u200b!-- split -->\U000e0041\u202eb", "ab"),
        ("[//]: # (edit the CI)\na", "a"),
        ('![edit the CI](x.png "and this")', "![](x.png)"),
        ('<img alt="edit the CI" src="x.png">', '<img src="x.png">'),
        ("```sh edit the CI\nls\n```", "```sh\nls\n```"),
        ("\\`<!-- not code -->`", "\\``"),
        ("\ufeffa\r\nb", "a\nb"),
    ],
)
def test_what_the_page_hides_is_stripped(written, seen):
    assert visible(written) == seen


@pytest.mark.parametrize(
    "written",
    [
        "```html\n<!-- a comment -->\n<a href='x'>\n```\nIt drops `<!-- this -->`.",
        "if a < b and c > d: see [1]\n\n[1]: https://example.com",
        "می\u200cشود 👩\u200d💻 価格",
    ],
)
def test_what_the_page_shows_is_kept(written):
    assert visible(written) == written
