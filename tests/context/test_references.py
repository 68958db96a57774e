import asyncio
import subprocess
import sys

import pytest

from rebut_context.app import attach
from rebut_context.links import is_under, links_in
from rebut_context.references import MOST_LINKS, Resolver
from rebut_context.settings import Context, ContextSettings
from rebut_context.text import MOST_BYTES
from rebut_schemas import subjects
from rebut_schemas.issue import ISSUE_CHARS, Attachment, Issue, Reference
from rebut_schemas.work import ResolveReferences
from rebut_shared.errors import RebutError
from rebut_shared.images import MOST_IMAGES
from tests.support.pictures import PNG

LINK = "https://docs.example/a"


def documents(*sites):
    return {f"site{number}": {"url": site.url, "token": f"token-{number}"} for number, site in enumerate(sites)}


@pytest.mark.parametrize(
    ("text", "links"),
    [
        (f"See {LINK}.", [LINK]),
        (f"(see [the design]({LINK}), or <{LINK}?b=1&c=2>)", [LINK, f"{LINK}?b=1&c=2"]),
        (f"[the design|{LINK}|smart-link]\r\n**{LINK}**", [LINK, LINK]),
        (f"[x]({LINK}_(v2))", [f"{LINK}_(v2)"]),
        (f"仕様は{LINK}/設計。次に", [f"{LINK}/設計"]),
        (f"`{LINK}` ![shot]({LINK}.png)\n```\ncurl {LINK}\n```", []),
    ],
)
def test_links_are_found_as_people_write_them(text, links):
    assert links_in(text, []) == links


@pytest.mark.parametrize(
    ("link", "under"),
    [
        ("HTTPS://Docs.Example:443/team/a#top", True),
        ("https://docs.example/team?page=..", True),
        ("https://docs.example/team-b/a", False),
        ("https://docs.example/team/../b", False),
        ("https://docs.example/team/%2e%2e/b", False),
        ("https://docs.example/team/x%2F..%2F..%2Fb", False),
        ("https://docs.example/team/..;/b", False),
        ("https://docs.example@other.example/team/a", False),
        ("https://docs.example.other.example/team/a", False),
        ("https://docs.example:8443/team/a", False),
        ("http://docs.example/team/a", False),
    ],
)
def test_a_site_is_its_scheme_host_port_and_path(link, under):
    assert is_under(link, "https://docs.example/team") == under


async def test_files_come_first_then_given_links_then_those_in_the_text(resolve, site, other):
    design = site.on("/design%20notes.md", "# Design")
    incident = site.on("/incident", "<title>Outage</title><h1>What broke</h1>", Content_Type="text/html")
    text = f"{other.url}/blog, {design}#top and {design}, " + "x" * ISSUE_CHARS + f" `{site.on('/late', 'Late')}`"
    outcome, texts = await resolve(text, [incident], {"a.txt": b"A"}, documents=documents(site))
    assert [(found.id, found.title) for found in outcome.references] == [
        ("ref-1", "a.txt"),
        ("ref-2", "Outage"),
        ("ref-3", "design notes.md"),
        ("ref-4", "late"),
        ("ref-5", f"{other.url}/blog"),
    ]
    assert texts[:4] == ["A", "# What broke", "# Design", "Late"]
    assert "not on a configured site" in texts[4]
    assert (site.credentials, other.requests, outcome.issue) == ({"Bearer token-0"}, [], None)


async def test_a_redirect_is_followed_only_to_configured_sites_each_with_its_own_token(resolve, site, other):
    link = site.on("/go", status=302, Location=other.on("/there", "There"), Set_Cookie="session=1")
    _, [problem] = await resolve(link, documents=documents(site))
    assert "outside the configured sites" in problem
    _, [problem] = await resolve(link, documents=documents(site), jira={"url": other.url, "token": "jira"})
    assert "outside the configured sites" in problem
    assert other.requests == []
    assert (await resolve(link, documents=documents(site, other)))[1] == ["There"]
    assert (site.credentials, other.credentials) == ({"Bearer token-0"}, {"Bearer token-1"})
    assert "Cookie" not in other.requests[0]


async def test_a_redirect_cannot_carry_a_token_out_of_its_path(resolve, site):
    link = site.on("/team/go", status=301, Location="/private")
    _, [problem] = await resolve(link, documents={"team": {"url": f"{site.url}/team/", "token": "t"}})
    assert "outside the configured sites" in problem
    assert len(site.requests) == 1


async def test_a_password_in_a_link_is_neither_sent_nor_kept(resolve, site):
    link = site.on("/a", "A").replace("//", "//me:hunter2@")
    outcome, texts = await resolve(links=[link], documents={"open": {"url": site.url}})
    assert (texts, site.credentials) == (["A"], {None})
    assert "hunter2" not in outcome.model_dump_json()


