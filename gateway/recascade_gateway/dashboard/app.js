// The frame around the pages: which one is open, the health lights, problems, and the key.

import { here } from "./address.js";
import { ApiError, drawing, hasKey, redraw, refresh, useKey, watch } from "./api.js";
import { html, show } from "./dom.js";
import { experiments } from "./experiments.js";
import { explore } from "./explore.js";
import { clock, sentence } from "./format.js";
import { models } from "./models.js";
import { overview } from "./overview.js";
import { rules } from "./rules.js";

/** Each page takes the fields of its address and the server's status, and returns its nodes. */
const PAGES = { overview, explore, rules, experiments, models };
const REFRESH_MS = 5000;

const [main, health, simulated, problem, signIn, key, signOut] =
  "main #health #simulated #problem #sign-in #key #sign-out"
    .split(" ")
    .map((selector) => document.querySelector(selector));
/** A button's failure stays on show until the operator does something else. */
let failedAction = null;
let isDrawDue = false;

function lights({ data, error }) {
  if (!data && !error) return [];
  const light = ([name, up]) => html("li", { class: up ? "up" : "down" }, name, html("span", {}, up ? " up" : " down"));
  return Object.entries(error ? { gateway: false } : { gateway: true, ...data.services }).map(light);
}

function drawPage() {
  const { page, query } = here();
  const name = Object.hasOwn(PAGES, page) ? page : "overview";
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  document.title = `${name[0].toUpperCase()}${name.slice(1)} · Recascade`;
  show(health, lights(watch("readyz")));
  const status = watch("v1/admin/status");
  const needsKey = Boolean(status.error?.needsKey);
  const isAsking = needsKey && signIn.hidden;
  [signIn.hidden, signOut.hidden, simulated.hidden] = [
    !needsKey,
    needsKey || !hasKey(),
    needsKey || !status.data?.simulated,
  ];
  if (isAsking) key.focus();
  const isKnown = status.data || status.error;
  show(main, isKnown && !needsKey && html("div", { class: "page", key: name }, PAGES[name](query, status)));
}

function draw() {
  isDrawDue = false;
  const failed = drawing(drawPage).filter(
    ({ error }) => error && !error.isAboutRequest && (hasKey() || !error.needsKey),
  );
  const times = failed.filter(({ data }) => data && signIn.hidden).map(({ time }) => time);
  const error = failedAction ?? failed[0]?.error;
  show(
    problem,
    error && sentence(error.message),
    times.length > 0 && ` What you see is from ${clock(Math.min(...times))}.`,
  );
  problem.hidden = !error;
  main.classList.toggle("stale", times.length > 0);
}

addEventListener("redraw", () => {
  if (!isDrawDue) queueMicrotask(draw);
  isDrawDue = true;
});
addEventListener("hashchange", () => ((failedAction = null), redraw()));
addEventListener("unhandledrejection", (event) => {
  if (!(event.reason instanceof ApiError)) return;
  event.preventDefault();
  failedAction = event.reason;
  redraw();
});
addEventListener("click", ({ target }) => {
  if (target.closest("a[href^='#']")) scrollTo(0, 0);
  if (failedAction) ((failedAction = null), redraw());
});
signIn.addEventListener("submit", (event) => {
  event.preventDefault();
  useKey(key.value.trim());
  key.value = "";
});
signOut.addEventListener("click", () => useKey(null));

const refreshIfSeen = () => document.hidden || refresh();
document.addEventListener("visibilitychange", refreshIfSeen);
addEventListener("online", refreshIfSeen);
setInterval(refreshIfSeen, REFRESH_MS);
redraw();
