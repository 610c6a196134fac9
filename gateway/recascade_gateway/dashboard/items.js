// How items and lists of them are shown.

import { html } from "./dom.js";
import { SOURCES } from "./glossary.js";
import { badge, notice, quiet, small } from "./widgets.js";

const PICTURE_NAME = /^(image|img|picture|photo|thumbnail|poster|cover)s?([_ -]?(url|src|link)s?)?$/i;

function pictureOf(item) {
  return Object.entries(item.attributes ?? {})
    .filter(([name]) => PICTURE_NAME.test(name))
    .flatMap(([, value]) => value)
    .find((value) => /^https?:\/\//i.test(value));
}

export const nameOf = (item) => item.title || item.item_id || "(forgotten item)";

/** Finds an id among an answer's items, with why it is `unlisted`. One that the catalogue lacks is shown by its id. */
export function finder({ items = [], unlisted = [] } = {}) {
  const byId = new Map(items.map((item) => [item.item_id, item]));
  const reasons = new Map(unlisted.map(({ item_id: id, reason }) => [id, reason]));
  return (id) => ({ item_id: id, ...byId.get(id), unlisted: reasons.get(id) });
}

/** The item's initial on a colour that its category picks, under its picture if that loads. */
function thumbnail(item) {
  const hue = [...(item.categories?.[0] ?? "")].reduce((sum, letter) => (sum * 31 + letter.codePointAt(0)) % 360, 220);
  const style = { backgroundColor: `hsl(${hue} 65% 55% / 0.22)` };
  const src = pictureOf(item);
  const onerror = ({ target }) => (target.hidden = true);
  const picture =
    src && html("img", { key: src, loading: "lazy", referrerpolicy: "no-referrer", alt: "", onerror, src });
  return html("span", { class: "thumb", "aria-hidden": "true", style }, [...nameOf(item)][0], picture);
}

/** A row of a list of items, which is a link with `href` and a button with `onclick`. `after` stands beside it. */
export function itemRow(item, details, { href, onclick, after } = {}) {
  const name = html("b", { title: nameOf(item) }, nameOf(item));
  const content = [
    thumbnail(item),
    html(
      "span",
      {},
      name,
      details.map((line) => line && small(line)),
    ),
  ];
  const [tag, attributes] = href ? ["a", { href }] : onclick ? ["button", { type: "button", onclick }] : ["div", {}];
  return html("li", { key: item.item_id }, html(tag, { class: "item", ...attributes }, content), after);
}

export const itemList = (rows, otherwise) => (rows.length ? html("ol", { class: "items" }, rows) : quiet(otherwise));

/** Its price and categories, which is what a merchandiser's rules are mostly about. */
export const summary = ({ categories = [], attributes = {} }) =>
  [attributes.price, categories.slice(0, 4).join(", ")].filter((part) => part || part === 0).join(" · ");

/** A warning if the item is kept off lists. Being a variant is no such thing, since its parent takes its place. */
export function stateOf({ hidden, attributes = {}, parent_id: parent, unlisted }) {
  const state = hidden ? "hidden" : attributes.in_stock === false ? "sold out" : !parent && unlisted && "not listed";
  return state && badge(state, "warn", unlisted);
}

/** The lines that say why a list holds an item. */
export function reasons({ sources, because_item_ids: ids }, itemOf) {
  return [
    ids.length > 0 && `Because of ${ids.map((id) => nameOf(itemOf(id))).join(" · ")}`,
    sources.map((source) => badge(source, "", SOURCES[source])),
  ];
}

/** What the sources in a list mean. */
export function sourcesKey({ items }) {
  const used = new Set(items.flatMap(({ explanation }) => explanation.sources));
  const known = Object.entries(SOURCES).filter(([source]) => used.has(source));
  return (
    known.length > 0 &&
    html(
      "p",
      { class: "legend quiet" },
      known.map(([source, meaning]) => small(badge(source), ` ${meaning}`)),
    )
  );
}

export const degraded = (list) =>
  list.degraded && notice("warn", "Degraded: a service or the store is out of reach, so a fallback made this list.");
