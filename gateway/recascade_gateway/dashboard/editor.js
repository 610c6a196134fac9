// A scenario's options as plain controls. It edits `options` in place, and keeps any option that it has no control for.

import { redraw } from "./api.js";
import {
  boundInput,
  choice,
  itemName,
  itemPicker,
  numberInput,
  removeButton,
  set,
  without,
  wordsInput,
} from "./controls.js";
import { html } from "./dom.js";
import { badge, button, quiet, select, small } from "./widgets.js";

/** The tests that a filter can make, each with the fields that it uses. */
const TESTS = {
  any_of: { text: "is one of", start: { any_of: [] } },
  none_of: { text: "is none of", start: { none_of: [] } },
  between: { text: "is between", start: { min: undefined, max: undefined } },
  same_as_seed: { text: "is the same as the product's", start: { same_as_seed: true } },
  different_from_seed: { text: "is not the product's", start: { different_from_seed: true } },
  ratio: { text: "is near the product's", start: { min_seed_ratio: 1, max_seed_ratio: 1.5 } },
};
const YES_OR_NO = [
  [undefined, "as usual"],
  [true, "show them"],
  [false, "leave them out"],
];

function operands(test, filter, label, suggestions) {
  if (test === "any_of" || test === "none_of")
    return wordsInput(`${label} ${TESTS[test].text}`, filter, test, suggestions);
  if (test === "between")
    return [boundInput(`${label} least`, filter, "min"), "and", boundInput(`${label} most`, filter, "max")];
  const ratio = (end, field) => numberInput(`${label} ${end} multiple`, filter, field, { placeholder: "any" });
  return test === "ratio" && ["from", ratio("least", "min_seed_ratio"), "to", ratio("most", "max_seed_ratio"), "times"];
}

function attributeChoice(label, owner, attributes) {
  const names = new Set([...attributes.map(({ name }) => name), owner.attribute]);
  return choice(
    `${label} attribute`,
    owner,
    "attribute",
    [...names].map((name) => [name, name]),
  );
}

/** A filter that came through the API may make several tests, and then each is shown. */
function condition(label, filter, attributes) {
  const suggestions = attributes.find(({ name }) => name === filter.attribute)?.values ?? [];
  const fieldsOf = (test) => Object.keys(TESTS[test].start);
  const used = Object.keys(TESTS).filter((test) => fieldsOf(test).some((field) => field in filter));
  const control = (test, place) => {
    const onchange = ({ target }) => {
      for (const field of fieldsOf(test)) delete filter[field];
      Object.assign(filter, structuredClone(TESTS[target.value].start));
      redraw();
    };
    const tests = Object.entries(TESTS).map(([name, { text }]) => [name, text]);
    return [
      place > 0 && "and",
      select({ "aria-label": `${label} test`, onchange }, tests, test),
      html("span", { class: "rule" }, operands(test, filter, label, suggestions)),
    ];
  };
  const names = [...attributes, { name: "item_id" }];
  return [attributeChoice(label, filter, names), (used.length ? used : ["between"]).map(control)];
}

/** The entries of one list of `options`, each with a button that removes it, and what adds another. */
function section(options, { field, title, hint, noun, draw, adder }) {
  const entries = options[field] ?? [];
  const line = (entry, place) => {
    const label = `${noun} ${place + 1}`;
    const remove = removeButton(label.toLowerCase(), () => set(options, field, without(entries, place)));
    return html("li", {}, html("div", { class: "rule" }, draw(entry, label)), remove);
  };
  const add = (entry) => set(options, field, [...entries, entry]);
  return html(
    "div",
    { class: "rules", key: field },
    html("h3", {}, title),
    small(hint),
    html("ul", {}, entries.map(line)),
    adder(add, entries),
  );
}

