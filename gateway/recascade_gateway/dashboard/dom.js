// Every node is built here. Strings become text nodes, so nothing from the store is ever read as markup.

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (name === "style") Object.assign(node.style, value);
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  return show(node, children);
}

export const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Replaces a node's children. Lists are flattened, and false, null and undefined are left out. */
export function show(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((child) => child !== false && child != null));
  return node;
}

export const card = (title, ...children) => html("section", { class: "card" }, html("h2", {}, title), children);
export const quiet = (...children) => html("p", { class: "quiet" }, children);
export const code = (text) => html("code", {}, text);
export const badge = (text, tone = "") => html("span", { class: `badge ${tone}` }, text);
export const notice = (tone, ...children) => html("p", { class: `notice ${tone}` }, children);

/** The first cell of each row is its heading. On a phone, the rows of a wide table become blocks. */
export function table(label, headings, rows) {
  const head = html("tr", {}, headings.map((heading) => html("th", { scope: "col" }, heading)));
  const cell = (content, place) => html("td", { "data-label": headings[place + 1] }, content);
  const body = rows.map(([first, ...rest]) =>
    html("tr", {}, html("th", { scope: "row" }, first), rest.map(cell)),
  );
  const frame = { class: headings.length > 4 ? "scroll wide" : "scroll", tabindex: 0, role: "region", "aria-label": label };
  return html("div", frame, html("table", {}, html("thead", {}, head), html("tbody", {}, body)));
}

/** Calls `draw` only when the data has changed, so that a refresh leaves focus and selection alone. */
export function whenChanged(draw) {
  let last;
  return (data) => {
    if (last !== (last = JSON.stringify(data))) draw(data);
  };
}
