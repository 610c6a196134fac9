"""From a list request and its scenario to the pipeline's options."""

import time
from collections.abc import Container, Mapping
from copy import copy
from operator import itemgetter

import numpy as np

from recascade.catalogue.filters import ANY_STOCK, published_within
from recascade.catalogue.mirror import Catalogue
from recascade.contracts import limits
from recascade.contracts.cascade import Task
from recascade.contracts.errors import InvalidArgument, PermissionDenied
from recascade.interactions.rules import Rules
from recascade.serving import caller
from recascade.v1 import recommender_pb2 as pb
from recascade_gateway.hydration.visitor import NEVER
from recascade_gateway.routes.conditions import Seed
from recascade_gateway.routes.config import ListsConfig
from recascade_gateway.routes.option_fields import Fields, checked_keys, conditions_in, fields_of, overlaid
from recascade_gateway.routes.options import Options
from recascade_gateway.rules.book import RuleBook
from recascade_gateway.selection.kernels import among, listed_keys

ListRequest = pb.RecommendRequest | pb.SimilarRequest | pb.TrendingRequest | pb.RankRequest | pb.HistoryRequest

_TASKS = {
    pb.SimilarRequest.KIND_UNSPECIFIED: Task.ALIKE,
    pb.SimilarRequest.ALIKE: Task.ALIKE,
    pb.SimilarRequest.BOUGHT_TOGETHER: Task.TOGETHER,
}
_PLAIN = frozenset(("limit", "diversity", "scenario", "explain", "include_items"))
"""Fields that are options as they stand, and that anybody may set."""
_RULES = frozenset(("filters", "boosts", "pins", "max_per", "max_age_hours"))
_EXCLUSIONS = ("exclude_item_ids", "page_token")
_IMPLIED_ATTRIBUTES = {"max_age_hours": "publish_time", "include_out_of_stock": "in_stock"}


def _route_of(request: ListRequest) -> Fields:
    """What follows from the route: its task, its items and its own defaults."""
    match request:
        case pb.RecommendRequest():
            return {}
        case pb.SimilarRequest():
            seeds = checked_keys(request.item_ids, limits.LIST_LENGTH, "item_ids")
            if not len(seeds):
                raise InvalidArgument("item_ids is empty; give at least one item to start from")
            if (task := _TASKS.get(request.kind)) is None:
                raise InvalidArgument("kind must be ALIKE or BOUGHT_TOGETHER")
            if request.min_support > 0 and task != Task.TOGETHER:
                raise InvalidArgument("min_support needs the kind BOUGHT_TOGETHER")
            return {"route": "similar", "task": task, "seeds": seeds}
        case pb.TrendingRequest():
            return {"route": "trending", "task": Task.TRENDING}
        case pb.HistoryRequest():
            return {"route": "history", "include_seen": True}
    keys = checked_keys(request.item_ids, limits.LIST_LENGTH, "item_ids")
    given = dict(zip(request.item_ids, keys.tolist(), strict=True))
    return {"route": "rank", "given": given, "limit": limits.LIST_LENGTH, "include_seen": True}


