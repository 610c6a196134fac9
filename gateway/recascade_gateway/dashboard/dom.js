// Every node is built here. Strings become text nodes, so nothing from the store is ever read as markup.

/** What each element was built with. Handlers have names such as `onclick`. */
const built = new WeakMap();
/** A visitor's typing changes these, so they are set as properties, and only when the page's own value has changed. */
const PROPERTIES = new Set(["value", "checked", "selected"]);

const nodesOf = (children) =>
  children
    .flat(Infinity)
    .filter((child) => child !== false && child !== "" && child != null)
    .map((child) => (child instanceof Node ? child : new Text(child)));

function assign(node, attributes) {
  const before = built.get(node) ?? {};
  for (const name of Object.keys({ ...before, ...attributes })) {
    const value = attributes[name];
    if (value === before[name] || name === "key") continue;
    if (name.startsWith("on")) node[name] = value;
    else if (name === "style") Object.assign(node.style, value);
    else if (PROPERTIES.has(name)) node[name] === value || (node[name] = value ?? "");
    else if (value === false || value == null) node.removeAttribute(name);
    else node.setAttribute(name, value === true ? "" : value);
  }
  built.set(node, attributes);
  return node;
}

function filled(node, attributes, children) {
  node.append(...nodesOf(children));
  return assign(node, attributes);
}

export const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const identity = (node) => `${node.nodeName} ${node.classList?.[0]} ${built.get(node)?.key}`;

/** Makes a node look like a fresh one. */
export function patch(node, fresh) {
  if (node instanceof Text) node.data === fresh.data || (node.data = fresh.data);
  else assign(show(node, [...fresh.childNodes]), built.get(fresh));
  return node;
}

/**
 * Gives a node these children. A present child with the same tag, first class and `key` is patched and not replaced,
 * so that focus, scroll and half-typed text outlast a redraw. Lists are flattened; false, null and "" are left out.
 */
export function show(node, ...children) {
  const spare = Map.groupBy(node.childNodes, identity);
  const wanted = nodesOf(children).map((fresh) => {
    const present = spare.get(identity(fresh))?.shift();
    return present ? patch(present, fresh) : fresh;
  });
  for (const unused of [...spare.values()].flat()) unused.remove();
  wanted.forEach(
    (child, place) => node.childNodes[place] === child || node.insertBefore(child, node.childNodes[place] ?? null),
  );
  return node;
}
