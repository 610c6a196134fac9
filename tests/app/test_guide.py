"""Runs docs/guide.md: its commands in a shell, and its page in a browser."""

import json
import os
import re
import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import sync_playwright

from tests.dashboard.conftest import QUIET
from tests.harness import environment, ids
from tests.redis_servers import free_ports, wait_until

GUIDE = Path(__file__).parents[2] / "docs" / "guide.md"
CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
MARKUP = "<img src=x> Pegs"
PRODUCTS = f"""\
Handle,Title,Published,Variant SKU,Variant Inventory Tracker,Variant Inventory Qty,Variant Price
ridge-tent,Ridge Tent,true,T,shopify,5,90
steel-pegs,{MARKUP},true,P,shopify,9,5
mallet,Mallet,true,M,shopify,0,8
kettle,Kettle,true,K,shopify,2,30
"""
ORDERS = "Name,Email,Financial Status,Created at,Lineitem quantity,Lineitem name,Lineitem sku\n" + "".join(
    f"#{n},c{n}@example.com,paid,2024-01-1{n} 09:30:00 -0500,1,,{sku}\n"
    for n in range(8)
    for sku in ("TPM", "K")[n % 2]
)


@contextmanager
def site(folder):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def links_on(url):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(
            executable_path=CHROMIUM, args=[f"--disable-{name}" for name in QUIET]
        ).new_page()
        page.goto(url)
        page.wait_for_selector("#together a")
        return [(link.get_attribute("href"), link.text_content()) for link in page.query_selector_all("#together a")]


def answers(output):
    return [json.loads(text) for text in re.split(r"(?<=})(?={)", output[: output.rindex("}") + 1])]


@pytest.mark.skipif(not CHROMIUM, reason="the guide's page needs chromium on PATH")
def test_the_guide_leads_from_an_export_to_a_product_page(tmp_path):
    (tmp_path / "products.csv").write_text(PRODUCTS)
    (tmp_path / "orders.csv").write_text(ORDERS)
    (pages := tmp_path / "pages").mkdir()
    (port,) = free_ports(1)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    where = {"cwd": tmp_path, "env": environment(http_port=port, grpc_port=0) | {"PATH": path, "no_proxy": "localhost"}}

    def shell(*blocks):
        done = subprocess.run(["bash", "-ec", "".join(blocks)], capture_output=True, text=True, timeout=600, **where)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def is_ready():
        assert server.poll() is None
        try:
            return httpx.get(f"http://127.0.0.1:{port}/readyz", trust_env=False).is_success
        except httpx.TransportError:
            return False

    with site(pages) as origin:
        guide = GUIDE.read_text().replace(":8080", f":{port}").replace("https://shop.example", origin)
        blocks, (snippet,) = (re.findall(f"```{kind}\n(.*?)```", guide, re.DOTALL) for kind in ("sh", "html"))
        serve = next(place for place, block in enumerate(blocks) if "recascade serve" in block)
        assert "16 of 16 lines" in shell(*blocks[:serve])
        with subprocess.Popen(["bash", "-ec", blocks[serve].replace("recascade", "exec recascade")], **where) as server:
            try:
                wait_until(is_ready, "the server to be ready", seconds=300)
                key = re.search(r"PAGE_KEYS=(\w+)", (tmp_path / "keys.env").read_text())[1]
                (pages / "index.html").write_text(snippet.replace("PAGE_KEY", key))
                assert links_on(origin) == [("/products/steel-pegs", MARKUP), ("/products/kettle", "Kettle")]
                together, written, personal, patched = answers(shell(*blocks[serve + 1 :]))
            finally:
                server.kill()
    assert ids(together) == ["steel-pegs", "kettle"]
    assert written["accepted"] == patched["accepted"] == 1
    assert sorted(ids(personal)) == ["kettle", "mallet", "steel-pegs"]