class OptionReader:
    def __init__(
        self, catalogue: Catalogue, book: RuleBook, config: ListsConfig, rules: Rules, public: Container[str] = ()
    ) -> None:
        """`public` are the attributes that a page may use. Raises `InvalidArgument` for a bad config."""
        self._catalogue, self._book, self._diversity, self._rules = catalogue, book, config.diversity, rules
        self.public = public
        self._presets: Mapping[str, pb.Scenario] = {}
        self._read_presets: dict[str, Fields] = {}
        for name in book.config_scenarios:
            try:
                self.check(book.current.presets[name])
            except InvalidArgument as error:
                raise InvalidArgument(f"scenarios.{name}.{error}") from None

    def check(self, message: pb.Scenario | pb.ListsRequest) -> Fields:
        """The fields that a scenario or a page gives its lists. Raises `InvalidArgument` if none could use them."""
        return fields_of(message, self._rules)

    def preset(self, name: str) -> Fields:
        """The fields of the scenario with this name, which are read once for each version of the rules."""
        if (presets := self._book.current.presets) is not self._presets:
            self._presets, self._read_presets = presets, {}
        if name not in self._read_presets:
            if name not in presets:
                known = "" if caller.from_page.get() else f"; the server has {', '.join(presets) or 'none'}"
                raise InvalidArgument(f"scenario {name[:64]!r} is neither stored nor in the config{known}")
            scenario = copy(presets[name])
            # The config may have lost an action since the scenario was stored, which must not fail its lists.
            for actions in (scenario.seen_actions, scenario.actions):
                actions[:] = [action for action in actions if self._rules.events.code_of(action)]
            self._read_presets[name] = self.check(scenario)
        return self._read_presets[name]

    def read(self, request: ListRequest, preset: Fields | None = None, shared: Fields | None = None) -> Options:
        """`preset` are its scenario's fields, and `shared` those that a page gives all its lists."""
        values, fields = _route_of(request), fields_of(request, self._rules)
        if not (plain := _PLAIN.issuperset(fields)):
            self._check_attributes(fields, "seeds" in values)
            values["has_own_rules"] = not _RULES.isdisjoint(fields)
            values["skipped"] = sum(len(fields.get(name, ())) for name in _EXCLUSIONS)
        if preset or shared:
            fields = overlaid(preset or {}, shared | fields if shared else fields)
            plain = _PLAIN.issuperset(fields)
        options = Options(**{"diversity": self._diversity, **values, **fields})
        if not plain or options.include_seen:
            self._settle_history(options, fields)
            self._settle_rules(options, fields)
        return options

    def _check_attributes(self, own: Fields, has_seed: bool) -> None:
        """Only a request's own are checked. A scenario may use any, whatever the catalogue holds."""
        conditions, from_page = conditions_in(own), caller.from_page.get()
        named = {path: condition.fixed.attribute for path, condition in conditions.items()}
        named |= {f"max_per[{index}]": attribute for index, (attribute, _) in enumerate(own.get("max_per", ()))}
        implied = {name: attribute for name, attribute in _IMPLIED_ATTRIBUTES.items() if own.get(name)}
        for path, attribute in (named | implied).items() if from_page else ():
            if attribute != "item_id" and attribute not in self.public:
                raise PermissionDenied(
                    f"{path} uses {attribute!r}, and a page key may use only the attributes in "
                    "security.public_attributes; add it there, or put the rule in a scenario"
                )
        for path, attribute in named.items():
            if not from_page:
                self._catalogue.check_attribute(attribute)
            elif not self._catalogue.knows(attribute):
                # The usual hint would name attributes that are not public.
                raise InvalidArgument(f"no item has the attribute {attribute!r}")
            if path in conditions and conditions[path].relation and not has_seed:
                raise InvalidArgument(f"{path} is relative to a seed, which only `similar` has")

    def _settle_history(self, options: Options, fields: Fields) -> None:
        """Work out what the visitor has seen and what the list must leave out."""
        options.recent = fields.get("recent_item_ids", options.recent)
        options.shown = fields.get("page_token", options.shown)
        options.groups = fields.get("context", ())
        excluded = [fields.get("exclude_item_ids", options.excluded)]
        # An exclusion covers a variant's whole family, whose other members `rank` has yet to show.
        if options.route != "rank":
            excluded.append(options.shown)
        if options.include_seen:
            options.seen_since = NEVER
        else:
            excluded.append(options.recent)
            if days := fields.get("seen_within_days"):
                options.seen_since = int((time.time() - min(days, 1e6) * 86_400) * 1000)
        if (pairs := fields.get("blocked_pairs")) is not None and len(options.seeds):
            variants = self._catalogue.variants
            beside = among(listed_keys(variants, pairs[:, 0].copy()), listed_keys(variants, options.seeds))
            excluded.append(pairs[beside, 1])
        options.excluded = np.concatenate(excluded)

    def _settle_rules(self, options: Options, fields: Fields) -> None:
        """Turn conditions into plain filters. Those of a scenario that need a seed are dropped where there is none."""
        seed = Seed(self._catalogue, options.seeds[0]) if len(options.seeds) else None
        filters = [plain for each in fields.get("filters", ()) if (plain := each.beside(seed))]
        if hours := fields.get("max_age_hours"):
            filters.append(published_within(hours))
        if fields.get("include_out_of_stock"):
            filters.append(ANY_STOCK)
        options.filters = tuple(filters)
        if options.boosts:
            boosts = [(plain, factor) for each, factor in fields["boosts"] if (plain := each.beside(seed))]
            options.boosts = tuple(sorted(boosts, key=itemgetter(1), reverse=True))
        if options.pins:
            first: dict[int, int] = {}
            for key, position in options.pins:
                first.setdefault(key, position)
            options.pins = tuple(sorted(first.items(), key=itemgetter(1)))
        if options.task != Task.TOGETHER:
            options.min_support = 0
