// Recascade's browser script: shows a page's lists, and records what the visitor does. docs/script.md is its manual.
(() => {
  "use strict";
  if (customElements.get("recascade-list")) return;

  const { src: SCRIPT_URL, dataset: settings } = document.currentScript;
  const COOKIE = "recascade_session";
  const COOKIE_SECONDS = 90 * 86_400;
  const UNSENT = "recascade_unsent";
  const LIST_TIMEOUT_MS = Number(settings.timeout) || 3000;
  const CONSENT_WAIT_MS = 1000;
  const IN_SIGHT_SHARE = 0.5;
  const IN_SIGHT_MS = 1000;
  const BATCH_MS = 500;
  const BATCH_EVENTS = 50;

  const warn = (error) => console.warn("Recascade:", error.message);

  /** Nothing that goes wrong here may reach the shop's own code. */
  function attempt(action) {
    try {
      return action();
    } catch (error) {
      warn(error);
    }
  }

  /** With the key in the address and no header of its own, a request needs no preflight. */
  async function post(path, body, options) {
    const url = new URL(path, SCRIPT_URL);
    if (settings.key) url.searchParams.set("key", settings.key);
    const response = await fetch(url, { method: "POST", body: JSON.stringify(body), credentials: "omit", ...options });
    const answer = await response.json();
    if (!response.ok) throw new Error(answer.error.message);
    return answer;
  }

  // The session. Its id lives only in a cookie, which the shop's back end and every open tab then agree on.

  let hasConsent = false;
  let pageItem = settings.item;
  const sessionListeners = [];
  let signalled;
  const consentSignal = new Promise((resolve) => (signalled = resolve));

  const randomId = () =>
    Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0")).join("");
  const storedId = () => document.cookie.match(`(?:^|; )${COOKIE}=([0-9a-f]{32})(?:;|$)`)?.[1];
  const sessionId = () => (hasConsent && storedId()) || "";

  /** Keeps the id, or with none forgets the visitor. */
  function setSession(id) {
    if (!id && !storedId()) return;
    const domain = settings.cookieDomain ? `; domain=${settings.cookieDomain}` : "";
    const secure = location.protocol === "https:" ? "; secure" : "";
    document.cookie = `${COOKIE}=${id}; max-age=${id ? COOKIE_SECONDS : 0}; path=/; samesite=lax${domain}${secure}`;
    for (const listener of sessionListeners) attempt(() => listener(sessionId()));
  }

  /** Only a plain yes counts, since a consent tool may answer `undefined`, "false" or "denied". */
  function consent(given) {
    const [wasPersonal, known] = [hasConsent, storedId()];
    hasConsent = given === true || given === "true";
    signalled();
    if (!hasConsent) {
      batch.length = 0;
      keepUnsent(() => []);
      setSession("");
    } else if (!wasPersonal || !known) {
      setSession(known ?? randomId());
      batch.push(...unsent().filter((event) => event.session_id === known));
      if (pageItem) record("view", pageItem);
      send();
      for (const card of document.querySelectorAll(".recascade-card")) watch(card);
    }
    // A new visitor's lists would come out the same, so they stay where they are.
    if (known && wasPersonal !== hasConsent) reloadLists();
  }

  function logout() {
    send();
    keepUnsent(() => []);
    setSession(hasConsent ? randomId() : "");
    if (hasConsent) reloadLists();
  }

  // Events. Leaving the page can cut a request off, so clicks and carts are kept until the server has answered, and
  // the next page sends them again. Their ids make them count once.

  const batch = [];
  const unsent = () => attempt(() => JSON.parse(sessionStorage.getItem(UNSENT))) ?? [];

  function keepUnsent(change) {
    const events = change(unsent()).slice(-BATCH_EVENTS);
    attempt(() =>
      events.length ? sessionStorage.setItem(UNSENT, JSON.stringify(events)) : sessionStorage.removeItem(UNSENT),
    );
  }

  function record(action, itemId, listId) {
    if (!sessionId()) return;
    const event = { session_id: sessionId(), item_id: String(itemId), action, recommendation_id: listId };
    batch.push(event);
    if (action === "click" || action === "cart") {
      event.event_id = randomId();
      keepUnsent((events) => [...events, event]);
      send();
    } else if (batch.length === 1) setTimeout(send, BATCH_MS);
  }

  function send() {
    while (batch.length && !document.prerendering) {
      const events = batch.splice(0, BATCH_EVENTS);
      const isSent = (kept) => events.some((event) => event.event_id === kept.event_id);
      post("v1/events", { events, skip_invalid: true }, { keepalive: true }).then(({ rejected }) => {
        keepUnsent((kept) => kept.filter((event) => !isSent(event)));
        rejected?.forEach(warn);
      }, warn);
    }
  }

  // Impressions.

  const cards = new WeakMap();
  const observer = new IntersectionObserver(
    (entries) => {
      for (const { target, intersectionRatio } of entries) {
        const card = cards.get(target);
        clearTimeout(card.timer);
        if (intersectionRatio >= IN_SIGHT_SHARE) card.timer = setTimeout(seen, IN_SIGHT_MS, target);
      }
    },
    { threshold: IN_SIGHT_SHARE },
  );

  /** Observing afresh reports where the card is now. */
  function watch(node) {
    observer.unobserve(node);
    if (cards.get(node)?.isSeen === false) observer.observe(node);
  }

  function seen(node) {
    const card = cards.get(node);
    if (card.isSeen || !sessionId() || !node.isConnected) return;
    if (document.hidden) return watch(node);
    card.isSeen = true;
    observer.unobserve(node);
    record("impression", card.itemId, card.listId);
  }

  // Cards. Whatever comes from the catalogue is set as text, or as an http(s) address.

  function element(tag, attributes, ...children) {
    const node = document.createElement(tag);
    for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
    node.append(...children);
    return node;
  }

  const defaultCard = () =>
    element(
      "a",
      { class: "recascade-link", "data-href": "url" },
      element("img", { class: "recascade-image", "data-src": "image", alt: "", loading: "lazy" }),
      element("span", { class: "recascade-title", "data-text": "title" }),
      element("span", { class: "recascade-price", "data-text": "price" }),
    );

  function webAddress(value) {
    const [text] = [value].flat();
    const url = text && attempt(() => new URL(text, document.baseURI));
    return /^https?:$/.test(url?.protocol) ? url.href : undefined;
  }

  function money(amount, currency) {
    if (typeof amount !== "number") return amount;
    const style = currency ? { style: "currency", currency } : { minimumFractionDigits: 2 };
    return attempt(() => amount.toLocaleString(document.documentElement.lang || undefined, style)) ?? amount;
  }

  function fieldsOf({ attributes: given = {}, ...item }) {
    return {
      ...given,
      ...item,
      title: item.title || item.item_id,
      url: given.url ?? given.link ?? settings.itemUrl?.replaceAll("{id}", encodeURIComponent(item.item_id)),
      image: given.image ?? given.image_url ?? given.image_link,
      price: money(given.price, given.currency ?? settings.currency),
    };
  }

  function cardOf(item, listId, template) {
    const node = element("li", { class: "recascade-card" }, template?.content.cloneNode(true) ?? defaultCard());
    node.dataset.itemId = item.item_id;
    const fields = fieldsOf(item);
    for (const part of node.querySelectorAll("[data-text]"))
      part.textContent = [fields[part.dataset.text]].flat().join(", ");
    for (const name of ["href", "src"]) {
      for (const part of node.querySelectorAll(`[data-${name}]`)) {
        const address = webAddress(fields[part.dataset[name]]);
        if (address) part.setAttribute(name, address);
        else if (name === "src") part.remove();
      }
    }
    const clicked = ({ target, button }) => {
      if (button > 1 || !target.closest("a[href], button")) return;
      seen(node);
      record("click", item.item_id, listId);
    };
    for (const type of ["click", "auxclick"]) node.addEventListener(type, clicked);
    cards.set(node, { itemId: item.item_id, listId, isSeen: false });
    watch(node);
    return node;
  }

  // Lists. Those that appear or change together are asked for in one call, and calls take turns.

  const waiting = new Set();
  let listedSession = "";
  const allLists = () => [...document.querySelectorAll("recascade-list")];
  let turn = new Promise((start) =>
    document.readyState === "loading" ? document.addEventListener("DOMContentLoaded", start) : start(),
  ).then(awaitConsent);

  /** Without this wait, a returning visitor's lists would be made, shown and counted twice on every page. */
  function awaitConsent() {
    if (!("consent" in settings) && attempt(storedId))
      return Promise.race([consentSignal, new Promise((resume) => setTimeout(resume, CONSENT_WAIT_MS))]);
  }

  const nextTask = () => new Promise((resume) => setTimeout(resume));

  function load(list) {
    list.show?.();
    if (!waiting.size) turn = turn.then(nextTask).then(loadWaiting).catch(warn);
    waiting.add(list);
  }

  const reloadLists = () => allLists().forEach(load);

  async function loadWaiting() {
    const onPage = [...document.querySelectorAll(".recascade-card")].map((card) => card.dataset.itemId);
    const asked = allLists()
      .filter((list) => waiting.has(list))
      .map((list) => ({ list, request: attempt(() => list.request(pageItem ? [pageItem, ...onPage] : onPage)) }))
      .filter(({ request }) => request);
    waiting.clear();
    if (!asked.length) return;
    listedSession = sessionId();
    const body = { session_id: listedSession, lists: asked.map(({ request }) => request) };
    const { lists } = await post("v1/lists", body, { signal: AbortSignal.timeout(LIST_TIMEOUT_MS) }).catch((error) => {
      // One list's mistake, such as a deleted scenario, refuses the whole call. The others are asked for again.
      const refused = asked[error.message.match(/^lists\[(\d+)]/)?.[1]];
      if (refused) asked.forEach((one) => one === refused || load(one.list));
      throw error;
    });
    asked.forEach(({ list }, place) => waiting.has(list) || attempt(() => list.show(lists[place])));
  }

  class RecascadeList extends HTMLElement {
    static observedAttributes = ["route", "kind", "scenario", "seed", "seeds", "limit", "options"];

    connectedCallback() {
      load(this);
    }

    attributeChangedCallback(name, before, now) {
      if (before !== now) load(this);
    }

    /** Its entry in the call, or nothing if it has no seed or history to start from. */
    request(excluded) {
      const given = Object.fromEntries([...this.attributes].map(({ name, value }) => [name, value || undefined]));
      const { route = "recommend", kind, scenario, seed, limit } = given;
      const options = JSON.parse(given.options ?? "{}");
      const seeds = given.seeds ? JSON.parse(given.seeds).map(String) : seed && [seed];
      const fields = { kind, scenario, limit: limit && Number(limit), include_items: true, ...options };
      fields.exclude_item_ids = [...excluded, ...(options.exclude_item_ids ?? [])];
      if (route === "similar") fields.item_ids ??= seeds ?? (pageItem ? [pageItem] : []);
      else fields.recent_item_ids ??= seeds;
      if (fields.item_ids?.length === 0 || (route === "history" && !sessionId())) return null;
      return { [route]: fields };
    }

    /** With no answer or no items, it shows nothing. */
    show(answer) {
      for (const node of this.querySelectorAll(".recascade-heading, .recascade-items")) node.remove();
      if (answer?.items.length) {
        const [heading, template] = [this.getAttribute("heading"), this.querySelector("template")];
        const items = answer.items.map(({ item }) => cardOf(item, answer.recommendation_id, template));
        const label = { role: "list", "aria-label": heading || "Recommendations" };
        if (heading) this.append(element("h2", { class: "recascade-heading" }, heading));
        this.append(element("ul", { class: "recascade-items", ...label }, ...items));
      }
      if (answer) this.dispatchEvent(new CustomEvent("recascade:list", { bubbles: true, detail: answer }));
    }
  }

  // These rules weigh as little as a bare tag name, so any rule of the shop's with a class overrides them.
  const STYLE = `
    :where(recascade-list) { display: block; }
    ul:where(.recascade-items) {
      display: grid; grid-template-columns: repeat(auto-fill, minmax(min(9rem, 40%), 1fr)); gap: 1rem;
      margin: 0; padding: 0; list-style: none;
    }
    a:where(.recascade-link) { display: grid; gap: 0.25rem; color: inherit; text-decoration: none; }
    img:where(.recascade-image) { width: 100%; aspect-ratio: 1; object-fit: contain; }
    :where(.recascade-title) {
      display: -webkit-box; overflow: hidden; overflow-wrap: anywhere; -webkit-box-orient: vertical; -webkit-line-clamp: 2;
    }
    :where(.recascade-link[href]:hover .recascade-title) { text-decoration: underline; }
    :where(.recascade-price) { font-weight: 600; }`;

  function view(itemId) {
    const before = pageItem;
    pageItem = String(itemId ?? "");
    if (pageItem) record("view", pageItem);
    if (pageItem !== before) reloadLists();
  }

  const COMMANDS = {
    consent,
    logout,
    view,
    cart: (itemId) => record("cart", itemId),
    session: (listener) => (sessionListeners.push(listener), sessionId() && listener(sessionId())),
  };

  function recascade(command, value) {
    attempt(() => {
      if (!Object.hasOwn(COMMANDS, command))
        throw new Error(`"${command}" is not one of ${Object.keys(COMMANDS).join(", ")}`);
      COMMANDS[command](value);
    });
  }

  attempt(() => {
    const sheet = new CSSStyleSheet();
    sheet.replaceSync(STYLE);
    document.adoptedStyleSheets = [...document.adoptedStyleSheets, sheet];
  });
  document.addEventListener("visibilitychange", () => {
    send();
    // Back, or a change of tab, may come after a log-out.
    if (!document.hidden && listedSession && listedSession !== sessionId()) reloadLists();
  });
  const early = window.recascade?.queue ?? [];
  window.recascade = recascade;
  if (settings.consent === "true") recascade("consent", true);
  for (const call of early) recascade(...call);
  customElements.define("recascade-list", RecascadeList);
})();
