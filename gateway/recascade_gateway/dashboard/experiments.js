import { get, latest } from "./api.js";
import { badge, card, code, html, quiet, show, table, whenChanged } from "./dom.js";
import { count, decimal, moment, percent, rate, signed } from "./format.js";

const points = (difference) => signed(100 * difference);
const METRICS = [
  { metric: "click_through", title: "Click-through", format: rate, gap: points, unit: " points" },
  { metric: "conversion", title: "Conversion", format: rate, gap: points, unit: " points" },
  { metric: "clicks_per_list", title: "Clicks per list", format: decimal, gap: signed, unit: "" },
];
const EXAMPLE = `[scenarios.home]

[scenarios.home_varied]
diversity = 0.6

[experiments.more_variety]
scenario = "home"
arms = [
  { name = "control", scenario = "home" },
  { name = "varied", scenario = "home_varied" },
]`;

/** The interval as a bar about a line at zero. */
function bar({ low, high }, tone) {
  const reach = 2.2 * Math.max(-low, high) || 1;
  const style = { left: `${50 + (100 * low) / reach}%`, width: `${(100 * (high - low)) / reach}%` };
  return html("span", { class: "interval", "aria-hidden": "true" }, html("span", { class: tone, style }));
}

function comparison(found, { gap, unit }) {
  if (!found) return badge("too little data");
  const [verdict, tone] = !found.significant
    ? ["no clear difference", ""]
    : found.difference > 0
      ? ["higher", "good"]
      : ["lower", "bad"];
  const interval = html("small", {}, `95% interval ${gap(found.low)} to ${gap(found.high)}`);
  return [badge(verdict, tone), ` ${gap(found.difference)}${unit}`, bar(found, tone), interval];
}

function experiment({ name, scenario, start_time: start, arms }) {
  const rows = arms.map(({ funnel, share, scenario }) => [
    [funnel.name, html("small", {}, `${percent(share)} of users get ${scenario || "the defaults"}`)],
    count(funnel.lists),
    ...METRICS.map(({ metric, format }) => format(funnel[metric])),
  ]);
  const against = ({ funnel, differences }) => [
    html("h3", {}, `${funnel.name} against ${arms[0].funnel.name}`),
    html(
      "dl",
      { class: "differences" },
      METRICS.map((one) => {
        const found = differences.find(({ metric }) => metric === one.metric);
        return html("div", {}, html("dt", {}, one.title), html("dd", {}, comparison(found, one)));
      }),
    ),
  ];
  const whose = scenario ? ["Requests for the scenario ", code(scenario)] : "Requests that name no scenario";
  return card(
    name,
    quiet(whose, start ? `, since ${moment(start)}.` : ". There has been none yet."),
    table(`Arms of ${name}`, ["Arm", "Lists", ...METRICS.map(({ title }) => title)], rows),
    arms.slice(1).map(against),
  );
}

export function experiments(root) {
  const body = html("div", { class: "stack" });
  const none = card("No experiment is running", quiet("Add one to the config file:"), html("pre", {}, EXAMPLE));
  const caution = quiet("Choose the metric and the length of a test beforehand: stopping when it looks clear misleads.");
  show(root, html("div", { class: "heading" }, html("h1", {}, "Experiments")), body);
  return latest(
    () => get("v1/admin/experiments"),
    whenChanged(({ experiments: all }) => show(body, all.length ? [all.map(experiment), caution] : none)),
  );
}
