"""Generated requests against a real server: none is a 500, and every answer keeps to the server's own document."""

import os
import subprocess
import sys
from pathlib import Path

from tests.harness import Server

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


def test_schemathesis_finds_nothing(tmp_path):
    with Server(tmp_path / "store") as server:
        items = [
            {"item_id": n, "tags": ["a"], "attributes": {"0": n}, "publish_time": "2020-01-01T00:00:00Z"}
            for n in range(30)
        ]
        server.post("/v1/items", items=items)
        server.post("/v1/events", events=[{"user_id": n % 4, "item_id": n % 7, "rating": 4} for n in range(12)])
        command = [
            Path(sys.executable).with_name("schemathesis"),
            "run",
            f"{server.url}/openapi.json",
            "--checks",
            CHECKS,
        ]
        command += ["--seed", "1", "--phases", "fuzzing", "--max-examples", "12", "--generation-database", "none"]
        done = subprocess.run(
            command,
            cwd=tmp_path,
            env=os.environ | {"NO_PROXY": "127.0.0.1"},
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert done.returncode == 0, done.stdout[-6000:] + done.stderr
        operations = sum(map(len, server.get("/openapi.json")["paths"].values()))
        assert f"Tested: {operations}" in done.stdout
