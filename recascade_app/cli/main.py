"""The `recascade` command. A command imports what is heavy when it runs, so that help and start-up stay quick."""

import multiprocessing
import signal
import sys
from typing import Annotated, NoReturn

import typer

from recascade.contracts.errors import RecascadeError
from recascade_app.cli import commands
from recascade_app.cli.serve import serve_command
from recascade_app.demo.command import demo_command
from recascade_app.exporting.command import export_command
from recascade_app.importing.command import FilesCommand, import_command
from recascade_app.loadtest.command import loadtest_command
from recascade_app.offline.evaluation.command import evaluate_command

app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)
app.command("demo")(demo_command)
app.command("import", cls=FilesCommand)(import_command)
app.command("train")(commands.train_command)
app.command("serve", cls=FilesCommand)(serve_command)
app.command("evaluate")(evaluate_command)
app.command("export")(export_command)
app.command("loadtest")(loadtest_command)
app.command("rollback")(commands.rollback_command)
app.command("config")(commands.config_command)
app.command("backup")(commands.backup_command)
app.command("restore")(commands.restore_command)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"recascade {version('recascade')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version and exit.")
    ] = False,
) -> None:
    """A real-time recommendation service that starts on a CSV file and grows to a cluster."""


def main() -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    signal.signal(signal.SIGTERM, _unwind)
    try:
        app(prog_name="recascade")
    except KeyboardInterrupt:
        sys.exit(130)
    except (RecascadeError, OSError) as error:
        _fail(str(error))
    except MemoryError:
        _fail("out of memory: use a larger machine or less data")
    except Exception as error:
        if sys.flags.dev_mode:
            raise
        _fail(f"a bug in Recascade ({type(error).__name__}: {error}); run with PYTHONDEVMODE=1 for the traceback")


def _unwind(number: int, _: object) -> NoReturn:
    """Like Ctrl-C, SIGTERM must leave no child, lease or temporary copy of the data. A server sets its own handler."""
    for child in multiprocessing.active_children():
        child.terminate()
    sys.exit(128 + number)


def _fail(message: str) -> NoReturn:
    sys.exit(f"Error: {message}")
