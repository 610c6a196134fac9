// What the lists have led to, and how the service has run, over a window of time.

import { address, go } from "./address.js";
import { advice, changeTitle } from "./advice.js";
import { watch } from "./api.js";
import { chart } from "./chart.js";
import { html } from "./dom.js";
import { brief, clock, count, day, decimal, duration, moment, money, percent, plural, rate, short } from "./format.js";
import { NDCG, SOURCES, STAGES } from "./glossary.js";
import { badge, card, heading, loaded, quiet, small, table } from "./widgets.js";

const WINDOWS = {
  QUARTER_HOUR: { name: "15 minutes", label: clock, step: "10 seconds" },
  DAY: { name: "24 hours", label: brief, step: "15 minutes" },
  MONTH: { name: "30 days", label: moment, step: "6 hours" },
  YEAR: { name: "Year", label: day, step: "week" },
};
const LEAST_STEPS = 12;

function tile(value, detail, spec) {
  return card(
    spec.title,
    html("p", { class: "figure" }, html("strong", {}, value), html("span", {}, detail)),
    chart(spec),
  );
}

/** Makes what draws a tile with a chart over the steps, from the first traffic up to the present step. */
function tilesOverTime({ steps: all, step_seconds: seconds, model_changes: changes }, label) {
  const first = all.findIndex((period) => period.seconds > 0);
  const periods = all.slice(Math.max(0, Math.min(first, all.length - LEAST_STEPS)));
  const steps = periods.map(({ start_time: id }) => ({ id, label: label(id) }));
  const marks = changes
    .map((change) => ({
      place: (Date.parse(change.time) - Date.parse(steps[0].id)) / 1000 / seconds - 0.5,
      title: changeTitle(change),
      flagged: change.share_rose,
    }))
    .filter(({ place }) => place >= -0.5);
  return (title, value, detail, format, readers) => {
    const valuesOf = (read) => periods.map((period) => (period.seconds > 0 ? read(period) : null));
    const series = Object.entries(readers).map(([name, read]) => ({ name, values: valuesOf(read) }));
    return tile(value, detail, { title, steps, series, format, marks, endsNow: true });
  };
}

function accuracy({ models = [], live_version: version } = {}) {
  const live = models.find((model) => model.version === version);
  const judged = models.filter((model) => model.verdict && model.promoted).reverse();
  const steps = judged.map((model) => ({ id: model.version, label: brief(model.create_time) }));
  // Each model is judged on other events, so only its predecessor on the same events is a fair comparison.
  const series = Object.entries({ new: "verdict", previous: "rival" })
    .map(([name, field]) => ({ name, values: judged.map((model) => model[field]?.ndcg) }))
    .filter(({ values }) => values.some((value) => value != null));
  const detail = !live ? "no model yet" : live.verdict ? "NDCG@10, by model" : "too few events to judge";
  return tile(decimal(live?.verdict?.ndcg), detail, { title: "Offline accuracy", steps, series, format: decimal });
}

function resultTiles(total, over, models) {
  const { funnel } = total;
  return [
    over("Credited revenue", short(funnel.revenue), plural(funnel.conversions, "purchase"), short, {
      revenue: (one) => one.funnel.revenue,
    }),
    over("Click-through", rate(funnel.click_through), plural(funnel.clicks, "click"), percent, {
      clicks: (one) => one.funnel.click_through,
      purchases: (one) => one.funnel.conversion,
    }),
    accuracy(models),
    over("Catalogue coverage", percent(total.coverage), `${plural(total.distinct_items, "item")} shown`, percent, {
      coverage: (one) => one.coverage,
    }),
    over("Top 1% share", percent(total.top_1_percent_share), "of what was shown", percent, {
      share: (one) => one.top_1_percent_share,
    }),
  ];
}

