import signal
import subprocess
import sys

from recascade.store.folder import written_whole
from recascade.store.protocol import FORMAT
from recascade_app.maintenance.backup_format import write_frames

KILLED_AT_THE_FIRST_READ = """
import pathlib, signal, sys
from recascade.store.folder import written_whole
from recascade.store.protocol import FORMAT
from recascade_app.maintenance.backup_format import write_frames

with written_whole(pathlib.Path(sys.argv[1])) as file:
    write_frames(file, map(signal.raise_signal, [signal.SIGKILL]), FORMAT)
"""


def test_the_next_backup_clears_one_that_was_killed_before_its_first_frame(tmp_path):
    path = tmp_path / "shop.backup"
    killed = subprocess.run([sys.executable, "-c", KILLED_AT_THE_FIRST_READ, path], check=False)
    assert killed.returncode == -signal.SIGKILL
    assert [left.suffix for left in tmp_path.iterdir()] == [".part"]

    with written_whole(path) as file:
        write_frames(file, [], FORMAT)
    assert list(tmp_path.iterdir()) == [path]
