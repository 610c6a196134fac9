// The Rules page's work on scenarios: drafts, saving them, and taking a save back.

import { change, redraw } from "./api.js";

const UNDO = "recascade-undo";
const REMEMBERED = 20;

/** By a scenario's name, {options, etag, base}: what is being edited, and what it started from. */
const drafts = new Map();

const isUnset = (value) => value == null || (Array.isArray(value) && value.length === 0);

/** A scenario's own options, without what the server adds or fills in. */
export function optionsOf({ name, etag, read_only: readOnly, warnings, ...options } = {}) {
  const isFiller = (field, value) => isUnset(value) || (value === false && field.endsWith("_seed"));
  return JSON.parse(JSON.stringify(options, (field, value) => (isFiller(field, value) ? undefined : value)));
}

const hasTest = ({ attribute, ...tests }) => Object.keys(tests).length > 0;

/** A draft's options without the filters and boosts that have no value yet. */
export function finished({ options }) {
  const { filters = [], boosts = [], ...rest } = optionsOf(options);
  return optionsOf({
    ...rest,
    filters: filters.filter(hasTest),
    boosts: boosts.filter(({ filter }) => hasTest(filter)),
  });
}

const inOrder = (_, value) =>
  value?.constructor === Object ? Object.fromEntries(Object.entries(value).sort()) : value;
export const isEdited = (draft) => JSON.stringify(finished(draft), inOrder) !== JSON.stringify(draft.base, inOrder);

/** A draft follows the stored scenario until it is edited. One that is not stored yet has the etag "". */
export function draftOf(name, stored) {
  const [draft, etag] = [drafts.get(name), stored?.etag ?? ""];
  if (!draft || (draft.etag !== etag && !isEdited(draft)))
    drafts.set(name, { options: optionsOf(stored), base: optionsOf(stored), etag });
  return drafts.get(name);
}

export const discard = (name) => (drafts.delete(name), redraw());

addEventListener("beforeunload", (event) => [...drafts.values()].some(isEdited) && event.preventDefault());

/** Stores the options, or with null deletes the scenario, if it still has this etag. Returns its new etag. */
async function write(name, options, etag) {
  const path = `v1/scenarios/${encodeURIComponent(name)}`;
  const stored = await (options ? change("PUT", path, { ...options, etag }) : change("DELETE", path, { etag }));
  drafts.delete(name);
  return stored.etag ?? "";
}

const saves = () => JSON.parse(sessionStorage.getItem(UNDO)) ?? [];
const keepSaves = (kept) => (sessionStorage.setItem(UNDO, JSON.stringify(kept.slice(-REMEMBERED))), redraw());

/** Stores `options`, or with null deletes the scenario, and remembers what the draft started from. */
export async function save(name, draft, options) {
  const etag = await write(name, options, draft.etag);
  keepSaves([...saves(), { name, etag, former: draft.etag ? draft.base : null }]);
}

/** This tab's latest save of a scenario, unless someone has changed it since. */
export function lastSave(name, stored) {
  const last = saves().findLast((one) => one.name === name);
  return last?.etag === (stored?.etag ?? "") ? last : null;
}

export async function undo({ name, etag, former }) {
  await write(name, former, etag);
  keepSaves(
    saves().toSpliced(
      saves().findLastIndex((one) => one.name === name),
      1,
    ),
  );
}
