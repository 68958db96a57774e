from tests.support.models import HttpError, ModelServer
from tests.support.tiny import script


def test_doctor_tries_each_model_and_says_how_to_mend_each_failure(rebut):
    rebut.config.write_text('modle = "openai:good"\n[run.budget]\ndolars = 5\n')
    with ModelServer(lambda asked: script(asked) if asked.model == "good" else HttpError(401)) as server:
        rebut.env |= server.env | {"REBUT_SANDBX": "none"}
        report = rebut.json("doctor", "--model", "openai:good", "--challenger-model", "openai:locked", exits=1)
    failed = {check["name"]: f"{check['detail']} {check['nextStep']}" for check in report["checks"] if not check["ok"]}
    assert set(failed) == {"settings", "model"}
    for words in ("Did you mean model?", "dolars", "Did you mean REBUT_SANDBOX?"):
        assert words in failed["settings"]
    assert "openai:locked refused the key" in failed["model"]
    assert "OPENAI_API_KEY" in failed["model"]
    passed = [check["name"] for check in report["checks"] if check["ok"]]
    assert passed == ["git", "bus", "sandbox", "model", "forges"]
