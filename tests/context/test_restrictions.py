"""What only some may see on Jira or Confluence reaches no prompt, on Cloud and on Data Center alike."""

import pytest

from rebut_context.links import site_of
from rebut_context.settings import Context
from rebut_shared.errors import Outage, RebutError
from tests.support.forges.atlassian import FakeAtlassian

on_data_center = pytest.mark.parametrize("atlassian", ["data center"], indirect=True)


@pytest.fixture(params=["cloud", "data center"])
def atlassian(request):
    with FakeAtlassian(cloud=request.param == "cloud") as atlassian:
        yield atlassian


@pytest.fixture
def read_issue(resolve, atlassian):
    async def read(**settings):
        outcome, _ = await resolve(url=f"{atlassian.url}/browse/SHOP-12", jira=atlassian.settings | settings)
        return outcome.issue.text

    return read


@pytest.mark.parametrize("before", [0, 3])
@pytest.mark.parametrize(
    "audience",
    [
        {"properties": {"sd.public.comment": {"internal": True}}},
        {"properties": {"sd.public.comment": {"internal": "true"}}},
        {"properties": {"sd.public.comment": "unreadable"}},
        {"properties": {"sd.allow.public.comment": {"allow": False}}},
        {"properties": {"sd.public.comment": {"internal": False}}, "visibility": {"type": "role", "value": "Staff"}},
    ],
    ids=str,
)
async def test_a_comment_for_some_is_left_out_on_any_page(atlassian, read_issue, audience, before):
    atlassian.fields["project"] = {"projectTypeKey": "service_desk"}
    for _ in range(before + 1):
        atlassian.comment("In euros too.", {"sd.public.comment": {"internal": False}})
    atlassian.comment("Salaries", **audience)
    assert await read_issue() == "Round half up" + "\n\nComment by Reporter:\nIn euros too." * (before + 1)


@on_data_center
async def test_an_unmarked_comment_is_read_only_outside_a_service_desk(atlassian, read_issue):
    atlassian.comment("By mail")
    assert (await read_issue()).endswith("By mail")
    atlassian.fields["project"] = {"projectTypeKey": "service_desk"}
    assert await read_issue() == "Round half up\n\n(Left out, since Jira does not say who may see them: 1 comment.)"


@on_data_center
async def test_comments_whose_properties_are_withheld_are_not_taken_for_public(atlassian, read_issue):
    atlassian.comment("Salaries", {"sd.public.comment": {"internal": True}})
    atlassian.withheld = "/comment"
    with pytest.raises(RebutError, match="answered 403"):
        await read_issue()


async def test_an_issue_with_a_security_level_is_neither_input_nor_reference(atlassian, read_issue, resolve):
    atlassian.fields["security"] = {"id": "10000", "name": "Embargoed"}
    with pytest.raises(RebutError, match="has a security level"):
        await read_issue()
    outcome, [problem] = await resolve(f"{atlassian.url}/browse/SHOP-12", jira=atlassian.settings)
    assert "has a security level" in problem
    assert "Round half up" not in outcome.model_dump_json()
    assert await read_issue(read_restricted=True) == "Round half up"


async def test_a_page_that_is_restricted_or_lies_below_one_is_not_read(atlassian, resolve):
    links = [
        atlassian.add_page(1),
        atlassian.add_page(2, parent=1),
        atlassian.add_page(3, parent=1, user=[{"displayName": "Owner"}]),
        atlassian.add_page(4, parent=1, group=[{"name": "board"}]),
        atlassian.add_page(5, parent=4),
        atlassian.add_page(6, parent=5),
    ]
    outcome, texts = await resolve(links=links, confluence=atlassian.settings)
    assert texts[:2] == ["# Page 1\n\nText 1", "# Page 2\n\nText 2"]
    assert all(text.startswith("Only some may see it") for text in texts[2:])
    assert "Page 3" not in outcome.model_dump_json()

    atlassian.withheld = "/restriction/byOperation/read"
    _, [problem] = await resolve(links=links[:1], confluence=atlassian.settings)
    assert problem.startswith("Cannot tell who may see it")
    _, [text] = await resolve(links=links[-1:], confluence=atlassian.settings | {"read_restricted": True})
    assert text.endswith("Text 6")


async def test_an_expired_token_is_named_though_the_site_answers_as_to_a_stranger(atlassian, read_issue):
    atlassian.expired = True
    with pytest.raises(Outage, match="refused the credential"):
        await read_issue()


@pytest.mark.parametrize("atlassian", ["cloud"], indirect=True)
async def test_what_a_stranger_sees_of_an_issue_does_not_pass_for_all_of_it(atlassian, read_issue):
    atlassian.expired = atlassian.is_public = True
    with pytest.raises(Outage, match="refused the credential"):
        await read_issue()


@on_data_center
@pytest.mark.parametrize("user", ["bot", "bot@example.com"])
async def test_confluence_data_center_takes_a_user_and_password(atlassian, resolve, user):
    _, [text] = await resolve(atlassian.add_page(1), confluence=atlassian.settings | {"email": user})
    assert text.endswith("Text 1")


@pytest.mark.parametrize(
    ("settings", "cloud"),
    [
        ({"url": "https://acme.atlassian.net"}, True),
        ({"url": "https://docs.example", "api_url": "https://api.atlassian.com/ex/confluence/1"}, True),
        ({"url": "https://docs.example/wiki", "email": "bot@example.com"}, True),
        ({"url": "https://docs.example/wiki", "email": "bot@example.com", "cloud": False}, False),
        ({"url": "https://docs.example/wiki", "email": "bot"}, False),
    ],
)
def test_which_edition_serves_a_link_under_wiki(settings, cloud):
    link = f"{settings['url'].removesuffix('/wiki')}/wiki/x/AQ"
    assert site_of(link, Context(confluence=settings).sites).cloud is cloud
