"""The OpenAPI document of a real server, in the hands of a fuzzer and of a client generator."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.harness import Server

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
TOOLS = os.pathsep.join((f"{sys.prefix}/bin", f"{sys.prefix}/node_modules/.bin", os.environ["PATH"]))


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("openapi") / "store") as server:
        yield server


def run(folder, *command):
    variables = os.environ | {"NO_PROXY": "127.0.0.1", "PATH": TOOLS, "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1"}
    done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr
    return done.stdout


@pytest.mark.skipif(
    not all(shutil.which(tool, path=TOOLS) for tool in ("curl", "java", "node", "tsc")),
    reason="it needs curl, Java, Node and tsc; `make test` installs tsc",
)
def test_a_generated_typescript_client_compiles_and_works(server, tmp_path):
    for name in ("generate.sh", "main.ts"):
        shutil.copy(Path(__file__).parents[2] / "examples/typescript" / name, tmp_path)
    run(tmp_path, "sh", "generate.sh", server.url)
    assert run(tmp_path, "node", "built/main.js", server.url) == "Camping stove: 35\nSTOVE\nNOT_FOUND\n"


def test_no_generated_request_is_a_500_and_every_answer_keeps_to_the_document(server, tmp_path):
    items = [
        {"item_id": n, "tags": ["a"], "attributes": {"0": n}, "publish_time": "2020-01-01T00:00:00Z"} for n in range(30)
    ]
    server.post("/v1/items", items=items)
    server.post("/v1/events", events=[{"user_id": n % 4, "item_id": n % 7, "rating": 4} for n in range(12)])
    options = ["--seed", "1", "--phases", "fuzzing", "--max-examples", "12", "--generation-database", "none"]
    output = run(tmp_path, "schemathesis", "run", f"{server.url}/openapi.json", "--checks", CHECKS, *options)
    assert f"Tested: {sum(map(len, server.get('/openapi.json')['paths'].values()))}" in output
