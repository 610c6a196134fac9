"""A whole load test: chooses the server and the users, and makes one run or a search."""

import json
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from recascade.client.connection import Connection
from recascade.contracts.errors import FailedPrecondition, InvalidArgument
from recascade.store import Store, open_store
from recascade_app.cli.progress import step
from recascade_app.loadtest.load import Load
from recascade_app.loadtest.local_server import local_server
from recascade_app.loadtest.measurements import Measurement
from recascade_app.loadtest.population import SYNTHETIC, generated_users, served_items, stored_users
from recascade_app.loadtest.report import LoadReport
from recascade_app.loadtest.run import encode, run_load, search
from recascade_app.loadtest.workload import Workload
from recascade_app.maintenance.backup import backup, restore
from recascade_app.runtime.settings import Settings
from recascade_app.runtime.settings_sources import leaves, variable
from recascade_app.runtime.stores import may_exist, opened, readable

NOT_FOR_SCRATCH = {"store", "host", "http_port", "grpc_port", "security", "services", "sources"}
"""Settings that would tie a scratch server to the real deployment."""


@dataclass(frozen=True)
class LoadTest:
    settings: Settings
    load: Load
    workload: Workload
    users: int | None = None
    """How many to generate; None draws them from the store."""
    p99_ms: float | None = None
    """Makes it a search."""

    def __post_init__(self) -> None:
        if self.p99_ms is not None and self.load.rate is not None:
            raise InvalidArgument("--p99-ms searches for a rate, so it takes no --rate")

    def on_running_server(self, allow_writes: bool) -> LoadReport:
        if self.workload.writes and not allow_writes:
            raise FailedPrecondition(
                "this mix writes synthetic events, which would stay in the server's store and bend its lists: "
                "use --scratch to test a temporary copy, or --allow-writes if that store is disposable"
            )
        prefix = "" if self.users else SYNTHETIC
        return self._run(self.load, replace(self.workload, writer_prefix=prefix), self._user_ids())

    def on_scratch_copy(self) -> LoadReport:
        users, key = self._user_ids(), secrets.token_hex(24)
        # The copy holds real people's data, so other accounts on this machine must not be able to read it.
        variables = self._changed_settings() | {variable(("security", "admin_keys")): key}
        with tempfile.TemporaryDirectory(prefix="recascade-loadtest-") as folder:
            file, location = Path(folder, "backup"), str(Path(folder, "store"))
            with self._store() as real:
                backup(real, file)
            with closing(open_store(location, self.settings.storage)) as copy:
                restore(copy, file)
            file.unlink()
            with local_server(location, variables=variables) as server:
                address = server.http if self.load.protocol == "http" else server.grpc
                return self._run(replace(self.load, server=Connection(address, key)), self.workload, users)

    def _changed_settings(self) -> dict[str, str]:
        """The settings that differ from the defaults, as variables."""
        changed, variables = self.settings.model_dump(mode="json", exclude_defaults=True), {}
        for (*sections, name), _ in leaves(Settings):
            table = changed
            for section in sections:
                table = table.get(section, {})
            if (value := table.get(name)) is not None and (*sections, name)[0] not in NOT_FOR_SCRATCH:
                variables[variable((*sections, name))] = value if isinstance(value, str) else json.dumps(value)
        return variables

    @contextmanager
    def _store(self) -> Iterator[Store]:
        location = self.settings.store
        if not may_exist(location):
            raise FailedPrecondition(
                f"there is no store at {location}: give --store, or load a running server with generated --users N"
            )
        with readable(self.settings) as settings, opened(settings) as store:
            yield store

    def _user_ids(self) -> list[str]:
        if self.users:
            return generated_users(self.users)
        with self._store() as store:
            return stored_users(store)

    def _run(self, load: Load, workload: Workload, users: list[str]) -> LoadReport:
        with step("Preparing requests"):
            requests = encode(load, workload.draw(users, served_items(load)))

        def run(rate: float | None) -> Measurement:
            with step("Closed loop" if rate is None else f"{rate:,.0f} requests a second"):
                return run_load(replace(load, rate=rate), requests)

        runs = [run(load.rate)] if self.p99_ms is None else list(search(run, self.p99_ms))
        return LoadReport(load, runs, self.p99_ms)
