"""Reading and checking every file. Nothing here writes to the store."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from recascade.catalogue.item import ItemPatch, now_ms
from recascade.contracts.errors import InvalidArgument
from recascade.interactions.actions import EventsConfig, infer_scale
from recascade.interactions.groups import GroupsConfig
from recascade_app.cli.progress import step
from recascade_app.importing.attributes import Changes
from recascade_app.importing.columns import Columns, Kind
from recascade_app.importing.events import EventReader
from recascade_app.importing.items import read_items
from recascade_app.importing.options import ImportOptions
from recascade_app.importing.report import ImportReport, count, quoted
from recascade_app.importing.shelf import Shelf
from recascade_app.importing.source import Source
from recascade_app.importing.spill import Spill
from recascade_app.importing.users import read_users


@dataclass
class Plan:
    shelf: Shelf
    spill: Spill
    now: int = field(default_factory=now_ms)
    accounts: list[ImportReport] = field(default_factory=list)
    users: dict[str, Changes] = field(default_factory=dict)
    descriptions: list[ItemPatch] = field(default_factory=list)
    """From order lines: titles for the items that have none, and the SKUs of lines that matched no product."""
    rating_scale: tuple[float, float] | None = None
    """Set if these files' ratings give the store its scale."""

    def read(
        self,
        files: Mapping[Kind, Sequence[Path]],
        columns: Columns,
        options: ImportOptions,
        config: EventsConfig,
        groups: GroupsConfig,
    ) -> None:
        # Every header is checked before any long read. Order lines are matched to items, so events come last.
        sources = {kind: [Source(path, kind, columns, options) for path in files[kind]] for kind in Kind}
        columns.check_used()
        self.accounts = [source.account for kind in (Kind.ITEMS, Kind.USERS, Kind.EVENTS) for source in sources[kind]]
        with step("Reading items and users"):
            for source in sources[Kind.ITEMS]:
                read_items(source, self.shelf.listing, self.shelf.by_sku)
            for source in sources[Kind.USERS]:
                read_users(source, self.users)
        self.shelf.check()
        self.shelf.settle_hiding(sync=options.sync, force=options.force)

        reader = EventReader(self.spill, config, groups, lambda: self.shelf.matcher, self.now)
        with step("Reading events"):
            for source in sources[Kind.EVENTS]:
                reader.read(source)
        for account in self.accounts:
            if account.malformed and not account.taken:
                raise InvalidArgument("\n".join(["Nothing was stored: a file has no good row.", *account.lines()]))
        titles = {item_id: title for item_id, title in reader.titles.items() if not self.shelf.after(item_id).title}
        self.descriptions = [ItemPatch(item_id, title) for item_id, title in titles.items()]
        self.descriptions += [ItemPatch(item_id, attributes={"sku": sku}) for item_id, sku in reader.skus.items()]
        if reader.ratings and not config.rating_scale:
            ends = (*reader.ratings, *(self.shelf.facts.rating_scale or ()))
            self.rating_scale = infer_scale(min(ends), max(ends))

    def lines(self) -> list[str]:
        """What was understood, file by file and then in all."""
        shelf, spill, patches = self.shelf, self.spill, self.shelf.listing.patches
        lines = [line for account in self.accounts for line in account.lines()]
        if patches or shelf.absent:
            parts = {
                "new": len(patches.keys() - shelf.stored.keys()),
                "variants": sum(bool(patch.parent_id) for patch in patches.values()),
                "unpublished and so hidden": sum(not published for published in shelf.listing.published.values()),
                "shown again": shelf.shown,
            }
            details = "".join(f", {number:,} {what}" for what, number in parts.items() if number)
            lines.append(f"Items: {len(patches):,} in all{details}")
        for new, old in shelf.respelt().items():
            lines.append(f"The attribute {quoted(new)} does not update the stored {quoted(old)}: names keep their case")
        if absent := len(shelf.absent):
            lines.append(f"Hidden by --sync: {count(absent, 'item')}")
        if late := len(shelf.late_matches):
            lines.append(f"Earlier order lines now matched to the catalogue: those of {count(late, 'item')}")
        if self.users:
            lines.append(f"Users with attributes: {len(self.users):,}")
            if spill.events and self.users.keys().isdisjoint(spill.users):
                lines.append("None of them is in these events: check that user_id is the same kind of id in each file")
        if spill.events:
            who = f"{len(spill.users):,} users and sessions"
            lines.append(f"Events: {spill.events:,}, by {who}, on {count(len(spill.item_ids), 'item')}")
        if self.rating_scale:
            lines.append("Rating scale: {:g} to {:g} (events.rating_scale sets another)".format(*self.rating_scale))
        if (patches or shelf.facts.catalogue_imported) and (unlisted := shelf.events_only(spill.item_ids)):
            lines.append(f"Known only from events, so learned from but not listed: {count(unlisted, 'item')}")
        return lines