function attributeSections(attributes) {
  const attribute = (attributes.find(({ name }) => name === "categories") ?? attributes[0])?.name ?? "categories";
  const adding = (text, make) => (add) => button(text, () => add(make()), { class: "link" });
  return [
    {
      field: "filters",
      title: "Show only",
      hint: "Every filter must hold. “The product” is the one that the list starts from.",
      noun: "Filter",
      draw: (filter, label) => condition(label, filter, attributes),
      adder: adding("Add a filter", () => ({ attribute, any_of: [] })),
    },
    {
      field: "boosts",
      title: "Boost or bury",
      hint: "Above 1 lifts the items, and below 1 holds them back.",
      noun: "Boost",
      draw: (boost, label) => [
        "Score ×",
        numberInput(`${label} factor`, boost, "factor", { required: true }),
        "if",
        condition(label, boost.filter, attributes),
      ],
      adder: adding("Add a boost", () => ({ filter: { attribute, any_of: [] }, factor: 2 })),
    },
    {
      field: "max_per",
      title: "Mix",
      hint: "Keeps one brand or category from filling the list.",
      noun: "Cap",
      draw: (cap, label) => [
        "At most",
        numberInput(`${label} count`, cap, "count", { min: 1, step: 1, required: true }),
        "with the same",
        attributeChoice(label, cap, attributes),
      ],
      adder: adding("Add a cap", () => ({ attribute, count: 2 })),
    },
  ];
}

function firstFreePosition(pins) {
  let position = 1;
  while (pins.some((pin) => pin.position === position)) position++;
  return position;
}

function itemSections({ itemOf, seed, listed }) {
  const name = (id) => itemName(itemOf(id));
  const isMissing = (id) => listed && !listed.includes(itemOf(id).parent_id || id);
  return [
    {
      field: "pins",
      title: "Pin",
      hint: "A pinned item still has to be in stock and pass the filters.",
      noun: "Pin",
      draw: (pin, label) => [
        name(pin.item_id),
        "at place",
        numberInput(`${label} place`, pin, "position", { min: 1, step: 1, required: true }),
        isMissing(pin.item_id) && badge("not in the preview", "warn"),
      ],
      adder: (add, pins) =>
        itemPicker("Find an item to pin", (id) => {
          if (!pins.some((pin) => pin.item_id === id)) add({ item_id: id, position: firstFreePosition(pins) });
        }),
    },
    {
      field: "exclude_item_ids",
      title: "Never show",
      hint: "In any list of this scenario.",
      noun: "Exclusion",
      draw: name,
      adder: (add, ids) => itemPicker("Find an item to leave out", (id) => ids.includes(id) || add(id)),
    },
    {
      field: "blocked_pairs",
      title: "Never together",
      hint: "Keeps an item off the lists of the product in the preview.",
      noun: "Pair",
      draw: (pair) => [name(pair.item_id), "never beside", name(pair.seed_id)],
      adder: (add, pairs) =>
        seed
          ? itemPicker("Find an item to block here", (id) => {
              if (!pairs.some((one) => one.seed_id === seed && one.item_id === id))
                add({ seed_id: seed, item_id: id });
            })
          : quiet("To add a pair, preview a product's list."),
    },
  ];
}

function basics(options) {
  const setting = (text, control, ...rest) => html("label", {}, small(text), control(text, options, ...rest));
  const usual = { placeholder: "as usual" };
  return html(
    "div",
    { class: "basics" },
    setting("Items in the list", numberInput, "limit", { ...usual, min: 1, step: 1 }),
    setting("Diversity, from 0 to 1", numberInput, "diversity", { ...usual, max: 1 }),
    setting("Newer than, in hours", numberInput, "max_age_hours", { placeholder: "any age" }),
    setting("Items already seen", choice, "include_seen", YES_OR_NO),
    setting("Sold-out items", choice, "include_out_of_stock", YES_OR_NO),
    setting("Least shared orders", numberInput, "min_support", { placeholder: "any", step: 1 }),
  );
}

/** `attributes` are the catalogue's, and `previewed` is what the preview tells of its list. */
export function editor(options, attributes, previewed) {
  const sections = [...attributeSections(attributes), ...itemSections(previewed)];
  return [basics(options), sections.map((one) => section(options, one))];
}
