"""The file of tokens, under many hands at once."""

import subprocess

import pytest
from click.testing import CliRunner

from collector.cli import main
from tests.server.helpers import Client, start


@pytest.fixture
def token(tmp_path):
    def run(*arguments, given=None):
        env = {"COLLECTOR_TOKENS": str(tmp_path / "tokens.json"), "COLLECTOR_TOKEN": given}
        return CliRunner().invoke(main, ["token", *arguments], env=env)

    return run


def test_changes_at_the_same_time_all_hold(empty, tmp_path):
    def accepted(secret):
        with Client(empty.url, secret) as device:
            return device.post("/api/scans", json={"scans": []}).is_success

    revoked = empty.secret("old")
    wishes = [("add", f"pi{number}") for number in range(12)]
    wishes.insert(6, ("revoke", "old"))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    runs = [start(tmp_path, "collector", "token", *wish, **pipes) for wish in wishes]
    secrets = [empty.secret(f"page{number}") for number in range(12)]
    secrets += filter(None, [run.communicate()[0].strip() for run in runs])
    assert len(secrets) == 24 and all(map(accepted, secrets))
    assert not accepted(revoked)


def test_a_file_that_was_left_open_to_everyone_is_made_private(token, tmp_path):
    (path := tmp_path / "tokens.json").touch()
    owners = token("show").stdout
    path.chmod(0o644)
    assert token("show").stdout == owners
    assert path.stat().st_mode & 0o077 == 0


def test_another_programs_file_is_left_alone(token, tmp_path):
    (path := tmp_path / "tokens.json").write_text(settings := '{"theme": "dark"}')
    path.chmod(0o644)
    assert "not a file of tokens" in token("add", "pi").stderr
    assert path.read_text() == settings and path.stat().st_mode & 0o777 == 0o644


def test_a_devices_secret_in_the_environment_never_becomes_the_owners(token, tmp_path):
    secret = token("add", "pi").stdout.strip()
    assert "secret of pi" in token("show", given=secret).stderr
    serve = ["serve", str(tmp_path / "survey.db"), "--tokens", str(tmp_path / "tokens.json")]
    assert "secret of pi" in CliRunner().invoke(main, serve, env={"COLLECTOR_TOKEN": secret}).stderr
