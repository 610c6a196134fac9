// The pieces that pages are made of.

import { html } from "./dom.js";
import { sentence } from "./format.js";

export const heading = (title, ...tools) => html("div", { class: "heading" }, html("h1", {}, title), tools);
export const card = (title, ...children) =>
  html("section", { class: "card", key: title, "aria-label": title }, html("h2", {}, title), children);
export const row = (...children) => html("div", { class: "row" }, children);
export const chips = (...children) => html("div", { class: "chips" }, children);
export const quiet = (...children) => html("p", { class: "quiet" }, children);
export const small = (...children) => html("small", {}, children);
export const strong = (text) => html("strong", {}, text);
export const code = (text) => html("code", {}, text);
export const badge = (text, tone = "", title = null) => html("span", { class: `badge ${tone}`, title }, text);
export const notice = (tone, ...children) => html("p", { class: `notice ${tone}` }, children);
export const button = (label, onclick, attributes = {}) =>
  html("button", { type: "button", onclick, ...attributes }, label);

/** A form that calls `submitted` with its fields by name, and itself. */
export function form(attributes, submitted, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    submitted(Object.fromEntries(new FormData(event.target)), event.target);
  };
  return html("form", { ...attributes, onsubmit }, children);
}

/** Each of `choices` is [value, text]. */
export function select(attributes, choices, chosen) {
  return html(
    "select",
    attributes,
    choices.map(([value, text]) => html("option", { key: value, value, selected: value === chosen }, text)),
  );
}

/** The first cell of each row is its heading. On a phone, the rows of a wide table become blocks. */
export function table(label, headings, rows) {
  const head = html(
    "tr",
    {},
    headings.map((heading) => html("th", { scope: "col" }, heading)),
  );
  const cell = (content, place) => html("td", { "data-label": headings[place + 1] }, content);
  const body = rows.map(([first, ...rest]) => html("tr", {}, html("th", { scope: "row" }, first), rest.map(cell)));
  const frame = {
    class: headings.length > 4 ? "scroll wide" : "scroll",
    tabindex: 0,
    role: "group",
    "aria-label": label,
  };
  return html("div", frame, html("table", {}, html("thead", {}, head), html("tbody", {}, body)));
}

/** Draws the data of an answer from `load`, or else says why there is none. */
export function loaded({ data, error }, draw) {
  if (data) return draw(data);
  return error ? notice("bad", sentence(error.message)) : html("p", { class: "loading quiet" }, "Loading…");
}
