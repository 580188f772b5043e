"""Schemathesis against a real server. EXAMPLES sets the requests for each route."""

import os
import subprocess

from tests.server.helpers import TOKEN, scans_at, serving, start, write_survey

EXAMPLES = int(os.environ.get("EXAMPLES", 3))
CHECKS = (
    "not_a_server_error,status_code_conformance,content_type_conformance,"
    "response_schema_conformance,unsupported_method"
)


def test_answers_fit_the_description(tmp_path):
    write_survey(tmp_path / "survey.db")
    with serving(tmp_path, mapped=True) as client:
        client.upload(scans_at())
        phases = "fuzzing" if EXAMPLES < 10 else "coverage,fuzzing"
        run = start(
            tmp_path,
            *("schemathesis.cli", "run", f"{client.url}/api/openapi.json", "--seed", 1),
            *("--header", f"Authorization: Bearer {TOKEN}", "--exclude-path", "/api/map/build"),
            *("--checks", CHECKS, "--phases", phases, "--max-examples", EXAMPLES),
            *("--suppress-health-check", "all", "--request-timeout", 120),
            stdout=subprocess.PIPE,
        )
        print(report := run.communicate()[0])
    assert run.returncode == 0 and "generated" in report
