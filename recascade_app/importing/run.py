"""One import from start to end."""

import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from recascade.contracts.errors import InvalidArgument
from recascade.store.folder import disk_errors
from recascade_app.importing.columns import Columns, Kind
from recascade_app.importing.options import ImportOptions
from recascade_app.importing.plan import Plan
from recascade_app.importing.report import count
from recascade_app.importing.shelf import Shelf
from recascade_app.importing.spill import Spill
from recascade_app.importing.writing import write
from recascade_app.runtime.settings import Settings
from recascade_app.runtime.stores import may_exist, opened


def run_import(
    settings: Settings, files: Mapping[Kind, Sequence[Path]], flags: Sequence[str], options: ImportOptions
) -> None:
    if not any(files.values()):
        raise InvalidArgument("there is nothing to import; give files with --events, --items or --users")
    if options.sync and not files[Kind.ITEMS]:
        raise InvalidArgument("--sync needs the whole catalogue; give it with --items")
    columns = Columns(flags)
    with ExitStack() as stack:
        store = None
        if may_exist(settings.store):  # Opening a store creates it, which a dry run or a refused file must not do.
            store = stack.enter_context(opened(settings))
        with disk_errors(f"hold the events in {tempfile.gettempdir()} (TMPDIR names another folder)"):
            plan = Plan(Shelf(store), Spill(stack.enter_context(tempfile.TemporaryFile())))
            plan.read(files, columns, options, settings.events, settings.groups)
        print("\n".join(plan.lines()), flush=True)
        if options.dry_run:
            print("Dry run: nothing was stored.")
            return
        store = store or stack.enter_context(opened(settings))
        new = write(plan, store, settings)
    repeats = f"; {plan.spill.events - new:,} were there already" if new < plan.spill.events else ""
    print(f"Stored {count(new, 'new event')}{repeats}." if plan.spill.events else "Stored.", flush=True)
