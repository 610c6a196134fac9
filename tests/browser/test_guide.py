"""Runs docs/guide.md: its commands in a shell, and its page in a browser."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import httpx
from playwright.sync_api import expect

from tests.browser.support import until
from tests.harness import environment
from tests.redis_servers import free_ports, wait_until

GUIDE = Path(__file__).parents[2] / "docs" / "guide.md"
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


def answers(output):
    return [json.loads(text) for text in re.split(r"(?<=})(?={)", output[: output.rindex("}") + 1])]


def test_the_first_credited_order_takes_under_twenty_lines():
    blocks = re.findall(r"```\w+\n(.*?)```", GUIDE.read_text().partition("## Keep it current")[0], re.DOTALL)
    assert 10 < len("".join(blocks).splitlines()) < 20


def test_the_guide_leads_from_an_export_to_a_credited_order(tmp_path, page, site):
    (tmp_path / "products.csv").write_text(PRODUCTS)
    (tmp_path / "orders.csv").write_text(ORDERS)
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

    guide = GUIDE.read_text().replace(":8080", f":{port}").replace("https://shop.example", site.origin)
    (train, serve, *back_end), (snippet,) = (
        re.findall(f"```{kind}\n(.*?)```", guide, re.DOTALL) for kind in ("sh", "html")
    )
    assert "16 of 16 lines" in shell(train)
    with subprocess.Popen(["bash", "-ec", serve.replace("recascade serve", "exec recascade serve")], **where) as server:
        try:
            wait_until(is_ready, "the server to be ready", seconds=300)
            key = re.search(r"PAGE_KEY=(\w+)", (tmp_path / "keys.env").read_text())[1]
            site.pages["/tent"] = site.pages["/products/steel-pegs"] = snippet.replace(
                '"PAGE_KEY"', f"{key} data-timeout=60000"
            )
            page.goto(f"{site.origin}/tent")
            expect(page.locator(".recascade-title").first).to_have_text(MARKUP)
            expect(page.get_by_text("Mallet")).to_have_count(0)
            page.get_by_role("link").first.click()
            page.wait_for_url("**/products/steel-pegs")
            until(page, lambda: not page.evaluate("sessionStorage.length"), "the click to be stored")
            where["env"]["SESSION"] = page.context.cookies()[0]["value"]
            merged, written, stats, patched = answers(shell(*back_end))
        finally:
            server.kill()
    assert merged["moved"] >= 2 and written["accepted"] == patched["accepted"] == 1
    assert (stats["credited_purchases"], stats["credited_revenue"]) == (1, 5)
