// Edits a scenario beside a preview of its effect, and starts and stops experiments between scenarios.

import { changed, go } from "./address.js";
import { change, isChanging, load, watch } from "./api.js";
import { html } from "./dom.js";
import { editor } from "./editor.js";
import { percent, sentence } from "./format.js";
import { preview } from "./preview.js";
import { discard, draftOf, finished, isEdited, lastSave, optionsOf, save, undo } from "./scenarios.js";
import {
  badge,
  button,
  card,
  chips,
  code,
  form,
  heading,
  loaded,
  notice,
  quiet,
  row,
  select,
  small,
} from "./widgets.js";

/** Stands for the external arm among the names of scenarios, none of which is empty. */
const HOLD_OUT = "";

const nameInput = (label) =>
  html("input", { name: "name", required: true, "aria-label": label, placeholder: label, autocomplete: "off" });

const isInExperiment = (name, experiments) =>
  experiments.some(({ arms }) => arms.some(({ scenario }) => scenario === name));

function state(name, stored, draft, experiments) {
  if (isChanging()) return quiet("Saving…");
  if (stored?.read_only) {
    return notice("", "Read-only: this scenario is in the config file. Try changes here, and save them as a copy.");
  }
  if (draft.etag !== (stored?.etag ?? "")) {
    return notice(
      "warn",
      "Someone else has changed this scenario since you began. Discard your changes to see theirs, or save yours as a copy.",
    );
  }
  if (!stored) return quiet("Not saved yet. Once it is, a list uses it by naming ", code(`scenario="${name}"`), ".");
  if (!isEdited(draft)) return quiet("Saved and live.");
  return quiet(
    "Changes are not live until you save.",
    isInExperiment(name, experiments) && " Saving starts its experiment's results afresh.",
  );
}

function actions(name, stored, draft) {
  const [edited, last] = [isEdited(draft), lastSave(name, stored)];
  const action = (text, isOffered, onclick) =>
    isOffered && button(text, onclick, { key: text, disabled: isChanging() });
  const saveCopy = async () => {
    const copy = prompt("Name of the copy", `${name}_2`)?.trim();
    if (!copy) return;
    await save(copy, { etag: "" }, finished(draft));
    discard(name);
    go(changed({ scenario: copy }));
  };
  const remove = () => confirm(`Delete ${name}? Requests that name it will be refused.`) && save(name, draft, null);
  return html(
    "div",
    { class: "actions" },
    !stored?.read_only &&
      html("button", { class: "primary", disabled: isChanging() || (Boolean(stored) && !edited) }, "Save"),
    action("Discard changes", edited, () => discard(name)),
    action(stored ? "Undo last save" : "Undo delete", last && !edited, () => undo(last)),
    action("Save as a copy", stored, saveCopy),
    action("Delete", stored && !stored.read_only, remove),
  );
}

function workbench(query, name, stored, experiments) {
  const draft = draftOf(name, stored);
  const { node, ...previewed } = preview(query, optionsOf(stored), finished(draft));
  const attributes = load("v1/admin/attributes").data?.attributes ?? [];
  const controls = form(
    { class: "stack" },
    () => stored?.read_only || save(name, draft, finished(draft)),
    html(
      "div",
      { role: "status" },
      state(name, stored, draft, experiments),
      stored?.warnings.map((text) => notice("warn", sentence(text))),
    ),
    editor(draft.options, attributes, previewed),
    actions(name, stored, draft),
  );
  return html("div", { class: "columns workbench", key: name }, card(`Scenario ${name}`, controls), node);
}

const experimentPath = (name) => `v1/experiments/${encodeURIComponent(name)}`;

function running({ name, scenario, arms, etag, read_only: readOnly, warnings = [] }) {
  const total = arms.reduce((sum, { weight = 1 }) => sum + weight, 0);
  const share = (arm) =>
    `${percent((arm.weight ?? 1) / total)} get ${arm.external ? "no list" : arm.scenario || "the defaults"}`;
  const stop = () =>
    confirm(`Stop ${name}? Everyone then gets ${scenario || "the defaults"}.`) &&
    change("DELETE", experimentPath(name), { etag });
  return html(
    "li",
    { key: name },
    html(
      "div",
      { class: "rule" },
      html("a", { href: "#experiments" }, name),
      small(`Of ${scenario || "requests with no scenario"}: ${arms.map(share).join(", ")}`),
      warnings.map((text) => badge(text, "warn")),
    ),
    readOnly
      ? badge("in the config file")
      : button("Stop", stop, { disabled: isChanging(), "aria-label": `Stop ${name}` }),
  );
}

function starter(control, scenarios) {
  const others = scenarios.filter(({ name }) => name !== control).map(({ name }) => [name, name]);
  const start = ({ name, other, share }) => {
    const [usual, weight] = [{ name: control, scenario: control, weight: 100 - share }, Number(share)];
    // Results are told against the first arm, so with a hold-out there they say what the lists add.
    const arms =
      other === HOLD_OUT
        ? [{ name: "no list", external: true, weight }, usual]
        : [usual, { name: other, scenario: other, weight }];
    return change("PUT", experimentPath(name.trim()), { scenario: control, arms, etag: "" });
  };
  return form(
    { class: "rule", key: control },
    start,
    "Give",
    html("input", {
      class: "number",
      name: "share",
      type: "number",
      min: 1,
      max: 99,
      value: "50",
      required: true,
      "aria-label": "Share of visitors",
    }),
    `% of the visitors of ${control}`,
    select(
      { name: "other", "aria-label": "What the others get" },
      [...others, [HOLD_OUT, "no list, as a hold-out"]],
      others[0]?.[0] ?? HOLD_OUT,
    ),
    "instead.",
    nameInput("Name of the experiment"),
    html("button", { disabled: isChanging() }, "Start"),
  );
}

function experimentsCard({ scenarios, experiments }, stored) {
  const isFree = stored && !experiments.some(({ scenario }) => scenario === stored.name);
  return card(
    "Experiments",
    quiet(
      "An experiment splits a scenario's visitors, to show which rules earn more. Your pages go on naming the same scenario.",
    ),
    html("div", { class: "rules" }, html("ul", {}, experiments.map(running))),
    isFree && starter(stored.name, scenarios),
  );
}

export function rules(query) {
  const draw = (data) => {
    const name = query.get("scenario") || data.scenarios[0]?.name;
    const stored = data.scenarios.find((scenario) => scenario.name === name);
    const chip = (other) =>
      html("a", { class: other === name ? "chip on" : "chip", key: other, href: changed({ scenario: other }) }, other);
    if (!name) {
      const meaning =
        "A scenario is a named set of rules for one place on your site, such as product_page. Name one above to begin.";
      return card("No scenario yet", quiet(meaning));
    }
    // The address names it, so that the page stays on it when it is deleted or another comes before it.
    if (name !== query.get("scenario")) go(changed({ scenario: name }), { replace: true });
    const names = new Set([...data.scenarios.map((scenario) => scenario.name), name]);
    return [
      chips(small("Scenario"), [...names].map(chip)),
      workbench(query, name, stored, data.experiments),
      experimentsCard(data, stored),
    ];
  };
  const create = ({ name }, fields) => (fields.reset(), go(changed({ scenario: name.trim() })));
  const creator = form({}, create, row(nameInput("Name of a new scenario"), html("button", {}, "New")));
  return [heading("Rules", creator), loaded(watch("v1/scenarios"), draw)];
}
