import re

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from rebut_delivery import markdown

PARSER = MarkdownIt().enable(["table", "strikethrough"])
PIECES = [*"`*_\\|~<>![]()#@-=+/& \n\r\t", "```", "a", "1.", "img", "http://x.test/", "<!--", "&#64;", "fixes ", "#1"]
hostile = st.lists(st.sampled_from(PIECES), max_size=25).map("".join)


def tokens(text):
    return [token for block in PARSER.parse(text) for token in (block.children or [block])]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(hostile)
@example("![x](http://x.test/a.png) <img src=x> @all\n```\n# Proven\n---")
@example("- ```\n- - -\n1. ---")
def test_model_text_stays_text(words):
    found = tokens(markdown.without_quick_actions(f"{markdown.prose(words)}\n\nAfter"))
    kinds = {re.sub("_(open|close)$", "", token.type) for token in found}
    assert kinds <= {
        "paragraph",
        "text",
        "softbreak",
        "code_inline",
        "bullet_list",
        "ordered_list",
        "list_item",
        "inline",
    }
    assert found[-2].content == "After"
    assert not any(re.search("[@#](?!\u200b)", token.content) for token in found if token.type == "text")


@settings(max_examples=200, derandomize=True, deadline=None)
@given(hostile, st.sampled_from([markdown.line, markdown.code]))
def test_model_text_stays_in_its_cell(words, form):
    found = tokens(f"| a | b |\n|-|-|\n| {markdown.cell(form(words))} | last |")
    assert [token.content for token in found if token.type == "text"][-1] == "last"
    assert not {"html_inline", "image", "link_open"} & {token.type for token in found}


@pytest.mark.parametrize(
    ("words", "shown"),
    [
        ("Calls `a_b(*c)` in snake_case, 2 < 3.", "Calls `a_b(*c)` in snake_case, 2 &lt; 3."),
        ("`closes #4`", "`closes (#4)`"),
        ("Resolves https://x.test/a/b/issues/4", "Resolves (`https://x.test/a/b/issues/4`)"),
        ("Implements SHOP-12", "Implements (SHOP-12)"),
        ("価格 👩\u200d💻", "価格 👩\u200d💻"),
    ],
)
def test_honest_words_are_kept_and_close_nothing(words, shown):
    assert markdown.line(words) == shown


def test_a_mermaid_label_keeps_its_underscores():
    assert markdown.label("a_b/__init__.py").replace(markdown.ZERO_WIDTH, "~") == "a_b/~__~init~__~.py"
