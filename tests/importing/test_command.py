import re
import shlex
import subprocess
import sys
from contextlib import closing

import pytest

from recascade.contracts.errors import InvalidArgument
from recascade.store import open_store
from recascade_app.importing.command import import_files, spread_files
from recascade_app.runtime.settings import Settings

HEADER = "user_id,item_id,timestamp\n"


def recascade(folder, *words):
    command = [sys.executable, "-m", "recascade_app", "import", *words, "--store", "store"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)


def test_a_flag_takes_every_file_up_to_the_next_flag():
    words = "gateway --events a b --sync --items=c d --store e --events f"
    assert " ".join(spread_files(words.split())) == (
        "gateway --events a --events b --sync --items=c --items d --store e --events f"
    )


def test_many_files_are_imported_and_counted(tmp_path):
    for day in "123":
        (tmp_path / f"{day}.csv").write_text(f"{HEADER}{day},a,170000000{day}\n{day},b,170000000{day}\n")
    (tmp_path / "items.csv").write_text("code,title\na,Hat\nb,Cap\n")
    words = "--events 1.csv 2.csv --items items.csv --events 3.csv --column item_id=code"
    done = recascade(tmp_path, *words.split())
    assert done.returncode == 0, done.stderr
    assert "Stored 6 new events." in done.stdout
    with closing(open_store(str(tmp_path / "store"))) as store:
        assert store.totals() == (3, 0, 6)
        assert store.list_files(), "the rebuild publishes a checkpoint"


def test_a_bad_row_gives_one_message_and_no_store(tmp_path):
    (tmp_path / "events.csv").write_text(f"{HEADER}1,a,soon\n")
    done = recascade(tmp_path, "--events", "events.csv")
    assert done.returncode == 1
    assert "events.csv, line 2, column 'timestamp': 'soon'" in done.stderr
    assert len(done.stderr.splitlines()) == 1
    assert not (tmp_path / "store").exists()


def test_serve_leads_to_the_import_command_for_a_flag_that_it_lacks(tmp_path):
    (path := tmp_path / "my events.csv").write_text("who,item_id,timestamp\n1,a,01/02/2024\n")
    with pytest.raises(InvalidArgument, match="Only `import` takes --date-order") as caught:
        import_files(Settings(store=str(tmp_path / "store")), [path], columns=["user_id=who"])
    words = shlex.split(re.search("`recascade import (.*?)`", str(caught.value))[1])
    done = recascade(tmp_path, *words, "--date-order", "dmy", "--dry-run")
    assert done.returncode == 0, done.stderr
