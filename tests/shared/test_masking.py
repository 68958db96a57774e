import pytest
import structlog

from rebut_repo.sandbox import Execution, Grants, SandboxSettings
from rebut_schemas.evidence import Declarations, Validation
from rebut_schemas.objection import CommandProof, Objection
from rebut_shared.errors import RebutError
from rebut_shared.masking import MASK, Masker, executed_texts, mask, mask_record
from rebut_shared.telemetry.logs import configure_logging

TOKEN = "ghp_" + "Dummy1" * 6
LINE = "MIIEowIBAAKCAQEA0Dummy+Dummy/Dummy1Dummy2Dummy3Dummy4Dummy5Dummy"
BEGIN, END = (f"-----{word} RSA PRIVATE KEY-----" for word in ("BEGIN", "END"))


@pytest.mark.parametrize(
    ("form", "secret"),
    [
        *((form, TOKEN) for form in ["§", "KEY=§\n", r"'a\n§\n'", "\x1b[1;31m§\x1b[0m", "?a%3D§", "https://§@h/r"]),
        ("https://x-access-token:§@github.com/a/b", TOKEN),
        *(("postgres://app:§@db/prod", each) for each in ["hunter2", "p@ss:word", "a/b#c?d", "pa$$w%40rd", "12345678"]),
        ("redis://:§@127.0.0.1:6379/0", "hunter2"),
        ("smtp://me@example.com:§@[::1]:25", "hunter2"),
        ("postgres://app:§@/prod?host=/run", "hunter2"),
        ("nats://a:§@one,nats://b:§@two", "hunter2"),
        ("https://me:§@registry.test/@scope/name", "hunter2"),
        ("jdbc:postgresql://db/prod?user=app&password=§&ssl=true", "hunter2"),
        ("jdbc:sqlserver://db;user=app;Password=§;", "hunter2"),
        ("https://§@sentry.test/1", "0123456789abcdef" * 2),
    ],
)
def test_a_secret_goes_and_all_around_it_stays(form, secret):
    masked = mask(form.replace("§", secret))
    assert masked == mask(masked) == form.replace("§", MASK)


@pytest.mark.parametrize("between", ["\n", "\r\n", r"\n", "\n+", "\nE       ", '\\n"\n    "'])
def test_a_private_key_is_masked_line_by_line(between):
    assert mask(between.join([BEGIN, LINE, LINE, "Ab1c==", END])) == between.join([BEGIN, MASK, MASK, MASK, END])


def test_a_private_key_is_masked_without_its_end():
    assert LINE not in mask(f"{BEGIN}\n{LINE}\n{'and so on. ' * 2000}")


@pytest.mark.parametrize(
    "text",
    [
        *(
            f"postgres://postgres:{each}@db"
            for each in ["postgres", "password", "${PW}", "$DB_PW", "{pw}", "%s", "****"]
        ),
        "http://localhost:3000/@scope/name http://h:80?to=me@example.com file://C:/node/@types",
        "git+ssh://git@github.com:acme/shop.git@v1 docker://alpine:3.20@sha256:abc",
        "tests/test_laughs_when_it_is_given_a_very_long_name_for_a_test.py",
        f"if line == '{BEGIN}':\n    return readPrivateKeyFromTheLines(lines)\nFOOTER = '{END}'",
    ],
)
def test_honest_text_stays(text):
    assert mask(text) == text


def test_a_granted_variable_is_masked_if_its_name_tells_of_a_secret(monkeypatch):
    monkeypatch.setattr(Masker, "granted", set())
    given = {
        "DB_PASS": "hunter2x",
        "SHOP_KEY": "a-long-word-without-digits",
        "PGPASSWORD": "postgres",
        "TZ": "Etc/GMT+10",
    }
    for name, value in given.items():
        monkeypatch.setenv(name, value)
    SandboxSettings(grants=Grants(variables=list(given))).make_sandbox()
    assert mask(" ".join(given.values())) == f"{MASK} {MASK} postgres Etc/GMT+10"


def test_output_is_masked_before_it_is_cut_and_keeps_its_other_bytes():
    done = Execution(1, b"\xff " + TOKEN.encode(), False, 1)
    assert (done.output, done.tail(16)) == (b"\xff " + MASK.encode(), MASK)


def test_a_record_is_masked_but_for_what_the_verifier_executes():
    proof = CommandProof(command=f"./check {TOKEN}", exit_code=0)
    said = Objection(claim=f"{TOKEN} or (secret 2 removed)", clause="R1", severity="major", target="code", proof=proof)
    masked = mask_record(said)
    assert (masked.claim, masked.proof) == (f"{MASK} or {MASK}", proof)


def test_probes_and_benchmarks_stay_as_they_are_to_be_run():
    command = f"./check {TOKEN}"
    timed, named = (Validation(criterion="D1", kind=kind, target=command) for kind in ("benchmark", "test"))
    masked = mask_record(Declarations(faster=command, probes=[command], validations=[timed, named]))
    assert (masked.faster, masked.probes, masked.validations[0]) == (command, [command], timed)
    assert masked.validations[1].target == f"./check {MASK}"
    assert [text for text in executed_texts(masked) if text] == [command] * 3


@pytest.mark.parametrize("json", [False, True])
def test_errors_and_logs_are_masked(capsys, json):
    assert str(RebutError("Cannot reach amqp://app:hunter2@mq.")) == f"Cannot reach amqp://app:{MASK}@mq."
    configure_logging(json)
    structlog.get_logger().error("it failed", exc_info=ValueError(TOKEN))
    assert f"ValueError: {MASK}" in capsys.readouterr().err
