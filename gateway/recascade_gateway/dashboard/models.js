// The trained models, how each of their lists did, and the buttons that train and roll back.

import { address } from "./address.js";
import { change, isChanging, watch } from "./api.js";
import { html } from "./dom.js";
import { count, decimal, duration, moment, percent, sentence } from "./format.js";
import { NDCG, TASKS } from "./glossary.js";
import { badge, button, card, code, heading, loaded, notice, quiet, row, small, table } from "./widgets.js";

function trainingNotice({ training, trains_here: here, failure }) {
  const watching = code("recascade train --watch");
  if (training === "RUNNING") return notice("", "A training, or the store's upkeep, is under way.");
  if (training === "ASKED" && here) return notice("", "A training has been asked for, and starts in a moment.");
  if (training === "ASKED") return notice("", "A training has been asked for. It starts if ", watching, " is running.");
  if (failure) return notice("bad", `The latest training failed. ${sentence(failure)}`);
  if (training === "UNANSWERED" && here)
    return notice("warn", "The training has not started. An import may be holding it up.");
  if (training === "UNANSWERED")
    return notice("warn", "Nothing has taken up the training. Run ", code("recascade train"), " or ", watching, ".");
  return (
    !here && notice("", "This server does not train in the background, so “Train now” needs ", watching, " running.")
  );
}

function standing(model, live) {
  if (model.version === live) return badge("live", "good");
  if (!model.promoted) return badge("held back", "warn");
  return badge(model.kept ? "kept" : "deleted");
}

const MEASURES = ["NDCG@10", "Coverage", "Top 1% share"];

function measures(metrics, champion) {
  const measure = (field, format) => [format(metrics?.[field]), champion && small(`was ${format(champion[field])}`)];
  return [measure("ndcg", decimal), measure("coverage", percent), measure("top_1_percent_share", percent)];
}

function taskResults({ version, tasks }) {
  const rows = tasks.map(({ task, metrics, champion, baseline_ndcg: baseline, learned }) => [
    TASKS[task] ?? task,
    learned ? "learned" : "fixed blend",
    count(metrics?.questions ?? 0),
    decimal(baseline),
    ...measures(metrics, champion),
  ]);
  return card(
    `Each list of model ${version}`,
    rows.length
      ? table("Lists", ["List", "Ranker", "Questions", "Counting's NDCG@10", ...MEASURES], rows)
      : quiet("There were too few events to judge by."),
    quiet(
      NDCG,
      " Counting is the plain baseline that a list should beat. Coverage is the share of the catalogue that was listed, and the top 1% share is of the places that the most-shown 1% of items took.",
    ),
  );
}

function history({ models, live_version: live }) {
  const rated = models.some((model) => model.rmse != null);
  const rows = models.map((model) => [
    [
      html("a", { href: address("models", { model: model.version }) }, code(model.version)),
      " ",
      standing(model, live),
      model.reason && small(model.reason),
    ],
    [moment(model.create_time), small(`in ${duration(model.training_seconds)}`)],
    count(model.events),
    count(model.items),
    ...measures(model.verdict, model.rival),
    ...(rated ? [decimal(model.rmse)] : []),
  ]);
  return card(
    "History",
    table("Models", ["Model", "Trained", "Events", "Items", ...MEASURES, ...(rated ? ["RMSE"] : [])], rows),
    quiet(
      "These figures are of “For you”. Each model is judged on the latest events, held out. “Was” is the model then live, on the same events.",
    ),
  );
}

function buttons({ training, earlier_versions: [version], live_version: live }) {
  const rollBack = () =>
    confirm(`Make model ${version} live again, in place of ${live}?`) &&
    change("POST", "v1/admin/models:rollback", { version, live_version: live });
  const isBusy = isChanging() || training === "ASKED" || training === "RUNNING";
  return row(
    button("Roll back", rollBack, { disabled: !version || isChanging() }),
    button("Train now", () => change("POST", "v1/admin/models:train"), { class: "primary", disabled: isBusy }),
  );
}

export function models(query) {
  const answer = watch("v1/admin/models");
  const draw = (data) => {
    const named = (version) => data.models.find((model) => model.version === version);
    const shown = named(query.get("model")) ?? named(data.live_version) ?? data.models[0];
    return [
      html("div", { role: "status" }, trainingNotice(data)),
      shown
        ? [taskResults(shown), history(data)]
        : card("History", quiet("No model has been trained. Until one is, lists come from counts and content.")),
    ];
  };
  return [heading("Models", answer.data && buttons(answer.data)), loaded(answer, draw)];
}
