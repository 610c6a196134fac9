// How an item is shown.

import { html } from "./dom.js";

const PICTURE_NAME = /^(image|img|picture|photo|thumbnail|poster|cover)s?([_ -]?(url|src|link)s?)?$/i;

function pictureOf(item) {
  return Object.entries(item.attributes ?? {})
    .filter(([name]) => PICTURE_NAME.test(name))
    .flatMap(([, value]) => value)
    .find((value) => /^https?:\/\//i.test(value));
}

export const nameOf = (item) => item.title || item.item_id || "(forgotten item)";

/** Finds an id among a response's items. One that the catalogue lacks is shown by its id. */
export function finder(items) {
  const byId = new Map(items.map((item) => [item.item_id, item]));
  return (id) => byId.get(id) ?? { item_id: id };
}

/** The item's picture, or else its initial on a colour that its category picks. */
export function thumbnail(item) {
  const hue = [...(item.categories?.[0] ?? "")].reduce((sum, letter) => (sum * 31 + letter.codePointAt(0)) % 360, 220);
  const style = { backgroundColor: `hsl(${hue} 65% 55% / 0.22)` };
  const initial = html("span", { class: "thumb", "aria-hidden": "true", style }, [...nameOf(item)][0]);
  const src = pictureOf(item);
  if (!src) return initial;
  const error = ({ target }) => target.replaceWith(initial);
  return html("img", { class: "thumb", loading: "lazy", referrerpolicy: "no-referrer", alt: "", error, src });
}

/** A row of a list of items. With `click`, the row is a button; `after` stands beside it. */
export function itemRow(item, details, click, after) {
  const lines = details.map((line) => line && html("small", {}, line));
  const content = [thumbnail(item), html("span", {}, html("b", {}, nameOf(item)), lines)];
  return html("li", {}, html(click ? "button" : "div", { class: "item", click }, content), after);
}
