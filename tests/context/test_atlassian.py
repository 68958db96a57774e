import base64

import pytest

from rebut_schemas.issue import ISSUE_CHARS
from rebut_shared.errors import Outage, RebutError

CLOUD = {"email": "bot@example.com", "token": "secret"}
BASIC = "Basic " + base64.b64encode(b"bot@example.com:secret").decode()
ISSUE = "/rest/api/2/issue/SHOP-12"
PAGE = 65531  # as a tiny link, it needs both of the characters that differ from plain Base64


def comment(body, **fields):
    return {"author": {"displayName": "Reporter"}, "body": body, "properties": [], **fields}


def ticket(description="Totals are a cent short.\r\nAlways.", comments=(), total=None):
    fields = {"summary": "Round half up", "description": description, "status": {"name": "Open"}}
    return {"key": "SHOP-12", "fields": fields | {"comment": {"comments": comments, "total": total or len(comments)}}}


def page(storage="<p>Half up.</p>"):
    return {"id": str(PAGE), "title": "Rounding rules", "body": {"storage": {"value": storage}}}


def unrestricted(site, root):
    """Has the site say that the page lies below no other, and that all may see it."""
    nobody = {"results": []}
    site.on(f"{root}/api/v2/pages/{PAGE}/ancestors", nobody)
    site.on(f"{root}/rest/api/content/{PAGE}?expand=ancestors", {"ancestors": []})
    restrictions = {"restrictions": {"user": nobody, "group": nobody}}
    site.on(f"{root}/rest/api/content/{PAGE}/restriction/byOperation/read", restrictions)


@pytest.mark.parametrize(
    "path",
    [
        "/browse/SHOP-12",
        "/browse/shop-12/?focusedCommentId=3",
        "/projects/SHOP/issues/SHOP-12",
        "/jira/software/c/projects/SHOP/boards/1?selectedIssue=SHOP-12",
    ],
)
async def test_jira_on_data_center_under_a_path(resolve, site, path):
    comments = [comment("In euros too."), comment("Salaries", visibility={"type": "role"})]
    site.on(f"/tracker{ISSUE}", ticket(comments=comments))
    site.on(f"/tracker{ISSUE}/comment?expand=properties", {"comments": comments})
    root = f"{site.url}/tracker"
    outcome, [text] = await resolve(root + path, jira={"url": root, "token": "secret"})
    assert text == "Round half up\n\nTotals are a cent short.\nAlways.\n\n(Open)\n\nComment by Reporter:\nIn euros too."
    assert (outcome.references[0].kind, outcome.references[0].title) == ("jira", "SHOP-12: Round half up")
    assert site.credentials == {"Bearer secret"}


async def test_a_comment_on_the_second_page_is_read(resolve, site):
    site.on(ISSUE, ticket(comments=[comment("First")], total=2))
    site.on(f"{ISSUE}/comment?startAt=0", {"comments": [comment("First")]})
    site.on(f"{ISSUE}/comment?startAt=1", {"comments": [comment("Second")]})
    _, [text] = await resolve(f"{site.url}/browse/SHOP-12", jira={"url": site.url})
    assert (text.count("First"), text.count("Second")) == (1, 1)


async def test_a_scoped_token_goes_only_to_the_api_host(resolve, site, other):
    other.on(f"/ex/jira/1{ISSUE}", ticket())
    other.on(f"/ex/confluence/1/wiki/api/v2/pages/{PAGE}", page())
    unrestricted(other, "/ex/confluence/1/wiki")
    outcome, _ = await resolve(
        f"{site.url}/browse/SHOP-12 {site.url}/wiki/spaces/ENG/pages/{PAGE}",
        jira={"url": site.url, "api_url": f"{other.url}/ex/jira/1", **CLOUD},
        confluence={"url": site.url, "api_url": f"{other.url}/ex/confluence/1", **CLOUD},
    )
    assert [found.title for found in outcome.references] == ["SHOP-12: Round half up", "Rounding rules"]
    assert (site.requests, other.credentials) == ([], {BASIC})


async def test_a_jira_issue_as_the_input_brings_the_pages_that_it_links(resolve, site, blobs):
    url = f"{site.url}/browse/SHOP-12"
    site.on(ISSUE, ticket(f"See {url} and [notes|{site.url}/wiki/spaces/ENG/pages/7/Gone]. " + "x" * ISSUE_CHARS))
    site.on(f"{ISSUE}/remotelink", [{"object": {"url": f"{site.url}/wiki/pages/viewpage.action?pageId={PAGE}"}}])
    site.on(f"/wiki/api/v2/pages/{PAGE}", page())
    unrestricted(site, "/wiki")
    outcome, texts = await resolve(url=url, jira={"url": site.url, **CLOUD}, confluence={"url": site.url, **CLOUD})
    assert (outcome.issue.title, outcome.issue.url) == ("SHOP-12: Round half up", url)
    assert (await blobs.get(outcome.issue.whole)).endswith(b"x\n\n(Open)")
    assert texts[0] == "# Rounding rules\n\nHalf up."
    assert ["404" in text for text in texts] == [False, True]


