"""What was typed at the terminal, and not taken, is kept in a file."""

import tempfile

import pytest

from rebut_cli.client.base import Client
from rebut_cli.terminal import follow, questions
from rebut_cli.terminal.spec_file import read_spec
from rebut_schemas.commands import AnswerRun, ApproveRun
from rebut_shared.errors import RebutError
from tests.gateway.records import record


@pytest.fixture
def kept(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))

    def take():
        [file] = tmp_path.glob("rebut-unsent-*")
        assert str(file) in capsys.readouterr().err
        words = file.read_text(encoding="utf-8")
        file.unlink()
        return words

    return take


async def test_a_refused_answer_or_edit(kept):
    run = record()

    class Ended(Client):
        async def get(self, name):
            return run

    with pytest.raises(RebutError, match="too late"):
        await follow.steer(run, AnswerRun(run=run.run, text="Größe\n合計", to=1), Ended(), typed=True)
    assert kept() == "Größe\n合計"
    with pytest.raises(RebutError, match="not waiting"):
        await follow.steer(run, ApproveRun(run=run.run, spec=run.spec, revision=1), Ended(), typed=True)
    assert read_spec(kept()) == (run.spec, 1)


def test_an_edit_that_was_given_up(kept, monkeypatch):
    monkeypatch.setenv("VISUAL", "sed -i s/^approach:/aproach:/")
    monkeypatch.setattr("builtins.input", lambda _: "")
    assert questions.edit(record().spec, 1) is None
    assert "aproach:" in kept()
