// Calls to the server. Paths are relative, so the dashboard works behind a proxy that adds a prefix.

const KEY = "recascade-key";

export class ApiError extends Error {
  constructor(message, status) {
    super(message);
    this.needsKey = status === 401 || (status === 403 && hasKey());
  }
}

export const hasKey = () => sessionStorage.getItem(KEY) !== null;
export const keepKey = (key) => sessionStorage.setItem(KEY, key);

async function call(path, request) {
  const headers = { ...request.headers, ...(hasKey() && { authorization: `Bearer ${sessionStorage.getItem(KEY)}` }) };
  let response, body;
  try {
    response = await fetch(path, { ...request, headers, signal: AbortSignal.timeout(20_000) });
    body = await response.json();
  } catch {
    throw new ApiError("the server does not answer");
  }
  if (!response.ok) throw new ApiError(body.error?.message ?? `status ${response.status}`, response.status);
  return body;
}

export const get = (path, query = {}) => call(`${path}?${new URLSearchParams(query)}`, { cache: "no-store" });

export const post = (path, body = {}) =>
  call(path, { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) });

/** Makes a function that draws the answer to its latest call only, since answers can overtake each other. */
export function latest(ask, draw) {
  let calls = 0;
  return async () => {
    const mine = ++calls;
    const answer = await ask();
    if (mine === calls) draw(answer);
  };
}
