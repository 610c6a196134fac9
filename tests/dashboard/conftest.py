import shutil
import subprocess
import tempfile
from types import SimpleNamespace

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.harness import COMMAND, environment

KEY = "an-admin-key-for-the-tests"
QUIET = ("quic", "gpu", "background-networking", "component-update", "sync")


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not path:
        pytest.skip("the dashboard's tests need chromium on PATH")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=[f"--disable-{name}" for name in QUIET])
        yield browser
        browser.close()


@pytest.fixture
def page(browser):
    """Fails the test on an uncaught error or a breach of the content security policy. `page.asked` lists its URLs."""
    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        page, errors = context.new_page(), []
        page.asked = []
        page.on("request", lambda request: page.asked.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: "Content Security" in message.text and errors.append(message.text))
        yield page
        assert not errors


def printed(process, label):
    return next((line.split()[1] for line in process.stdout if line.split()[:1] == [label]), None)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """`recascade demo` with a key, and with the environment naming a store that it must leave alone."""
    home = tmp_path_factory.mktemp("demo")
    (scratch := home / "tmp").mkdir()
    quick = {"towers__epochs": 1, "training__most_questions": 300}
    variables = environment(store=home / "real", security__admin_keys=KEY, **quick) | {"TMPDIR": str(scratch)}
    command = [*COMMAND, "demo", "--http-port", "0", "--grpc-port", "0"]
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(command, env=variables, cwd=home, stdout=subprocess.PIPE, stderr=log, text=True) as process,
    ):
        try:
            address, url = (printed(process, label) for label in ("gRPC", "Dashboard:"))
            assert url, (log.seek(0), log.read())
            with httpx.Client(base_url=url, headers={"authorization": f"Bearer {KEY}"}, trust_env=False) as http:
                yield SimpleNamespace(url=url, grpc=address, key=KEY, http=http, process=process, home=home)
        finally:
            process.terminate()
