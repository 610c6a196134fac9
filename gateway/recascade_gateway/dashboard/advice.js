// What the Overview has to say before its figures: the next step in setting up, and whatever needs attention.

import { html } from "./dom.js";
import { moment, percent, plural, sentence } from "./format.js";
import { code, notice, strong } from "./widgets.js";

export const changeTitle = ({ rollback, version, time }) =>
  `${rollback ? "the rollback to" : "the change to"} model ${version} (${moment(time)})`;

/** The steps of setting up, in order, each under the field of the status that says it is done. */
const STEPS = {
  has_data: () => [
    "The store is empty.",
    ["Import your data with ", code("recascade import --events orders.csv --items products.csv")],
    [", or see a shop at work with ", code("recascade demo"), "."],
  ],
  has_events: () => [
    "There are items, but no events.",
    ["Import them with ", code("recascade import --events orders.csv"), ", or send them to ", code("/v1/events"), "."],
  ],
  has_model: () => [
    "No model has been trained yet.",
    "Run ",
    code("recascade train"),
    ", or press Train now on ",
    html("a", { href: "#models" }, "Models"),
    ".",
  ],
  has_lists: () => [
    "No list has been served yet.",
    ["Put ", code("<recascade-list>"), " on a page that loads ", code(new URL("recascade.js", location).href)],
    [", or ask ", code("/v1/recommend"), " from your back end."],
  ],
  has_clicks: () => [
    "No click has been credited yet.",
    [code("recascade.js"), " sends clicks once the page signals consent. "],
    ["From your own code, send the list's ", code("recommendation_id"), " with the click."],
  ],
  has_purchases: () => [
    "No purchase has been credited yet.",
    ["If you sell, send each order to ", code("/v1/events"), " with its ", code("value"), " and the visitor's id."],
  ],
};

function nextStep(status, funnel) {
  const step = Object.keys(STEPS).find((field) => !status[field]);
  if (!step) return !funnel.lists && notice("", "No list was served in this time.");
  const [title, ...advice] = STEPS[step]();
  return notice("", strong(`${title} `), advice);
}

function sourceTrouble({ name, error, overdue, last_success_time: time }) {
  const age = time ? ` Its data is from ${moment(time)}.` : " It has never been read.";
  if (error) return notice("bad", strong(`The source ${name} is failing. `), sentence(error), age);
  const remedy = [
    "It needs ",
    code("recascade serve"),
    " or ",
    code("recascade train --watch"),
    " running with its config.",
  ];
  return overdue && notice("warn", strong(`Nothing is following the source ${name}. `), remedy, age);
}

const risenShare = (change) =>
  notice(
    "warn",
    strong("More bestsellers. "),
    `The most-shown 1% of items went from ${percent(change.share_before)} to ${percent(change.share_after)} `,
    `of places after ${changeTitle(change)}.`,
  );

export function advice(status, { total, model_changes: changes }) {
  const { degraded_lists: degraded } = total;
  return [
    status?.sources.map(sourceTrouble),
    degraded > 0 &&
      notice(
        "warn",
        strong(`${plural(degraded, "degraded list")}. `),
        "A service or the store was out of reach, and a fallback answered.",
      ),
    changes.filter((change) => change.share_rose).map(risenShare),
    status && nextStep(status, total.funnel),
  ];
}
