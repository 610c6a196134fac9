// Calls to the server. Paths are relative, so the dashboard works behind a proxy that adds a prefix.
//
// A page is a function that draws itself from the answers that `load` has so far. Each answer that arrives draws it again.

const KEY = "recascade-key";
const TIMEOUT_MS = 20_000;

export class ApiError extends Error {
  constructor(message, status) {
    super(message);
    this.needsKey = status === 401 || (status === 403 && hasKey());
    this.isAboutRequest = status === 400 || status === 404;
  }
}

export const hasKey = () => sessionStorage.getItem(KEY) !== null;
export const redraw = () => dispatchEvent(new Event("redraw"));

/** With no key, signs out. Nothing that was loaded under the former key is kept. */
export function useKey(key) {
  if (key) sessionStorage.setItem(KEY, key);
  else sessionStorage.clear();
  answers.clear();
  redraw();
}

async function call(method, path, fields, unanswered = "the server does not answer") {
  const headers = { "content-type": "application/json" };
  if (hasKey()) headers.authorization = `Bearer ${sessionStorage.getItem(KEY)}`;
  const request = { method, headers, cache: "no-store", signal: AbortSignal.timeout(TIMEOUT_MS) };
  if (method === "POST" || method === "PUT") request.body = JSON.stringify(fields);
  else path += `?${new URLSearchParams(fields)}`;
  let response, body;
  try {
    response = await fetch(path, request);
    body = await response.json();
  } catch {
    throw new ApiError(unanswered);
  }
  if (!response.ok) throw new ApiError(body.error?.message ?? `status ${response.status}`, response.status);
  return body;
}

const answers = new Map();

/**
 * The answer to a request as it stands: {data, error, time}, all unset until it arrives.
 *
 * Data is only ever given for the `subject` that it was loaded for, which is the whole request unless the caller narrows
 * it. Within one subject the former data stays until a changed request is answered. A `live` answer is refreshed.
 */
export function load(path, fields = {}, { method = "GET", subject = fields, live = false } = {}) {
  const [name, request] = [JSON.stringify([path, subject]), JSON.stringify(fields)];
  if (!answers.has(name)) answers.set(name, {});
  const answer = Object.assign(answers.get(name), { live, isUsed: true });
  if (!answer.isBusy && (answer.isDue || answer.request !== request))
    answer.arrival = fill(answer, request, call(method, path, fields));
  return answer;
}

export const watch = (path, fields) => load(path, fields, { live: true });

async function fill(answer, request, arriving) {
  const isRepeat = answer.request === request;
  Object.assign(answer, { request, isBusy: true, isDue: false });
  try {
    Object.assign(answer, { data: await arriving, error: null, time: Date.now() });
  } catch (error) {
    Object.assign(answer, { data: isRepeat && !error.isAboutRequest ? answer.data : null, error });
  }
  answer.isBusy = false;
  redraw();
}

/** Calls `draw`, forgets the answers that it did not ask for, and returns the rest. */
export function drawing(draw) {
  for (const answer of answers.values()) answer.isUsed = false;
  draw();
  for (const [name, answer] of answers) if (!answer.isUsed) answers.delete(name);
  return [...answers.values()];
}

/** Loads the live and the failed answers again, or all of them. */
export function refresh(all = false) {
  for (const answer of answers.values()) answer.isDue ||= all || answer.live || Boolean(answer.error);
  redraw();
}

let changing = false;
/** Whether a change is on its way, during which buttons that make one are disabled. */
export const isChanging = () => changing;

const arrivals = () => Promise.all([...answers.values()].map(({ arrival }) => arrival));

/** Changes something on the server. It ends once the page shows the state after the change. */
export async function change(method, path, fields = {}) {
  changing = true;
  redraw();
  try {
    return await call(method, path, fields, "that change got no answer, so it may not have been made");
  } finally {
    await arrivals();
    refresh(true);
    await new Promise((drawn) => setTimeout(drawn));
    await arrivals();
    changing = false;
    redraw();
  }
}
