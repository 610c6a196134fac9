"""docker-compose.yml without a container engine: Compose validates it, and its commands run as local processes."""

import os
import re
import secrets
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest
import yaml

from recascade_app.demo.shop import generate_shop
from tests.harness import COMMAND, ids
from tests.redis_servers import free_ports, wait_until

ROOT = Path(__file__).parents[2]
SECRETS = ("REDIS_PASSWORD", "RECASCADE_SECURITY__INTERNAL_KEY", "RECASCADE_SECURITY__ADMIN_KEYS")
OUTSIDE = {name: value for name, value in os.environ.items() if not name.startswith(("RECASCADE_", "REDIS"))}


def compose_config(variables):
    if shutil.which("docker-compose"):
        command = ["docker-compose"]
    elif (
        shutil.which("docker") and not subprocess.run(["docker", "compose", "version"], capture_output=True).returncode
    ):
        command = ["docker", "compose"]
    else:
        pytest.skip("Compose is not installed: `apt install docker-compose` or `brew install docker-compose`")
    command += ["-f", ROOT / "docker-compose.yml", "config"]
    return subprocess.run(command, env=OUTSIDE | variables, capture_output=True, text=True)


@pytest.fixture(scope="module")
def keys():
    return {name: secrets.token_hex(24) for name in SECRETS}


@pytest.fixture(scope="module")
def services(keys):
    done = compose_config(keys)
    assert done.returncode == 0, done.stderr
    return yaml.safe_load(done.stdout)["services"]


@pytest.mark.parametrize("missing", SECRETS)
def test_no_secret_has_a_default(keys, missing):
    done = compose_config(keys | {missing: ""})
    assert done.returncode and "openssl rand" in done.stderr


def test_the_services_are_confined(services):
    assert set(services) == {"redis", "candidates", "ranking", "gateway", "training"}
    assert [name for name, service in services.items() if service.get("ports")] == ["gateway"]
    assert all(service["healthcheck"]["test"] and service["user"] not in ("0", "root") for service in services.values())
    assert "--appendonly yes --appendfsync always" in " ".join(services["redis"]["command"])
    dockerfile = (ROOT / "Dockerfile").read_text()
    assert f"\nUSER {services['gateway']['user']}\n" in dockerfile and '\nENTRYPOINT ["recascade"]\n' in dockerfile


@pytest.mark.parametrize(("variables", "address"), [({}, "127.0.0.1"), ({"PUBLISH_ON": "192.0.2.1"}, "192.0.2.1")])
def test_the_gateway_is_published_on_loopback_unless_asked(keys, variables, address):
    ports = yaml.safe_load(compose_config(keys | variables).stdout)["services"]["gateway"]["ports"]
    assert [port.split(":")[0] if isinstance(port, str) else port["host_ip"] for port in ports] == [address] * 2


class Container:
    """A service's own command and environment. Only addresses and paths change: all listen on loopback."""

    def __init__(self, name, services, ports, folder):
        self._name, self._service, self._ports, self.log = name, services[name], ports, folder / f"{name}.log"
        variables = {key: self._local(value) for key, value in self._service["environment"].items() if value}
        self._environment, self._folder = OUTSIDE | variables, folder

    def _local(self, text):
        for (name, port), local in self._ports.items():
            text = text.replace(f"{name}:{port}", f"127.0.0.1:{local}")
            if name == self._name:
                text = re.sub(rf"\b{port}\b", str(local), text)
        return {"0.0.0.0": "127.0.0.1", "/data": ".", "python": sys.executable}.get(text, text)

    def start(self, stack):
        command = [*(COMMAND if "build" in self._service else ()), *map(self._local, self._service["command"])]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(command, env=self._environment, cwd=self._folder, stdout=log, stderr=log)
        stack.callback(self.process.wait)
        stack.callback(self.process.kill)

    def run(self, *command):
        return subprocess.run(command, env=self._environment, capture_output=True, text=True)

    def is_healthy(self):
        assert self.process.poll() is None, self.log.read_text()
        form, *check = map(self._local, self._service["healthcheck"]["test"])
        return self.run(*(["sh", "-c"] if form == "CMD-SHELL" else []), *check).returncode == 0


def test_the_files_commands_serve_and_train(services, keys, tmp_path):
    listeners = [
        ("redis", 6379),
        *((name, port) for name in ("candidates", "ranking", "gateway") for port in (8080, 50051)),
    ]
    ports = dict(zip(listeners, free_ports(len(listeners)), strict=True))
    containers = {name: Container(name, services, ports, tmp_path) for name in services}
    redis, ours = containers["redis"], [container for name, container in containers.items() if name != "redis"]
    with ExitStack() as stack:
        redis.start(stack)
        wait_until(redis.is_healthy, "Redis")
        for container in ours:
            container.start(stack)
        files = generate_shop(users=100, items=60, events=1000).write(tmp_path)
        imported = containers["training"].run(*COMMAND, "import", "--events", files.events, "--items", files.items)
        assert imported.returncode == 0, imported.stderr
        for container in ours:
            wait_until(container.is_healthy, container.log.stem, seconds=300)

        http = stack.enter_context(httpx.Client(base_url=f"http://127.0.0.1:{ports['gateway', 8080]}", trust_env=False))
        assert http.get("/v1/recommend").status_code == 401
        http.headers["Authorization"] = f"Bearer {keys['RECASCADE_SECURITY__ADMIN_KEYS']}"

        def recommend():
            return http.get("/v1/recommend", params={"user_id": "user-1"}).json()

        wait_until(lambda: (answer := recommend())["model_version"] and not answer["degraded"], "a model", seconds=600)
        first = ids(recommend())[0]
        assert http.post("/v1/events", json={"events": [{"user_id": "user-1", "item_id": first}]}).status_code == 200
        assert len(after := ids(recommend())) == 10 and first not in after

        for container in ours:
            container.process.terminate()
        assert [container.process.wait(60) for container in ours] == [0] * 4
        assert not any(key in container.log.read_text() for key in keys.values() for container in ours)
