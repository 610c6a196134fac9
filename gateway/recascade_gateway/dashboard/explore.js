import { get, latest, post } from "./api.js";
import { badge, card, html, quiet, show } from "./dom.js";
import { day, decimal, plural } from "./format.js";
import { finder, itemRow, nameOf } from "./items.js";

const STAGES = { COLD: "no history", SPARSE: "a short or unusual history", DENSE: "a long history" };

function form(label, button, submitted) {
  const input = html("input", { "aria-label": label, placeholder: label, autocomplete: "off" });
  const submit = (event) => (event.preventDefault(), submitted(input.value));
  return [html("form", { class: "row", submit }, input, html("button", {}, button)), input];
}

const list = (rows, otherwise) => (rows.length ? html("ol", { class: "items" }, rows) : quiet(otherwise));

function history(userId, user, itemOf) {
  if (!user) return quiet(userId ? "This user has no events or attributes." : "A new visitor, with no history.");
  const rows = user.events.map(({ item_id: id, action, rating, timestamp }) =>
    itemRow(itemOf(id), [[action, rating != null && `rated ${rating}`, day(timestamp)].filter(Boolean).join(" · ")]),
  );
  const attributes = Object.entries(user.attributes).map(([name, value]) => badge(`${name}: ${value}`));
  return [
    html("div", { class: "chips" }, attributes),
    html("h3", {}, user.next_page_token ? `Latest ${rows.length} events` : plural(rows.length, "event")),
    html("div", { class: "tall", tabindex: 0, role: "region", "aria-label": "History" }, list(rows, "None yet.")),
  ];
}

/** The cards of a user and of their list. Clicks made here go into the request, never into the store. */
function userCards(inspect) {
  const state = { user_id: "", recent_item_ids: [], diversity: undefined };
  let before = null;
  const [samples, past, clicks, results] = ["chips", "", "chips", ""].map((name) => html("div", { class: name }));
  const stage = html("p", { class: "stage", role: "status", tabindex: -1 });
  const reading = html("output", { for: "diversity" });
  const input = ({ target }) => change({ diversity: target.valueAsNumber });
  const dial = html("input", { id: "diversity", type: "range", min: 0, max: 1, step: 0.05, input });

  const refresh = latest(() => post("v1/admin/explore/user", state), draw);
  const change = (changed) => (Object.assign(state, changed), refresh());
  const setClicks = (ids) => (stage.focus({ preventScroll: true }), change({ recent_item_ids: ids }));
  const click = (id) => setClicks([...state.recent_item_ids.filter((other) => other !== id), id]);
  const [search, field] = form("User id", "Show", pick);

  function pick(userId) {
    [before, field.value] = [null, userId];
    return change({ user_id: userId, recent_item_ids: [] });
  }

  function result({ item_id: id, explanation: { sources, because_item_ids: reasons } }, itemOf) {
    const because = reasons.length > 0 && `Because of ${reasons.map((reason) => nameOf(itemOf(reason))).join(", ")}`;
    const tags = [before && !before.has(id) && badge("new", "good"), sources.map((source) => badge(source))];
    const more = { class: "link", "aria-label": `Neighbours of ${nameOf(itemOf(id))}`, click: () => inspect(id) };
    return itemRow(itemOf(id), [because, tags], () => click(id), html("button", more, "Neighbours"));
  }

  function draw({ list: listed, user, items, default_diversity: usual }) {
    const itemOf = finder(items);
    reading.value = dial.value = state.diversity ?? usual;
    show(past, history(state.user_id, user, itemOf));
    show(stage, badge(listed.stage, "accent"), ` ${STAGES[listed.stage]} `, listed.degraded && badge("degraded", "bad"));
    const undo = (id) => {
      const click = () => setClicks(state.recent_item_ids.filter((other) => other !== id));
      const name = nameOf(itemOf(id));
      return html("button", { class: "chip on", "aria-label": `Take back the click on ${name}`, click }, `${name} ×`);
    };
    show(clicks, state.recent_item_ids.map(undo));
    show(results, list(listed.items.map((one) => result(one, itemOf)), "There is no item to list."));
    before = new Set(listed.items.map((one) => one.item_id));
  }

  async function start() {
    const { user_ids: ids } = await get("v1/admin/users");
    const chip = (id, label) => html("button", { class: "chip", click: () => pick(id) }, label);
    show(samples, ids.slice(0, 6).map((id) => chip(id, id)), chip("", "New visitor"));
    await pick(field.value || (ids[0] ?? ""));
  }

  const cards = [
    card("User", search, samples, past),
    card(
      "Their list",
      stage,
      html("div", { class: "row dial" }, html("label", { for: "diversity" }, "Diversity"), dial, reading),
      quiet("Click an item to see what would follow. Nothing is stored or counted."),
      clicks,
      results,
    ),
  ];
  return { cards, start, click };
}

/** The card that finds items and shows an item's neighbours. */
function itemCard(pretend) {
  const body = html("div", { tabindex: -1 });
  let ask;
  const load = latest(() => ask(), (content) => show(body, content));
  const open = (asking) => ((ask = asking), load());

  const search = (text) =>
    open(async () => {
      const { items } = await get("v1/items", { search: text.trim(), limit: 12 });
      const row = (item) => itemRow(item, [item.categories.join(" › ")], () => inspect(item.item_id));
      return list(items.map(row), text ? "No title or id holds that text." : "The catalogue is empty.");
    });

  async function inspect(id) {
    await open(async () => {
      const { items, neighbours } = await get("v1/admin/explore/item", { item_id: id });
      const itemOf = finder(items);
      const row = ({ item_id: other, similarity, co_users: users }) =>
        itemRow(itemOf(other), [`Similarity ${decimal(similarity)} · ${plural(users, "user")} in common`], () =>
          inspect(other),
        );
      const add = html("button", { class: "link", click: () => pretend(id) }, "Click as the user");
      return [
        list([itemRow(itemOf(id), [id, itemOf(id).description?.slice(0, 200)], null, add)]),
        html("h3", {}, "Neighbours"),
        html("div", { class: "tall" }, list(neighbours.map(row), "No user has had this item and another yet.")),
      ];
    });
    body.focus();
  }

  return { node: card("Item", form("Search by title or id", "Search", search)[0], body), search, inspect };
}

export function explore(root) {
  const item = itemCard((id) => user.click(id));
  const user = userCards(item.inspect);
  const cards = html("div", { class: "explore" }, user.cards, item.node);
  show(root, html("div", { class: "heading" }, html("h1", {}, "Explore")), cards);
  let started = false;
  return async () => {
    if (!started) await Promise.all([user.start(), item.search("")]);
    started = true;
  };
}
