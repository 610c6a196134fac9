"""The manual's Python, run against a real server."""

import re
from pathlib import Path

from recascade.client import Client
from recascade_app.loadtest.local_server import local_server

MANUAL = Path(__file__).parents[2] / "docs" / "clients.md"


def test_the_manuals_examples_run(tmp_path, capsys):
    first, *rest = re.findall(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    with local_server(str(tmp_path / "store")) as server, Client(server.grpc) as client:
        exec(first.replace("127.0.0.1:50051", server.grpc), {})
        exec("".join(rest), {"client": client})
        assert [event.item_id for event in client.get_user("ada").events] == ["stove", "tent"]
    assert capsys.readouterr().out == "['stove']\n['Camping tent']\n"
