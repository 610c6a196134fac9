// A line chart that stretches to its box. Labels are HTML, so they keep their size at any width.

import { html, show, svg } from "./dom.js";

const FEW_POINTS = 4;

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

function drawn(runs, place) {
  const line = runs.map((run) => `M${run.join("L")}h0`).join("");
  const area = runs.map((run) => `M${run[0][0]},100L${run.join("L")}V100z`).join("");
  const dots = runs.flatMap((run) => (run.length < FEW_POINTS ? run : [])).map((point) => `M${point}h0`);
  return svg(
    "g",
    { class: `series-${place}` },
    place === 0 && svg("path", { class: "area", d: area }),
    svg("path", { class: "line", d: line }),
    svg("path", { class: "line dot", d: dots.join("") }),
  );
}

/**
 * `labels` names each step, and each of `series` is {name, values}, with null for a gap.
 * Each of `marks` is {place, title, flagged}, where the place is in steps and may lie between two.
 */
export function chart({ title, labels, series, format, marks = [] }) {
  const known = series.flatMap(({ values }) => values).filter((value) => value != null);
  if (!known.length) return html("div", { class: "chart empty" }, "Nothing yet");
  const highest = Math.max(...known);
  const top = highest > 0 ? roundedUp(highest) : 1;
  const x = (place) => (labels.length > 1 ? Math.max(0, Math.min((100 * place) / (labels.length - 1), 100)) : 50);
  const y = (value) => 100 - (100 * value) / top;

  const foot = html("div", { class: "foot" });
  const cursor = svg("path", { class: "cursor" });
  const legend = (text) => series.map((one, place) => html("span", { class: `key series-${place}` }, text(one)));
  const rest = () => {
    cursor.removeAttribute("d");
    const middle = series.length > 1 && html("span", {}, legend(({ name }) => name));
    show(foot, html("span", {}, labels[0]), middle, labels.length > 1 && html("span", {}, labels.at(-1)));
  };
  const point = ({ clientX, currentTarget }) => {
    const box = currentTarget.getBoundingClientRect();
    const place = Math.round(Math.max(0, Math.min((clientX - box.left) / box.width, 1)) * (labels.length - 1));
    cursor.setAttribute("d", `M${x(place)},0V100`);
    show(foot, html("span", {}, labels[place]), html("span", {}, legend(({ values }) => format(values[place]))));
  };
  rest();

  const summary = `${title}, from ${labels[0]} to ${labels.at(-1)}: ${format(Math.min(...known))} to ${format(highest)}`;
  const frame = { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": summary };
  const plot = svg(
    "svg",
    { ...frame, pointermove: point, pointerleave: rest },
    svg("path", { class: "grid", d: "M0,0H100M0,50H100M0,100H100" }),
    series.map(({ values }, place) => drawn(runsOf(values, x, y), place)),
    marks.map(({ place, title, flagged }) =>
      svg("path", { class: flagged ? "mark flagged" : "mark", d: `M${x(place)},0V100` }, svg("title", {}, title)),
    ),
    cursor,
  );
  return html("div", { class: "chart" }, html("div", { class: "scale" }, format(top)), plot, foot);
}
