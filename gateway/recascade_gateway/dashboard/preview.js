// One list under a scenario as it is saved, beside the same list under its draft.

import { changed, go } from "./address.js";
import { load } from "./api.js";
import { itemName, itemPicker } from "./controls.js";
import { html } from "./dom.js";
import { degraded, finder, itemList, itemRow, summary } from "./items.js";
import { badge, card, form, loaded, quiet, select, small } from "./widgets.js";

const LISTS = {
  recommend: { text: "For you", route: "recommend" },
  alike: { text: "Alike", route: "similar", kind: "ALIKE" },
  together: { text: "Bought together", route: "similar", kind: "BOUGHT_TOGETHER" },
  trending: { text: "Trending", route: "trending" },
  history: { text: "Recently viewed", route: "history" },
};

const needsProduct = ({ filters = [], boosts = [], blocked_pairs: pairs = [] }) =>
  [...filters, ...boosts.map(({ filter }) => filter), ...pairs]
    .flatMap(Object.keys)
    .some((field) => field.includes("seed"));

const adjust = (fields) => go(changed(fields), { replace: true });

function movement(id, place, others) {
  const before = others.indexOf(id);
  if (before < 0) return badge("new", "good");
  return before !== place && badge(before > place ? `up ${before - place}` : `down ${place - before}`, "accent");
}

function column(title, answer, mark) {
  const draw = ({ list, ...named }) => {
    const itemOf = finder(named);
    const row = ({ item_id: id }, place) => itemRow(itemOf(id), [[mark(id, place), summary(itemOf(id))]]);
    return [degraded(list), itemList(list.items.map(row), "No item passes these rules.")];
  };
  return html("section", { key: title, "aria-label": title }, html("h3", {}, title), loaded(answer, draw));
}

const idsIn = (answer) => answer?.data?.list.items.map(({ item_id: id }) => id);

function columns(before, after) {
  const [were, are] = [before, after].map(idsIn);
  return html(
    "div",
    { class: "compared" },
    column("Before", before, (id) => are && !are.includes(id) && badge("goes", "bad")),
    column("After", after, (id, place) => were && movement(id, place, were)),
  );
}

/** The preview's `node`, its `seed` product, the ids `listed` under the draft, and `itemOf`, which finds an item. */
export function preview(query, saved, draft) {
  const usual = query.has("item") || needsProduct(draft) ? "alike" : "recommend";
  const name = Object.hasOwn(LISTS, query.get("list")) ? query.get("list") : usual;
  const { route, kind } = LISTS[name];
  const userId = query.get("user") ?? "";
  const bestseller = () =>
    load("v1/admin/preview", { list: { trending: { limit: 1 } } }, { method: "POST" }).data?.list.items[0]?.item_id;
  const seed = kind && (query.get("item") ?? bestseller());
  const list = { [route]: { user_id: userId, kind, item_ids: seed && [seed] } };
  const ask = (side, scenario) =>
    load("v1/admin/preview", { list, scenario }, { method: "POST", subject: [side, list] });
  const isReady = !kind || seed;
  const [before, after] = isReady ? [ask("before", saved), ask("after", draft)] : [];
  const itemOf = finder(after?.data ?? before?.data ?? {});

  const lists = Object.entries(LISTS).map(([value, { text }]) => [value, text]);
  const onchange = ({ target }) => adjust({ user: target.value.trim() || null });
  const controls = form(
    { class: "rule" },
    () => {},
    select({ "aria-label": "List to preview", onchange: ({ target }) => adjust({ list: target.value }) }, lists, name),
    "for",
    html("input", {
      value: userId,
      "aria-label": "User to preview",
      placeholder: "a new visitor, or a user's id",
      onchange,
    }),
  );
  const node = card(
    "Preview",
    controls,
    seed && html("div", { class: "rule" }, small("The product"), itemName(itemOf(seed)), small(summary(itemOf(seed)))),
    kind && itemPicker("Find a product to preview", (id) => adjust({ item: id })),
    isReady ? columns(before, after) : quiet("Choose a product to see its list."),
  );
  return { node, seed, itemOf, listed: idsIn(after) };
}
