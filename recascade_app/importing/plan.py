"""Reading and checking every file. Nothing here writes to the store."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from recascade.catalogue.item import Attributes, ItemPatch, Standing
from recascade.contracts.errors import InvalidArgument
from recascade.interactions.actions import infer_scale
from recascade.store import is_directory
from recascade_app.cli.progress import step
from recascade_app.importing.catalogue_plan import CataloguePlan
from recascade_app.importing.events import EventReader
from recascade_app.importing.items import read_items
from recascade_app.importing.layouts import FileKind
from recascade_app.importing.options import ImportOptions
from recascade_app.importing.report import ImportReport, count, quoted, typed
from recascade_app.importing.source import SourceFile
from recascade_app.importing.users import read_users
from recascade_app.runtime.settings import Settings


@dataclass
class ImportPlan:
    options: ImportOptions
    catalogue: CataloguePlan
    events: EventReader
    reports: list[ImportReport] = field(default_factory=list)
    users: dict[str, Attributes] = field(default_factory=dict)
    descriptions: list[ItemPatch] = field(default_factory=list)
    """Changes that put no item in the catalogue: titles and SKUs from order lines, and --hide."""
    rating_scale: tuple[float, float] | None = None
    """Set if these files' ratings give the store its scale."""

    def read(self, sources: Sequence[SourceFile]) -> None:
        """Stock is given to known products, and order lines are matched to them, so those come after the items."""
        catalogue, events = self.catalogue, self.events
        self.reports = [source.report for source in sources]
        stock = [source for source in sources if source.layout.rows_are == "stock"]
        items = [source for source in sources if source.layout.kind is FileKind.ITEMS and source not in stock]
        if self.options.sync and stock and not items:
            raise InvalidArgument("an inventory export is not the whole catalogue; leave out --sync")
        with step("Reading items and users"):
            for source in (*items, *stock):
                read_items(source, catalogue, events.now)
            for source in (source for source in sources if source.layout.kind is FileKind.USERS):
                read_users(source, self.users)
        catalogue.check()
        catalogue.settle_hiding(sync=self.options.sync and bool(items))
        with step("Reading events"):
            for source in (source for source in sources if source.layout.kind is FileKind.EVENTS):
                events.read(source)
        for report in self.reports:
            if report.unreadable and not report.taken:
                raise InvalidArgument("\n".join(["Nothing was stored: a file has no good row.", *report.lines()]))
        events.find_refunded()
        titles = {item_id: title for item_id, title in events.titles.items() if not catalogue.after(item_id).title}
        self.descriptions = [ItemPatch(item_id, title) for item_id, title in titles.items()]
        self.descriptions += [ItemPatch(item_id, attributes={"sku": sku}) for item_id, sku in events.skus.items()]
        if self.descriptions:  # A line that keeps its earlier match makes up no item.
            named = set(events.spill.item_ids)
            self.descriptions = [patch for patch in self.descriptions if patch.item_id in named]
        self._hide()
        if events.ratings and not events.config.rating_scale:
            ends = (*events.ratings, *(catalogue.facts.rating_scale or ()))
            self.rating_scale = infer_scale(min(ends), max(ends))

    def _hide(self) -> None:
        for item_id in self.options.hide:
            stored = self.catalogue.stored.get(item_id)
            named = item_id in self.catalogue.patches or item_id in self.events.spill.item_ids
            if not named and (stored is None or stored.standing == Standing.DELETED):
                raise InvalidArgument(f"--hide {quoted(item_id)}: there is no such item. Nothing was stored.")
            self.descriptions.append(ItemPatch(item_id, hidden=True))

    def lines(self, settings: Settings) -> list[str]:
        """What was understood, file by file and then in all."""
        spill, lines = self.events.spill, [line for report in self.reports for line in report.lines()]
        lines += self._item_lines()
        if self.users:
            lines.append(f"Users with attributes: {len(self.users):,}")
            if spill.events and self.users.keys().isdisjoint(spill.users):
                lines.append("None of them is in these events: check that user_id is the same kind of id in each file")
        if spill.events:
            who = f"{len(spill.users):,} users and sessions"
            lines.append(f"Events: {spill.events:,}, by {who}, on {count(len(spill.item_ids), 'item')}")
        if spill.is_sorted:
            lines.append("The rows are sorted by item, so each user's rows that share a time are shuffled")
        if self.rating_scale:
            lines.append("Rating scale: {:g} to {:g} (events.rating_scale sets another)".format(*self.rating_scale))
        if fees := self.catalogue.fees(self.events.bought, self.events.titles):
            # A URL may hold a password.
            store = ["--store", settings.store] if is_directory(settings.store) else []
            lines.append(f"These look like fees, not products: {', '.join(map(quoted, dict.fromkeys(fees.values())))}")
            lead = (
                "To keep them out of lists" if store else "With your --store or --config, this keeps them out of lists"
            )
            lines.append(f"  {lead}: {typed('recascade', 'import', *store, '--hide', *fees)}")
        return lines

    def _item_lines(self) -> list[str]:
        catalogue, patches, lines = self.catalogue, self.catalogue.patches, []
        if patches:
            parts = {
                "new": len(patches.keys() - catalogue.stored.keys()),
                "variants": sum(bool(patch.parent_id) for patch in patches.values()),
                "out of stock": sum(patch.attributes.get("in_stock") is False for patch in patches.values()),
                "unpublished and so hidden": sum(not published for published in catalogue.published.values()),
                "shown again": catalogue.shown,
            }
            details = "".join(f", {number:,} {what}" for what, number in parts.items() if number)
            lines.append(f"Items: {len(patches):,} in all{details}")
        for new, old in catalogue.respelt().items():
            lines.append(f"The attribute {quoted(new)} does not update the stored {quoted(old)}: names keep their case")
        with_catalogue = patches or catalogue.facts.catalogue_imported
        counts = {
            "Hidden by --sync" if self.options.sync else "Hidden as variants that are gone": len(catalogue.hidings),
            "Hidden by --hide": len(self.options.hide),
            "Earlier order lines now matched to the catalogue": len(catalogue.late_matches),
            "Known only from events, so learned from but not listed": (
                catalogue.events_only(self.events.spill.item_ids) if with_catalogue else 0
            ),
        }
        return lines + [f"{what}: {count(number, 'item')}" for what, number in counts.items() if number]
