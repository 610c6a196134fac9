// The Rules page's controls. Each edits one field of an object in place, and redraws.

import { load, redraw } from "./api.js";
import { html } from "./dom.js";
import { itemList, itemRow, nameOf, stateOf, summary } from "./items.js";
import { button, loaded, select } from "./widgets.js";

const FOUND = 6;

export function set(owner, field, value) {
  owner[field] = value;
  redraw();
}

export const without = (list, place) => list.filter((_, other) => other !== place);

/** While its text is being typed the control leaves it alone, so that "1.0" can go on to "1.05". */
function textInput(owner, field, parse, attributes) {
  const typed = document.activeElement;
  const value =
    typed?.ariaLabel === attributes["aria-label"] && parse(typed.value) === owner[field]
      ? typed.value
      : String(owner[field] ?? "");
  return html("input", { ...attributes, value, oninput: ({ target }) => set(owner, field, parse(target.value)) });
}

export function numberInput(label, owner, field, attributes = {}) {
  const parse = (text) => (text === "" ? undefined : Number(text));
  return textInput(owner, field, parse, {
    class: "number",
    type: "number",
    step: "any",
    min: 0,
    "aria-label": label,
    ...attributes,
  });
}

/** A number, or a time such as 2025-03-01T00:00:00Z. */
export function boundInput(label, owner, field) {
  const parse = (text) => (text.trim() === "" ? undefined : Number.isFinite(Number(text)) ? Number(text) : text);
  return textInput(owner, field, parse, { class: "number", placeholder: "any", "aria-label": label });
}

/** Each of `choices` is [value, text], and a value may be of any type. */
export function choice(label, owner, field, choices) {
  const onchange = ({ target }) => set(owner, field, choices[target.selectedIndex][0]);
  const texts = choices.map(([value, text]) => [String(value), text]);
  return select({ "aria-label": label, onchange }, texts, String(owner[field]));
}

export const removeButton = (label, onclick) =>
  button("×", onclick, { class: "remove", "aria-label": `Remove ${label}`, title: "Remove" });

/** A list of words as chips, and a field that adds one on Enter, on leaving it, or from the suggestions. */
export function wordsInput(label, owner, field, suggestions) {
  const words = owner[field] ?? [];
  const add = ({ target }) => {
    const word = target.value.trim();
    target.value = "";
    if (word && !words.includes(word)) set(owner, field, [...words, word]);
  };
  const chip = (word, place) =>
    button(`${word} ×`, () => set(owner, field, without(words, place)), {
      class: "chip on",
      key: word,
      "aria-label": `Remove ${word}`,
    });
  const id = `suggestions-${label.replaceAll(" ", "-")}`;
  const onkeydown = (event) => (event.key === "Enter" ? (event.preventDefault(), add(event)) : undefined);
  return [
    words.map(chip),
    html("input", {
      class: "word",
      list: id,
      "aria-label": label,
      placeholder: "Add a value",
      onchange: add,
      onkeydown,
    }),
    html(
      "datalist",
      { id },
      suggestions.filter((value) => !words.includes(value)).map((value) => html("option", { value })),
    ),
  ];
}

/** The text in the one item picker that is in use. */
let searching = {};

/** A field that searches the catalogue as one types, and calls `picked` with an item's id. */
export function itemPicker(label, picked) {
  const text = searching.label === label ? searching.text : "";
  const type = (text) => ((searching = { label, text }), redraw());
  const search = text.trim();
  const answer = search && load("v1/items", { search, limit: FOUND }, { subject: label });
  const pick = ({ item_id: id }) => (type(""), picked(id));
  const onkeydown = (event) => {
    if (event.key === "Escape") type("");
    if (event.key === "Enter") event.preventDefault();
    if (event.key === "Enter" && !answer.isBusy && answer.data?.items.length) pick(answer.data.items[0]);
  };
  const row = (item) => itemRow(item, [[stateOf(item), summary(item)]], { onclick: () => pick(item) });
  const attributes = { type: "search", value: text, "aria-label": label, placeholder: label, autocomplete: "off" };
  return html(
    "div",
    { class: "picker", key: label },
    html("input", { ...attributes, oninput: ({ target }) => type(target.value), onkeydown }),
    answer &&
      html(
        "div",
        { class: "matches" },
        loaded(answer, ({ items }) => itemList(items.map(row), "No title or id has these words.")),
      ),
  );
}

export const itemName = (item) => [html("b", { class: "name", title: item.item_id }, nameOf(item)), stateOf(item)];
