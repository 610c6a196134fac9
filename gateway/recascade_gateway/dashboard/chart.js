// A line chart that stretches to its box. Labels are HTML, so they keep their size at any width.

import { html, patch, svg } from "./dom.js";

const FEW_POINTS = 4;
/** By a chart's title, the id of the step whose values it shows. An id stays with its step as the steps move along. */
const readouts = new Map();

function roundedUp(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * [1, 1.5, 2, 3, 4, 5, 6, 8, 10].find((multiple) => multiple * unit >= value);
}

/** The runs of values between gaps, each as [x, y] pairs. */
function runsOf(values, x, y) {
  const runs = [[]];
  values.forEach((value, place) => (value == null ? runs.push([]) : runs.at(-1).push([x(place), y(value)])));
  return runs.filter((run) => run.length);
}

/** The line to a step that is still filling is dotted, so that it does not read as a drop. */
function drawn(runs, place, isFilling) {
  const tail = isFilling && runs.at(-1).length >= FEW_POINTS && [runs.at(-1).at(-2), runs.at(-1).pop()];
  const line = runs.map((run) => `M${run.join("L")}h0`).join("");
  const area = runs.map((run) => `M${run[0][0]},100L${run.join("L")}V100z`).join("");
  const dots = runs.flatMap((run) => (run.length < FEW_POINTS ? run : [])).map((point) => `M${point}h0`);
  return svg(
    "g",
    { class: `series-${place}` },
    place === 0 && svg("path", { class: "area", d: area }),
    svg("path", { class: "line", d: line }),
    tail && svg("path", { class: "line filling", d: `M${tail.join("L")}` }),
    svg("path", { class: "line dot", d: dots.join("") }),
  );
}

/** What lets a pointer, a tap or the arrow keys choose a step. */
function controls(spec, chosen) {
  const last = spec.steps.length - 1;
  const choose = ({ currentTarget }, place) => {
    readouts.set(spec.title, place == null ? null : spec.steps[Math.max(0, Math.min(place, last))].id);
    patch(currentTarget.parentNode, chart(spec));
  };
  const point = (event) => {
    const box = event.currentTarget.getBoundingClientRect();
    choose(event, Math.round(((event.clientX - box.left) / box.width) * last));
  };
  const from = chosen < 0 ? last + 1 : chosen;
  const keys = { ArrowLeft: from - 1, ArrowRight: from + 1, Home: 0, End: last, Escape: null };
  return {
    onpointerdown: point,
    onpointermove: point,
    onpointerleave: (event) => event.pointerType === "mouse" && choose(event, null),
    onblur: (event) => choose(event, null),
    onkeydown: (event) => {
      if (event.key in keys) (event.preventDefault(), choose(event, keys[event.key]));
    },
  };
}

/**
 * Each of `steps` is {id, label}, and each of `series` is {name, values}, with null for a gap.
 * Each of `marks` is {place, title, flagged}, where the place is in steps and may lie between two.
 * With `endsNow`, the last step is still filling.
 */
export function chart(spec) {
  const { title, steps, series, format, marks = [], endsNow = false } = spec;
  const known = series.flatMap(({ values }) => values).filter((value) => value != null);
  if (!known.length) return html("div", { class: "chart empty" }, "Nothing yet");
  const [highest, last] = [Math.max(...known), steps.length - 1];
  const top = highest > 0 ? roundedUp(highest) : 1;
  const x = (place) => (last ? Math.max(0, Math.min((100 * place) / last, 100)) : 50);
  const y = (value) => 100 - (100 * value) / top;

  const chosen = steps.findIndex(({ id }) => id === readouts.get(title));
  const legend = (text) => series.map((one, place) => html("span", { class: `key series-${place}` }, text(one)));
  const foot =
    chosen >= 0
      ? [steps[chosen].label, legend(({ values }) => format(values[chosen]))]
      : [steps[0].label, last > 0 && steps[last].label];

  const now = chosen >= 0 ? chosen : last;
  const reading = series.map(({ name, values }) => `${name} ${format(values[now])}`).join(", ");
  const slider = { role: "slider", tabindex: 0, "aria-label": title, "aria-valuemin": 0, "aria-valuemax": last };
  const plot = html(
    "div",
    {
      class: "plot",
      ...slider,
      "aria-valuenow": now,
      "aria-valuetext": `${steps[now].label}: ${reading}`,
      ...controls(spec, chosen),
    },
    svg(
      "svg",
      { viewBox: "0 0 100 100", preserveAspectRatio: "none" },
      svg("path", { class: "grid", d: "M0,0H100M0,50H100M0,100H100" }),
      series.map(({ values }, place) => drawn(runsOf(values, x, y), place, endsNow && values[last] != null)),
      marks.map(({ place, title, flagged }) =>
        svg("path", { class: flagged ? "mark flagged" : "mark", d: `M${x(place)},0V100` }, svg("title", {}, title)),
      ),
      chosen >= 0 && svg("path", { class: "cursor", d: `M${x(chosen)},0V100` }),
    ),
  );
  const line = (name, parts) =>
    html(
      "div",
      { class: name },
      parts.map((part) => part && html("span", {}, part)),
    );
  const scale = [format(top), series.length > 1 && legend(({ name }) => name)];
  return html("div", { class: "chart" }, line("scale", scale), plot, line("foot", foot));
}
