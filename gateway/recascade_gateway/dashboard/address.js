// Each view has an address, such as #explore?item=42, so that Back works and a link can be shared.

import { redraw } from "./api.js";

export function here() {
  const [, page, query] = location.hash.match(/^#?([^?]*)\??(.*)/s);
  return { page, query: new URLSearchParams(query) };
}

/** A field that is null is left out, and a list is repeated. */
export function address(page, fields = {}) {
  const pairs = Object.entries(fields).flatMap(([name, values]) => [values ?? []].flat().map((value) => [name, value]));
  return pairs.length ? `#${page}?${new URLSearchParams(pairs)}` : `#${page}`;
}

/** The present address with some fields changed. */
export function changed(fields) {
  const { page, query } = here();
  return address(page, {
    ...Object.fromEntries([...query.keys()].map((name) => [name, query.getAll(name)])),
    ...fields,
  });
}

/** With `replace`, as for a slider's every step, Back does not come to the view that is left. */
export function go(to, { replace = false } = {}) {
  history[replace || to === location.hash ? "replaceState" : "pushState"](null, "", to);
  redraw();
}