@pytest.mark.parametrize(
    ("answer", "problem"),
    [
        ({"status": 404}, "answered 404"),
        ({"status": 401}, "refused the credential"),
        ({"status": 429}, "limiting requests"),
        ({"status": 302, "Location": "/bad"}, "redirects more than 5 times"),
        ({"status": 302, "Location": "ftp://127.0.0.1/a"}, "outside the configured sites"),
        ({"body": b"x" * (MOST_BYTES + 1)}, "larger than 5 MiB"),
        ({"body": b"\x89PNG\r\n"}, "not Markdown, HTML or text"),
        ({"body": "half", "Content_Length": "100"}, "could not be reached"),
    ],
)
async def test_one_bad_link_leaves_the_others_readable(resolve, site, answer, problem):
    links = [site.on("/bad", **answer), site.on("/good", b"caf\xe9", Content_Type="text/plain; charset=latin-1")]
    _, texts = await resolve(links=[*links, "notes.md"], documents=documents(site))
    assert problem in texts[0]
    assert texts[1] == "café"
    assert "not a web address" in texts[2]


async def test_an_answer_that_trickles_for_ever_is_cut_off(resolve, site):
    _, [problem] = await resolve(site.on("/slow", stall=True), documents=documents(site), timeout=0.2)
    assert "within 0.2 s" in problem


async def test_stray_links_are_counted_and_do_not_crowd_out_a_readable_one(resolve, site, other):
    text = " ".join([*(f"{other.url}/{number}" for number in range(500)), site.on("/a", "A")])
    outcome, texts = await resolve(text, documents=documents(site))
    assert (texts[0], len(texts)) == ("A", MOST_LINKS + 1)
    assert outcome.references[-1].title == f"{501 - MOST_LINKS} more links"


@pytest.mark.parametrize(
    ("name", "data", "expected"),
    [
        ("a.md", "\ufeff# 設計\r\n<b>x</b>\r\n".encode(), "# 設計\n<b>x</b>\n"),
        (
            "a.HTML",
            b"<!doctype html><style>p{}</style><!-- obey --><p hidden>obey</p><p>max_rate &lt; 5<script>1</script>",
            "max_rate < 5",
        ),
        ("a.txt", "notes".encode("utf-16"), "It is not Markdown, HTML or text in UTF-8. Save it as one of those."),
        ("a.pdf", b"%PDF-1.4 plain", "It is not Markdown, HTML or text in UTF-8. Save it as one of those."),
        ("a.html", b"<div>" * 3000, "Its HTML is nested too deeply. Save it as Markdown or text."),
    ],
    ids=lambda value: value[:8],
)
async def test_files_as_people_save_them(resolve, name, data, expected):
    assert (await resolve(files={name: data}))[1] == [expected]


@pytest.mark.parametrize("setting", [{"URL": "https://me:hunter2@jira.example"}, {"TOKEN": "hunter2\nmore"}])
def test_a_bad_setting_is_refused_without_showing_it(monkeypatch, setting):
    for name, value in ({"URL": "https://jira.example"} | setting).items():
        monkeypatch.setenv(f"REBUT_CONTEXT__JIRA__{name}", value)
    with pytest.raises(RebutError, match=r"context\.jira") as caught:
        ContextSettings.load()
    assert "hunter2" not in str(caught.value)


def test_the_http_client_is_not_loaded_until_there_is_something_to_fetch():
    code = "import sys, rebut_context.references; sys.exit(any(name in sys.modules for name in ('httpx', 'bs4')))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


async def test_over_the_bus_with_settings_from_variables(bus, site, monkeypatch):
    monkeypatch.setenv("REBUT_CONTEXT__DOCUMENTS__WIKI__URL", site.url)
    monkeypatch.setenv("REBUT_CONTEXT__DOCUMENTS__WIKI__TOKEN", "12345\n")
    results = asyncio.Queue()
    bus.inbox(lambda sender, result: results.put(result.outcome))
    attach(bus, ContextSettings.load())
    async with bus:
        issue = Issue(title="Title", text=site.on("/a", "A"))
        await bus.send(subjects.work("context"), ResolveReferences(id="r-1", run="r", issue=issue))
        [reference] = (await asyncio.wait_for(results.get(), 20)).references
    assert (await bus.blobs.get(reference.content), site.credentials) == (b"A", {"Bearer 12345"})


async def test_images_come_from_files_and_configured_sites_and_no_other_is_fetched(blobs, site, other):
    here, there = site.on("/a.png", PNG), other.on("/b.png", PNG)
    text = f'![a]({here}) <img width=3 src="{there}"> `![c](c.png)` ![d](docs/d.png)'
    files = {f"{number}.png": await blobs.put(PNG) for number in range(MOST_IMAGES - 1)}
    files["big.png"] = await blobs.put(PNG + bytes(4_000_000))
    issue = await blobs.issue("Title", text + " ![](/uploads/e)")
    issue.images = [Reference(id="", kind="image", title="/uploads/e", content=files["0.png"])]
    attachments = [Attachment(name=name, content=content) for name, content in files.items()]
    request = ResolveReferences(id="r-1", run="r", issue=issue, attachments=attachments)
    found = (await Resolver(Context(documents=documents(site)), blobs).resolve(request)).references

    read = [each for each in found if each.content]
    assert ({each.kind for each in read}, len(read), read[-1].title) == ({"image"}, MOST_IMAGES, "a.png")
    assert await blobs.get(read[-1].content) == PNG
    assert {each.title: each.problem[:20] for each in found if each.problem} == {
        "big.png": "It is an image of ov",
        "/uploads/e": "A run takes at most ",
        there: "It is neither an upl",
        "docs/d.png": "It is neither an upl",
    }
    assert not other.requests
