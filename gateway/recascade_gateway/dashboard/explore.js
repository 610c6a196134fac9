// What one user gets, and what is known of one item. Clicks tried here go into the address, never into the store.

import { address, changed, go } from "./address.js";
import { load, refresh } from "./api.js";
import { html } from "./dom.js";
import { count, day, dayAndTime, decimal, money, plural, sentence } from "./format.js";
import { STAGES } from "./glossary.js";
import { degraded, finder, itemList, itemRow, nameOf, reasons, sourcesKey, stateOf, summary } from "./items.js";
import { badge, button, card, chips, form, heading, loaded, notice, quiet, small } from "./widgets.js";

const PAGE = 24;
const NEIGHBOURS = 10;
const SAMPLE_USERS = 6;

const toItem = (id) => changed({ item: id, search: null, pages: null });
const toUser = (id) => address("explore", { user: id.trim() });

/** The user's list as it would be after a click on this item. */
function afterClick(query, id) {
  const clicks = [...query.getAll("click").filter((other) => other !== id), id];
  return changed({ user: query.get("user") ?? "", click: clicks, item: null });
}

function searchBox(label, action, value, to) {
  const field = html("input", { name: "text", value, "aria-label": label, placeholder: label, autocomplete: "off" });
  const submitted = ({ text }) => (go(to(text)), refresh(true));
  return form({ class: "row", key: label, role: "search" }, submitted, field, html("button", {}, action));
}

function history(userId, { user, ...answer }) {
  if (!user) return quiet(userId ? "This user has no events or attributes." : "A new visitor, with no history.");
  const itemOf = finder(answer);
  const rows = user.events.map(({ item_id: id, action, rating, value, timestamp }) => {
    const parts = [action, rating != null && `rated ${rating}`, value != null && money(value), day(timestamp)];
    return itemRow(itemOf(id), [parts.filter(Boolean).join(" · ")], { href: id && toItem(id) });
  });
  return [
    chips(Object.entries(user.attributes).map(([name, value]) => badge(`${name}: ${value}`))),
    html("h3", {}, user.next_page_token ? `Latest ${rows.length} events` : plural(rows.length, "event")),
    html("div", { class: "tall" }, itemList(rows, "None yet.")),
  ];
}

function theirList(query, { list, default_diversity: usual, ...answer }) {
  const [itemOf, clicks] = [finder(answer), query.getAll("click")];
  const value = query.get("diversity") ?? String(usual);
  const oninput = ({ target }) => go(changed({ diversity: target.value }), { replace: true });
  const dial = html("input", { id: "diversity", type: "range", min: 0, max: 1, step: 0.05, value, oninput });
  const takeBack = (id) => {
    const name = nameOf(itemOf(id));
    const onclick = () => go(changed({ click: clicks.filter((other) => other !== id) }));
    return button(`${name} ×`, onclick, { class: "chip on", key: id, "aria-label": `Take back the click on ${name}` });
  };
  const rows = list.items.map(({ item_id: id, explanation }) => {
    const label = `Try a click on ${nameOf(itemOf(id))}`;
    const after = button("Try a click", () => go(afterClick(query, id)), { class: "link", "aria-label": label });
    return itemRow(itemOf(id), reasons(explanation, itemOf), { href: toItem(id), after });
  });
  return [
    degraded(list),
    html(
      "p",
      { class: "stage quiet", role: "status" },
      "Stage ",
      badge(list.stage, "accent"),
      ` ${STAGES[list.stage]}`,
    ),
    html("div", { class: "row dial" }, html("label", { for: "diversity" }, "Diversity"), dial, html("span", {}, value)),
    chips(clicks.map(takeBack)),
    itemList(rows, "There is no item to list."),
    sourcesKey(list),
    quiet("Try a click to see what would follow. Nothing is stored or counted."),
  ];
}

function userView(query) {
  const userId = query.get("user");
  const request = {
    user_id: userId,
    recent_item_ids: query.getAll("click"),
    diversity: query.has("diversity") ? Number(query.get("diversity")) : undefined,
  };
  const answer = load("v1/admin/explore/user", request, { method: "POST", subject: userId });
  return html(
    "div",
    { class: "columns user", key: `user ${userId}` },
    card(
      userId ? `User ${userId}` : "New visitor",
      loaded(answer, (data) => history(userId, data)),
    ),
    card(
      "Their list",
      loaded(answer, (data) => theirList(query, data)),
    ),
  );
}

function facts(item) {
  const times = [
    ["published", item.publish_time],
    ["expires", item.expire_time],
  ].map(([name, time]) => [name, time && dayAndTime(time)]);
  const pairs = [
    ["id", item.item_id],
    ["categories", item.categories],
    ["tags", item.tags],
    ...times,
    ...Object.entries(item.attributes),
  ];
  const texts = pairs.map(([name, value]) => [name, [value ?? []].flat().join(", ")]).filter(([, text]) => text);
  return html(
    "dl",
    { class: "facts" },
    texts.map(([name, text]) => [html("dt", {}, name), html("dd", { title: text }, text)]),
  );
}

