// What each arm of an experiment has earned per visitor, and whether the arms really differ.

import { watch } from "./api.js";
import { html } from "./dom.js";
import { count, decimal, moment, money, percent, plural, rate, signed } from "./format.js";
import { badge, card, code, heading, loaded, notice, quiet, small, strong, table } from "./widgets.js";

const POINTS = { scale: 100, unit: " points" };
const METRICS = [
  { metric: "revenue_per_visitor", title: "Revenue per visitor" },
  { metric: "orders_per_visitor", title: "Orders per visitor" },
  { metric: "buyers_per_visitor", title: "Visitors who bought", ...POINTS },
  { metric: "click_through", title: "Click-through", ...POINTS, needsLists: true },
  { metric: "conversion", title: "Credited purchases per item listed", ...POINTS, needsLists: true },
  { metric: "clicks_per_list", title: "Clicks per list", needsLists: true },
];

/** The interval as a bar about a line at zero. */
function bar({ low, high }, tone) {
  const reach = 2.2 * Math.max(-low, high) || 1;
  const style = { left: `${50 + (100 * low) / reach}%`, width: `${(100 * (high - low)) / reach}%` };
  return html("span", { class: "interval", "aria-hidden": "true" }, html("span", { class: tone, style }));
}

function comparison(found, { scale = 1, unit = "" }) {
  if (!found) return badge("too little data");
  const { difference, low, high, relative, significant } = found;
  const [verdict, tone] = !significant
    ? ["no clear difference", ""]
    : difference > 0
      ? ["higher", "good"]
      : ["lower", "bad"];
  return [
    badge(verdict, tone),
    ` ${signed(scale * difference)}${unit}`,
    relative != null && ` (${signed(100 * relative)}%)`,
    bar(found, tone),
    small(`95% interval ${signed(scale * low)} to ${signed(scale * high)}`),
  ];
}

function against(control, { funnel, differences, external }) {
  const box = (one) => {
    const found = differences.find(({ metric }) => metric === one.metric);
    return html("div", {}, html("dt", {}, one.title), html("dd", {}, comparison(found, one)));
  };
  const metrics = METRICS.filter(({ needsLists }) => !needsLists || !(external || control.external));
  return [
    html("h3", {}, `${funnel.name} against ${control.funnel.name}`),
    html("dl", { class: "differences" }, metrics.map(box)),
  ];
}

const armRow = ({ funnel, ...arm }) => [
  [
    funnel.name,
    small(`${percent(arm.share)} get ${arm.external ? "no list from Recascade" : arm.scenario || "the defaults"}`),
  ],
  count(arm.visitors),
  [count(arm.buyers), small(rate(arm.buyers_per_visitor))],
  [count(arm.orders), small(`${decimal(arm.orders_per_visitor)} each`)],
  [money(arm.revenue), small(`${money(arm.revenue_per_visitor)} each`)],
  count(funnel.lists),
  [count(funnel.clicks), small(rate(funnel.click_through))],
];

function experiment({ name, scenario, start_time: start, arms, winner, ...result }, ended) {
  const whose = scenario ? ["Requests for the scenario ", code(scenario)] : "Requests that name no scenario";
  const when = !start
    ? ". No visitor has taken part yet."
    : ended
      ? `, from ${moment(start)} to ${moment(result.last_list_time)}.`
      : `, since ${moment(start)}.`;
  const nameless = result.lists_without_visitor;
  return card(
    ended ? `${name} (ended)` : name,
    quiet(whose, when),
    nameless > 0 &&
      notice(
        start ? "" : "warn",
        `${plural(nameless, "request")} had no `,
        code("user_id"),
        " or ",
        code("session_id"),
        ". Such requests take no part.",
      ),
    result.sample_ratio_mismatch &&
      notice(
        "bad",
        strong("The arms' sizes do not match their weights. "),
        "Something is losing or adding visitors in one arm, such as a cache or a bot, so do not trust these figures.",
      ),
    winner && notice("good", strong(`${winner} is ahead, `), "by more than chance explains."),
    table(`Arms of ${name}`, ["Arm", "Visitors", "Buyers", "Orders", "Revenue", "Lists", "Clicks"], arms.map(armRow)),
    arms.slice(1).map((arm) => against(arms[0], arm)),
  );
}

export function experiments() {
  const rules = html("a", { href: "#rules" }, "Rules");
  const draw = ({ experiments: running, ended }) => [
    running.length === 0 && card("No experiment is running", quiet("Start one between two scenarios on ", rules, ".")),
    running.map((one) => experiment(one, false)),
    ended.map((one) => experiment(one, true)),
    running.length + ended.length > 0 &&
      quiet(
        "Orders and revenue are all of a visitor's from their assignment on, whether a list led to them or not. ",
        "The intervals hold however often you look, so you may stop as soon as one leaves out zero.",
      ),
  ];
  return [heading("Experiments"), loaded(watch("v1/admin/experiments"), draw)];
}
