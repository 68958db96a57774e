import pytest

from rebut_repo.sandbox import Grants
from rebut_repo.sandbox.addresses import Address, scope_of
from rebut_repo.sandbox.hosts import HostRules, Traffic
from rebut_repo.sandbox.indexes import index_addresses, proxy_variables, upstream_proxy

SCOPES = {
    "local": "127.0.0.1 127.1 2130706433 0x7f.1 0177.0.0.1 0 127.0.0.1. [::1] [::] [::ffff:127.0.0.1] [::ffff:7f00:1]"
    " [::127.0.0.1] [64:ff9b::a9fe:1] [2002:7f00:1::] 169.254.0.1 [fe80::1] 224.0.0.1",
    "private": "10.0.0.1 172.16.0.1 192.168.0.1 100.64.0.1 [fd00::1] [fec0::1] [::ffff:10.0.0.1]"
    " [64:ff9b:1::1] 240.0.0.1",
    "public": "8.8.8.8 [2606:4700::1] [::ffff:8.8.8.8] [64:ff9b::808:808]",
}


@pytest.mark.parametrize(("scope", "hosts"), SCOPES.items(), ids=list(SCOPES))
def test_no_spelling_moves_an_address(scope, hosts):
    found = {host: scope_of(Address.parse(f"{host}:80").host) for host in hosts.split()}
    assert found == dict.fromkeys(hosts.split(), scope)


def test_a_name_has_one_spelling():
    assert Address.parse("https://me:pass@Index.Example./a?b") == ("index.example", 443)
    assert Address.parse("http://index.example@other.example") == ("other.example", 80)


@pytest.mark.parametrize(
    ("address", "scopes"),
    [
        ("index.example:443", "public private local"),
        ("index.example:22", ""),
        ("base.example:443", "public"),
        ("new.example:443", ""),
        ("named.example:22", "public private local"),
        ("localhost:3141", "public private local"),
        ("localhost:3142", ""),
        ("[fd00::1]:80", "public private local"),
        ("git.corp.example:443", "public private"),
        ("git.corp.example.other.example:443", ""),
    ],
)
def test_how_far_the_set_up_of_a_change_reaches(address, scopes):
    granted = Grants(hosts=["Named.Example", "localhost:3141", "*.corp.example", "[fd00::1]"]).hosts
    rules, address = HostRules({Address("index.example", 443)}, granted, {"base.example"}), Address.parse(address)
    assert [at for at in reversed(SCOPES) if rules.may_name(address) and rules.may_reach(address, at)] == scopes.split()


@pytest.mark.parametrize("rules", [HostRules(), HostRules(granted=["*"], of_base=set())])
def test_any_host_is_only_any_public_one(rules):
    address = Address("any.example", 443)
    assert rules.may_name(address)
    assert [scope for scope in SCOPES if rules.may_reach(address, scope)] == ["public"]


def test_a_kept_environment_is_used_only_where_its_set_up_would_have_been_told_the_same():
    of_a_base, held_back = Traffic(hosts={"a"}), Traffic(hosts={"a"}, refused={"b:443": "new"}, of_base={"a"})
    assert [of_a_base.holds_for(hosts) for hosts in (None, {"a", "b"}, {"b"})] == [True, True, False]
    assert [held_back.holds_for(hosts) for hosts in (None, {"a", "b"}, {"a"})] == [False, False, True]


def test_the_proxy_of_the_operator_is_replaced_and_is_no_index():
    settings = {"GOPROXY": "https://a.example|http://b.example:81,direct", "PIP_PROXY": "http://me:pass@proxy.example"}
    assert index_addresses(settings) == {("a.example", 443), ("b.example", 81)}
    replaced = settings | proxy_variables(settings | {"npm_config_noproxy": "a.example"})
    assert (replaced["GOPROXY"], replaced["PIP_PROXY"]) == (settings["GOPROXY"], replaced["https_proxy"])
    assert replaced["npm_config_noproxy"] == replaced["NO_PROXY"] == ""


def test_hosts_that_the_operator_exempts_take_no_upstream_proxy(monkeypatch):
    monkeypatch.setenv("https_proxy", "proxy.example:3128")
    monkeypatch.setenv("no_proxy", "*.corp.example, 10.0.0.0/8,b.example:8443")
    direct, proxied = ["a.corp.example:443", "10.1.1.1:443", "b.example:8443"], ["xcorp.example:443", "b.example:443"]
    found = [upstream_proxy("https", Address.parse(each)) for each in direct + proxied]
    assert found == [""] * 3 + ["http://proxy.example:3128"] * 2
