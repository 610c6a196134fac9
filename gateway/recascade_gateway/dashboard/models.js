import { get, latest, post } from "./api.js";
import { badge, card, code, html, notice, quiet, show, table, whenChanged } from "./dom.js";
import { count, decimal, duration, moment, percent } from "./format.js";

function trainingNotice({ training, trains_here: here }) {
  const watch = code("recascade train --watch");
  if (training === "RUNNING") return notice("", "A training, or the store's upkeep, is under way.");
  if (training === "ASKED" && here) return notice("", "A training has been asked for, and starts in a moment.");
  if (training === "ASKED") return notice("", "A training has been asked for. It starts if ", watch, " is running.");
  if (training === "UNANSWERED" && here)
    return notice("warn", "The training has not finished: an import holds it up, or it failed. See the server's log.");
  if (training === "UNANSWERED")
    return notice("warn", "Nothing has taken up the training. Run ", code("recascade train"), " or ", watch, ".");
  return !here && notice("", "This server does not train in the background, so “Train now” needs ", watch, " running.");
}

function standing(model, live) {
  if (model.version === live) return badge("live", "good");
  if (!model.promoted) return badge("held back", "warn");
  return badge(model.kept ? "kept" : "deleted");
}

function row(model, live, rated) {
  const measure = (field, format) => [
    format(model.verdict?.[field]),
    model.rival && html("small", {}, `was ${format(model.rival[field])}`),
  ];
  return [
    [code(model.version), " ", standing(model, live), model.reason && html("small", {}, model.reason)],
    [moment(model.create_time), html("small", {}, `in ${duration(model.training_seconds)}`)],
    count(model.events),
    count(model.items),
    measure("ndcg", decimal),
    measure("coverage", percent),
    measure("top_1_percent_share", percent),
    ...(rated ? [decimal(model.rmse)] : []),
  ];
}

function history({ models, live_version: live }) {
  if (!models.length) return quiet("No model has been trained. Until one is, lists come from counts and content.");
  const rated = models.some((model) => model.rmse != null);
  const headings = ["Model", "Trained", "Events", "Items", "NDCG@10", "Coverage", "Top 1% share"];
  return [
    table("Models", rated ? [...headings, "RMSE"] : headings, models.map((model) => row(model, live, rated))),
    quiet("Each model is judged on the latest events, held out. “Was” is the model then live, on the same events."),
  ];
}

export function models(root) {
  const [status, body] = [html("div", { role: "status" }), html("div")];
  let previous;
  const act = (path, body) => post(path, body).then(refresh);
  const train = html("button", { class: "primary", click: () => act("v1/admin/models:train") }, "Train now");
  const click = () => confirm(`Make model ${previous.version} live again?`) && act("v1/admin/models:rollback", previous);
  const back = html("button", { disabled: true, click }, "Roll back");
  const refresh = latest(
    () => get("v1/admin/models"),
    whenChanged((data) => {
      previous = data.earlier_versions[0] && { version: data.earlier_versions[0], live_version: data.live_version };
      [back.disabled, train.disabled] = [!previous, data.training === "ASKED"];
      show(status, trainingNotice(data));
      show(body, history(data));
    }),
  );
  const heading = html("div", { class: "heading" }, html("h1", {}, "Models"), html("div", { class: "row" }, back, train));
  show(root, heading, html("div", { class: "stack" }, status, card("History", body)));
  return refresh;
}
