import { get, latest } from "./api.js";
import { chart } from "./chart.js";
import { card, code, html, notice, quiet, show, table } from "./dom.js";
import { brief, clock, count, day, decimal, duration, moment, percent, plural, rate, short } from "./format.js";

const WINDOWS = {
  QUARTER_HOUR: ["15 minutes", clock, "10 seconds"],
  DAY: ["24 hours", brief, "15 minutes"],
  MONTH: ["30 days", moment, "6 hours"],
  YEAR: ["Year", day, "week"],
};
const LEAST_STEPS = 12;
let chosen = "QUARTER_HOUR";

const changeTitle = ({ rollback, version, time }) =>
  `${rollback ? "the rollback to" : "the change to"} model ${version} (${moment(time)})`;

function tile(title, value, detail, plot) {
  return card(title, html("p", { class: "figure" }, html("strong", {}, value), html("span", {}, detail)), plot);
}

/** The steps from the first traffic on, and what draws a chart over them. */
function timeline({ steps: all, step_seconds: step, time, model_changes: changes }) {
  const isBusy = (one) => one.requests > 0 || one.funnel.lists > 0;
  const steps = all.slice(Math.min(Math.max(all.findIndex(isBusy), 0), all.length - LEAST_STEPS));
  // The present step is still filling, and would look like a drop.
  if (steps.slice(0, -1).some(isBusy)) steps.pop();
  const secondsAfter = (later, one) => (Date.parse(later) - Date.parse(one.start_time)) / 1000;
  const labels = steps.map((one) => WINDOWS[chosen][1](one.start_time));
  const marks = changes
    .map((change) => ({
      place: secondsAfter(change.time, steps[0]) / step - 0.5,
      title: changeTitle(change),
      flagged: change.share_rose,
    }))
    .filter(({ place }) => place >= -0.5);
  const perSecond = (field) => (one) => one[field] / Math.max(1, Math.min(step, secondsAfter(time, one)));
  const over = (title, value, detail, format, readers) => {
    const series = Object.entries(readers).map(([name, read]) => ({ name, values: steps.map(read) }));
    return tile(title, value, detail, chart({ title, labels, series, format, marks }));
  };
  return { over, perSecond, isMarked: marks.length > 0 };
}

function accuracy({ models, live_version: version }) {
  const live = models.find((model) => model.version === version);
  const judged = models.filter((model) => model.verdict && model.promoted).reverse();
  const labels = judged.map((model) => brief(model.create_time));
  // Each model is judged on other events, so only its predecessor on the same events is a fair comparison.
  const series = Object.entries({ new: "verdict", previous: "rival" })
    .map(([name, field]) => ({ name, values: judged.map((model) => model[field]?.ndcg) }))
    .filter(({ values }) => values.some((value) => value != null));
  const detail = !live ? "no model yet" : live.verdict ? "NDCG@10, by model" : "too few events to judge";
  const title = "Offline accuracy";
  return tile(title, decimal(live?.verdict?.ndcg), detail, chart({ title, labels, series, format: decimal }));
}

function tiles({ total }, { over, perSecond }, models) {
  const { funnel } = total;
  return [
    over("Click-through", rate(funnel.click_through), `conversion ${rate(funnel.conversion)}`, percent, {
      clicks: (one) => one.funnel.click_through,
      conversions: (one) => one.funnel.conversion,
    }),
    accuracy(models),
    over("Catalogue coverage", percent(total.coverage), `${plural(total.distinct_items, "item")} shown`, percent, {
      "in each step": (one) => one.coverage,
    }),
    over("Top 1% share", percent(total.top_1_percent_share), "of impressions", percent, {
      share: (one) => one.top_1_percent_share,
    }),
    over("Traffic", short(total.requests), `requests, ${short(funnel.lists)} lists`, (speed) => `${short(speed)}/s`, {
      requests: perSecond("requests"),
    }),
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

function breakdown(kind, funnels) {
  const rows = funnels.map((one) => [
    one.name || "(none)",
    short(one.impressions),
    rate(one.click_through),
    rate(one.conversion),
  ]);
  const title = `By ${kind.toLowerCase()}`;
  return card(title, rows.length ? table(title, [kind, "Shown", "Clicked", "Converted"], rows) : quiet("Nothing yet"));
}

function notices({ total: { funnel }, model_changes: changes }) {
  const risen = changes.filter((change) => change.share_rose);
  return [
    risen.map((change) =>
      notice(
        "warn",
        html("strong", {}, "More bestsellers. "),
        `The top 1% of items went from ${percent(change.share_before)} to ${percent(change.share_after)} `,
        `of impressions after ${changeTitle(change)}.`,
      ),
    ),
    !funnel.lists && notice("", "No list was served in this time. Ask for one at ", code("/v1/recommend"), "."),
    funnel.lists >= 100 &&
      !funnel.clicks &&
      notice("", "No click has been credited. Send each list's ", code("recommendation_id"), " with its events."),
  ];
}

export function overview(root) {
  const body = html("div", { class: "stack" });
  const refresh = latest(
    () => Promise.all([get("v1/admin/overview", { window: chosen }), get("v1/admin/models")]),
    ([data, models]) => {
      const time = timeline(data);
      show(
        body,
        notices(data),
        html("div", { class: "tiles" }, tiles(data, time, models)),
        quiet(
          `Figures are for the whole time, and charts for each ${WINDOWS[chosen][2]}.`,
          time.isMarked && " Dashed lines mark model changes.",
        ),
        html(
          "div",
          { class: "tiles tables" },
          ["Stage", "Source", "Scenario", "Route"].map((kind) => breakdown(kind, data[`${kind.toLowerCase()}s`])),
        ),
      );
    },
  );
  const choices = Object.entries(WINDOWS).map(([name, [label]]) => {
    const change = () => ((chosen = name), refresh());
    return html("label", {}, html("input", { type: "radio", name: "window", checked: name === chosen, change }), label);
  });
  const picker = html("div", { class: "choices", role: "radiogroup", "aria-label": "Time shown" }, choices);
  show(root, html("div", { class: "heading" }, html("h1", {}, "Overview"), picker), body);
  return refresh;
}
