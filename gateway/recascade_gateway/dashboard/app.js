// Switches between the pages, keeps the open one fresh, and asks for the key.

import { ApiError, get, hasKey, keepKey } from "./api.js";
import { html, show } from "./dom.js";
import { experiments } from "./experiments.js";
import { explore } from "./explore.js";
import { models } from "./models.js";
import { overview } from "./overview.js";

/** Each page draws its frame into the node that it is given, and returns what refreshes its data. */
const PAGES = { overview, explore, models, experiments };
const REFRESH_MS = 5000;

const [main, health, simulated, problem, signIn, key] = "main #health #simulated #problem #sign-in #key"
  .split(" ")
  .map((selector) => document.querySelector(selector));
let refreshPage, timer, isLabelled, failedRefresh;

function report(error) {
  if (error.needsKey) {
    [signIn.hidden, main.hidden] = [false, true];
    key.focus();
  }
  problem.textContent = `${error.message[0].toUpperCase()}${error.message.slice(1)}.`;
  problem.hidden = Boolean(error.needsKey) && !hasKey();
}

async function showHealth() {
  const { services } = await get("readyz").catch(() => ({}));
  const light = ([name, up]) => html("li", { class: up ? "up" : "down" }, name, html("span", {}, up ? " up" : " down"));
  show(health, Object.entries({ gateway: Boolean(services), ...services }).map(light));
}

async function refresh() {
  if (!document.hidden) {
    try {
      await Promise.all([showHealth(), signIn.hidden && refreshPage()]);
      if (!isLabelled && signIn.hidden) {
        simulated.hidden = !(await get("v1/admin/overview", { window: "YEAR" })).simulated;
        isLabelled = true;
      }
      if (failedRefresh && signIn.hidden) [problem.hidden, failedRefresh] = [true, false];
    } catch (error) {
      failedRefresh = true;
      report(error);
    }
  }
  clearTimeout(timer);
  timer = setTimeout(refresh, REFRESH_MS);
}

function open() {
  const name = Object.keys(PAGES).find((page) => `#${page}` === location.hash) ?? "overview";
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  refreshPage = PAGES[name](main);
  problem.hidden = true;
  refresh();
}

signIn.addEventListener("submit", (event) => {
  event.preventDefault();
  keepKey(key.value.trim());
  [key.value, signIn.hidden, main.hidden] = ["", true, false];
  open();
});
// A button's failure stays on show until the operator does something else.
addEventListener("unhandledrejection", (event) => {
  if (!(event.reason instanceof ApiError)) return;
  event.preventDefault();
  report(event.reason);
});
main.addEventListener("click", () => (problem.hidden ||= !failedRefresh));
document.addEventListener("visibilitychange", refresh);
addEventListener("hashchange", open);
open();
