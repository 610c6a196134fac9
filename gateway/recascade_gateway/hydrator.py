"""Starts a list: from its options and the visitor's activity to an empty slate with its query."""

from recascade.catalogue.mirror import Catalogue
from recascade.interactions.rules import Rules
from recascade_gateway.hydration.profiles import Activity
from recascade_gateway.hydration.queries import query_for
from recascade_gateway.routes.config import StagingConfig
from recascade_gateway.routes.options import Options
from recascade_gateway.selection.exploration import Explorer
from recascade_gateway.selection.factors import widened
from recascade_gateway.selection.given import GivenSlate
from recascade_gateway.selection.slate import Slate

_EXPLORED = ("recommend", "trending")


class Hydrator:
    def __init__(self, catalogue: Catalogue, rules: Rules, staging: StagingConfig, explorer: Explorer | None) -> None:
        self._catalogue, self._rules, self._staging, self._explorer = catalogue, rules, staging, explorer
        self._event_weights, self._facts = rules.event_weights(catalogue), catalogue.facts

    def hydrate(self, options: Options, activity: Activity, taken: set[int] | None = None) -> Slate:
        """The lists of one page share `taken`, the keys that any of them holds."""
        catalogue, route = self._catalogue, options.route
        if options.choice and options.choice.external:
            return Slate(catalogue, options)
        if catalogue.variants is not self._event_weights.variants or catalogue.facts is not self._facts:
            self._event_weights, self._facts = self._rules.event_weights(catalogue), catalogue.facts
        if options.from_page:
            activity = activity.restricted_to_page(options, len(catalogue.allowed().rows))
        query = query_for(activity, options, self._event_weights, self._staging, catalogue.version)
        if options.boosts or activity.impressions.size:
            query = widened(query, activity.impressions)
        if route == "history":
            slate = Slate(catalogue, options, query, taken, activity.history(options, catalogue.variants))
        else:
            slate = (GivenSlate if route == "rank" else Slate)(catalogue, options, query, taken)
            slate.impressions = activity.impressions
        slate.degraded = activity.degraded
        if self._explorer and route in _EXPLORED:
            slate.explored_places, slate.new_items = self._explorer.pool(slate.query, options.limit)
        return slate