function details(query, answer) {
  const itemOf = finder(answer);
  const item = itemOf(query.get("item"));
  const relative = (id) => {
    const { attributes = {} } = itemOf(id);
    const own = Object.entries(attributes).filter(([name, value]) => name !== "in_stock" && !/^https?:/.test(value));
    const text = own.map((pair) => pair.join(": ")).join(" · ");
    return itemRow(itemOf(id), [text, stateOf(itemOf(id))], { href: toItem(id) });
  };
  const { variant_ids: variants, variant_count: all } = answer;
  return [
    itemList([itemRow(item, [])]),
    item.unlisted
      ? notice("warn", "Not listed. ", sentence(item.unlisted))
      : notice("good", "Lists may show this item."),
    item.description && html("p", { class: "description quiet" }, item.description),
    facts(item),
    item.parent_id && [html("h3", {}, "A variant of"), itemList([relative(item.parent_id)])],
    all > 0 &&
      html(
        "h3",
        {},
        all > variants.length ? `The first ${variants.length} of ${count(all)} variants` : plural(all, "variant"),
      ),
    all > 0 && html("div", { class: "tall" }, itemList(variants.map(relative))),
    chips(
      html(
        "a",
        { class: "chip", href: afterClick(query, item.item_id) },
        `Try a click as ${query.get("user") || "a new visitor"}`,
      ),
      html("a", { class: "chip", href: address("rules", { item: item.item_id }) }, "Preview rules for it"),
    ),
  ];
}

function similarCard(title, id, kind) {
  const answer = load("v1/admin/preview", { list: { similar: { item_ids: [id], kind } } }, { method: "POST" });
  const draw = ({ list, ...named }) => {
    const itemOf = finder(named);
    const row = ({ item_id: other, explanation }) =>
      itemRow(itemOf(other), [summary(itemOf(other)), reasons(explanation, itemOf)[1]], { href: toItem(other) });
    return [degraded(list), itemList(list.items.map(row), "Nothing yet."), sourcesKey(list)];
  };
  return card(title, loaded(answer, draw));
}

function neighbours(answer) {
  if (answer.degraded) return notice("warn", "The candidate service is out of reach.");
  const itemOf = finder(answer);
  const row = ({ item_id: id, similarity, co_users: users }) =>
    itemRow(itemOf(id), [`${plural(users, "user")} in common`, `Similarity ${decimal(similarity)}`], {
      href: toItem(id),
    });
  return [
    quiet(
      "Plain counts, before any ranking. A user is in common if they had both items within the linked window, close together in their history.",
    ),
    itemList(answer.neighbours.slice(0, NEIGHBOURS).map(row), "No user has had this item and another yet."),
  ];
}

function itemView(query) {
  const id = query.get("item");
  const answer = load("v1/admin/explore/item", { item_id: id });
  return html(
    "div",
    { class: "columns four", key: `item ${id}` },
    card(
      "Item",
      loaded(answer, (data) => details(query, data)),
    ),
    answer.data && [
      similarCard("Alike", id, "ALIKE"),
      similarCard("Bought together", id, "BOUGHT_TOGETHER"),
      card("Neighbours", neighbours(answer.data)),
    ],
  );
}

function searchView(query) {
  const [search, wanted] = [query.get("search") ?? "", Number(query.get("pages")) || 1];
  const pages = [load("v1/items", { search, limit: PAGE })];
  const nextToken = () => pages.at(-1).data?.next_page_token;
  while (pages.length < wanted && nextToken())
    pages.push(load("v1/items", { search, limit: PAGE, page_token: nextToken() }));
  const draw = ({ total_size: total }) => {
    const items = pages.flatMap(({ data }) => data?.items ?? []);
    const row = (item) =>
      itemRow(item, [[stateOf(item), summary(item)], item.title && `id ${item.item_id}`], {
        href: toItem(item.item_id),
      });
    const more = button("Show more", () => go(changed({ pages: pages.length + 1 }), { replace: true }));
    return [
      html(
        "div",
        { class: "found" },
        itemList(items.map(row), search ? "No title or id has these words." : "The catalogue is empty."),
      ),
      items.length > 0 &&
        html(
          "div",
          { class: "row" },
          total > 0 && small(`${count(items.length)} of ${count(total)}`),
          nextToken() && more,
        ),
    ];
  };
  return card(search ? `Items that match “${search}”` : "The catalogue", loaded(pages[0], draw));
}

export function explore(query) {
  const samples = (load("v1/admin/users").data?.user_ids ?? []).slice(0, SAMPLE_USERS);
  const chip = (id, label) => html("a", { class: "chip", key: id, href: toUser(id) }, label);
  const toSearch = (text) => changed({ search: text.trim(), item: null, pages: null });
  const view = query.has("item") ? itemView : query.has("user") && !query.has("search") ? userView : searchView;
  return [
    heading(
      "Explore",
      html(
        "div",
        { class: "searches" },
        searchBox("Search by title or id", "Search", query.get("search") ?? "", toSearch),
        searchBox("User id", "Show", query.get("user") ?? "", toUser),
      ),
    ),
    chips(
      small("See the list of"),
      chip("", "a new visitor"),
      samples.map((id) => chip(id, id)),
    ),
    view(query),
  ];
}