function serviceTiles(total, over) {
  return [
    over(
      "Traffic",
      short(total.requests),
      `requests, ${short(total.funnel.lists)} lists`,
      (speed) => `${short(speed)}/s`,
      {
        requests: (one) => one.requests_per_second,
      },
    ),
    over("Latency", duration(total.median_latency_seconds), `p99 ${duration(total.p99_latency_seconds)}`, duration, {
      median: (one) => one.median_latency_seconds,
      p99: (one) => one.p99_latency_seconds,
    }),
    over("Freshness lag", duration(total.lag_seconds), "at worst", duration, { lag: (one) => one.lag_seconds }),
    over(
      "Failed requests",
      short(total.failed_requests),
      `${short(total.degraded_lists)} degraded, ${short(total.refused_requests)} refused`,
      count,
      { failed: (one) => one.failed_requests, degraded: (one) => one.degraded_lists },
    ),
  ];
}

function breakdown(kind, funnels, explanation, meanings = {}) {
  const rows = funnels.map((one) => [
    [one.name || "(none)", Object.hasOwn(meanings, one.name) && small(meanings[one.name])],
    [count(one.impressions), one.seen > 0 && small(`${count(one.seen)} seen`)],
    [count(one.clicks), small(rate(one.click_through))],
    [count(one.conversions), small(rate(one.conversion))],
    money(one.revenue),
  ]);
  const title = `By ${kind.toLowerCase()}`;
  const headings = [kind, "Items listed", "Clicks", "Purchases", "Revenue"];
  return card(title, quiet(explanation), rows.length ? table(title, headings, rows) : quiet("Nothing yet"));
}

const sourceRow = ({ name, error, overdue, summary, last_success_time: time }) => [
  [name, small(summary)],
  time ? moment(time) : "never",
  error ? badge("failing", "bad") : overdue ? badge("not followed", "warn") : badge("followed", "good"),
];

function figures(data, status, models, { label, step }) {
  const over = tilesOverTime(data, label);
  return [
    html("div", { class: "stack" }, advice(status, data)),
    html("div", { class: "tiles five" }, resultTiles(data.total, over, models)),
    html("div", { class: "tiles four" }, serviceTiles(data.total, over)),
    quiet(
      `Figures are for the whole time, and charts for each ${step}; the last step is still filling. `,
      data.model_changes.length > 0 && "Dashed lines mark model changes. ",
      "A purchase is credited to the visitor's last click on that item, and rates are per item listed. ",
      "The top 1% share is of the places that the most-shown 1% of items took. ",
      NDCG,
    ),
    html(
      "div",
      { class: "columns" },
      breakdown("Scenario", data.scenarios, "A scenario is a named set of rules for one place on your site."),
      breakdown("Route", data.routes, "A route is the kind of list that was asked for."),
      breakdown(
        "Source",
        data.sources,
        "Sources find the candidates. An item that several found counts for each.",
        SOURCES,
      ),
      breakdown("Stage", data.stages, "How much was known about the visitor, on recommend and rank.", STAGES),
      status?.sources.length > 0 &&
        card("Followed data", table("Followed data", ["From", "Last read", "State"], status.sources.map(sourceRow))),
    ),
  ];
}

export function overview(query, status) {
  const chosen = Object.hasOwn(WINDOWS, query.get("window")) ? query.get("window") : "QUARTER_HOUR";
  const choices = Object.entries(WINDOWS).map(([window, { name }]) => {
    const onchange = () => go(address("overview", { window }));
    return html(
      "label",
      {},
      html("input", { type: "radio", name: "window", checked: window === chosen, onchange }),
      name,
    );
  });
  const models = watch("v1/admin/models").data ?? undefined;
  return [
    heading("Overview", html("div", { class: "choices", role: "radiogroup", "aria-label": "Time shown" }, choices)),
    loaded(watch("v1/admin/overview", { window: chosen }), (data) =>
      figures(data, status.data, models, WINDOWS[chosen]),
    ),
  ];
}