async def test_an_input_with_only_a_summary_still_has_a_text(resolve, site):
    site.on(ISSUE, ticket(description=None))
    outcome, _ = await resolve(url=f"{site.url}/browse/SHOP-12", jira={"url": site.url})
    assert outcome.issue.text == "Round half up\n\n(Open)"


@pytest.mark.parametrize(
    ("answer", "kind", "cause"),
    [
        ({"status": 404}, RebutError, "answered 404"),
        ({"body": "<html>Sign in</html>"}, RebutError, "sign-in page"),
        ({"status": 401}, Outage, "refused the credential"),
        ({"status": 503}, Outage, "is down"),
    ],
)
async def test_an_input_that_cannot_be_read_is_an_error(resolve, site, answer, kind, cause):
    site.on(ISSUE, **answer)
    with pytest.raises(RebutError, match=f"Cannot read the issue .*SHOP-12.*{cause}") as caught:
        await resolve(url=f"{site.url}/browse/SHOP-12", jira={"url": site.url})
    assert caught.type is kind


async def test_an_input_on_an_unknown_site_names_the_setting(resolve, site):
    with pytest.raises(RebutError, match=r"\[context.jira\]"):
        await resolve(url=f"{site.url}/browse/SHOP-12")
    assert site.requests == []


@pytest.mark.parametrize("cloud", [True, False])
async def test_every_form_of_confluence_link(resolve, site, cloud):
    found = {"results": [{"id": str(PAGE)}]}
    unrestricted(site, "/wiki")
    if cloud:
        site.on(f"/wiki/api/v2/pages/{PAGE}?body-format=storage", page())
        site.on("/wiki/api/v2/spaces?keys=ENG", {"results": [{"id": "9"}]})
        site.on("/wiki/api/v2/pages?space-id=9&title=C%2B%2B+rules", found)
        site.on("/wiki/api/v2/pages", {"results": []})
    else:
        site.on(f"/wiki/rest/api/content/{PAGE}?expand=body.storage", page())
        site.on("/wiki/rest/api/content?spaceKey=ENG&title=C%2B%2B+rules", found)
        site.on("/wiki/rest/api/content", {"results": []})
    paths = [
        f"/pages/viewpage.action?pageId={PAGE}",
        "/pages/viewpage.action?spaceKey=ENG&title=C%2B%2B+rules",
        f"/spaces/ENG/pages/{PAGE}/Rounding+rules",
        f"/spaces/ENG/pages/edit-v2/{PAGE}",
        "/display/ENG/C%2B%2B+rules",
        "/x/_-8",
        "/display/ENG/Missing",
        "/spaces/ENG",
    ]
    settings = {"url": f"{site.url}/wiki", **(CLOUD if cloud else {"token": "secret"})}
    _, texts = await resolve(links=[f"{site.url}/wiki{path}" for path in paths], confluence=settings)
    assert texts[:-2] == ["# Rounding rules\n\nHalf up."] * 6
    assert "No page has that title" in texts[-2]
    assert "no single Confluence page" in texts[-1]
    assert site.credentials == {BASIC if cloud else "Bearer secret"}


async def test_confluence_macros_keep_their_meaning(resolve, site):
    storage = (
        '<p>By <time datetime="2026-03-01" />, see <ac:link><ri:page ri:content-title="Tax" /></ac:link>.</p>'
        '<ac:structured-macro ac:name="code"><ac:parameter ac:name="language">py</ac:parameter>'
        "<ac:plain-text-body><![CDATA[if a<b and c>d:\n    x &= 1]]></ac:plain-text-body></ac:structured-macro>"
        "<ac:task-list><ac:task><ac:task-id>4</ac:task-id><ac:task-status>complete</ac:task-status>"
        "<ac:task-body>Agree it</ac:task-body></ac:task></ac:task-list>"
        "<table><tbody><tr><th>In</th><th>Out</th></tr><tr><td>0.5</td><td>1</td></tr></tbody></table>"
    )
    unrestricted(site, "")
    site.on(f"/rest/api/content/{PAGE}", page(storage))
    _, [text] = await resolve(f"{site.url}/x/_-8", confluence={"url": site.url})
    assert text.split("\n\n") == [
        "# Rounding rules",
        "By [2026-03-01], see [Tax].",
        "```\nif a<b and c>d:\n    x &= 1\n```",
        "- [complete] Agree it",
        "| In | Out |\n| --- | --- |\n| 0.5 | 1 |",
    ]
