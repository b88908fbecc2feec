// Charts as inline SVG, drawn at the width that they have, so that their text never shrinks.

const MARGIN = { top: 10, right: 14, bottom: 24 };
const LETTER_WIDTH = 7.5;
const charts = new WeakMap();
const resizes = new ResizeObserver((entries) => entries.forEach(({ target }) => paint(target)));

// A chart has axes x and y, a description, and marks, as markup.py makes them.
function showChart(host, chart) {
  if (!host.firstChild) {
    // The axes' names are outside the drawing, where a long one can take several lines.
    host.append(element("p", "y-name"), element("div", "plot"), element("p", "x-name"));
  }
  const [yName, plot, xName] = host.children;
  [xName.textContent, yName.textContent] = [chart.x.label, chart.y.label];
  charts.set(plot, chart);
  resizes.observe(plot);
  paint(plot);
}

function shape(parent, tag, attributes, text) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  if (text !== undefined) made.textContent = text;
  parent?.append(made);
  return made;
}

function extent(axis, values) {
  const known = [...values, ...(axis.spans ?? [])].filter(Number.isFinite);
  const low = known.length ? Math.min(...known) : 0;
  const high = known.length ? Math.max(...known) : 1;
  const room = high - low > Math.abs(high) * 1e-12 ? 0 : Math.abs(high) / 10 || 1;
  return [low - room, high + room];
}

// Returns round values that cover the range, each as [value, label].
function roundTicks(axis, [low, high], count) {
  const rough = Math.max((high - low) / count, axis.whole ? 1 : 0);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough * 0.999);
  const first = Math.floor(low / step + 1e-9);
  const length = Math.ceil(high / step - 1e-9) - first + 1;
  const largest = Math.max(-low, high);
  const format = new Intl.NumberFormat("en-GB", {
    style: axis.percent ? "percent" : "decimal",
    notation: largest >= 1e13 || largest < 1e-5 ? "scientific" : "standard",
    maximumSignificantDigits: 13,
  });
  return Array.from({ length }, (_, i) => {
    const value = (first + i) * step || 0;
    return [value, format.format(value).replace("-", "−")];
  });
}

function layOut(axis, values, count) {
  const range = extent(axis, values);
  if (axis.ticks) return { range, ticks: axis.ticks };
  const ticks = roundTicks(axis, range, count);
  if (axis.whole) return { range, ticks: ticks.filter(([at]) => at >= range[0] && at <= range[1]) };
  return { range: [ticks[0][0], ticks.at(-1)[0]], ticks };
}

function scale([low, high], start, end) {
  return (value) => start + ((value - low) / (high - low)) * (end - start);
}

function widest(ticks) {
  return LETTER_WIDTH * Math.max(1, ...ticks.map(([, label]) => label.length));
}

function paint(host) {
  const chart = charts.get(host);
  // A page that is hidden or being printed may give no room at all.
  const [width, height] = [Math.max(host.clientWidth, 240), Math.max(host.clientHeight, 160)];
  const y = layOut(chart.y, chart.marks.flatMap((mark) => mark.y), 5);
  const [left, right] = [widest(y.ticks) + 10, width - MARGIN.right];
  const bottom = height - MARGIN.bottom;
  const x = layOut(chart.x, chart.marks.flatMap((mark) => mark.x), 6);
  const [across, up] = [scale(x.range, left, right), scale(y.range, bottom, MARGIN.top)];

  const svg = shape(null, "svg", {
    viewBox: `0 0 ${width} ${height}`,
    role: "img",
    "aria-label": chart.description,
  });
  for (const [at, label] of y.ticks) {
    shape(svg, "line", { class: "grid", x1: left, x2: right, y1: up(at), y2: up(at) });
    shape(svg, "text", { x: left - 8, y: up(at) + 4, "text-anchor": "end" }, label);
  }
  let free = -Infinity;
  for (const [at, label] of x.ticks) {
    const half = (LETTER_WIDTH * label.length) / 2;
    const middle = Math.max(half, Math.min(across(at), width - half));
    if (middle - half < free) continue;
    free = middle + half + 8;
    shape(svg, "text", { x: middle, y: bottom + 18, "text-anchor": "middle" }, label);
  }
  for (const mark of chart.marks) drawMark(svg, mark, across, up);
  host.replaceChildren(svg);
}

function drawMark(svg, mark, across, up) {
  const known = [...mark.x.keys()].filter((i) => Number.isFinite(mark.y[i]));
  if (mark.shape === "line") {
    const points = known.map((i) => `${across(mark.x[i])},${up(mark.y[i])}`).join(" ");
    shape(svg, "polyline", { class: `line ${mark.tone} ${mark.dashed ? "dashed" : ""}`, points });
    return;
  }
  const half = 0.4 * (across(mark.x[0] + mark.width) - across(mark.x[0]));
  for (const i of known) {
    const [x, y] = [across(mark.x[i]), up(mark.y[i])];
    const look = { class: `${mark.shape} ${mark.tones?.[i] ?? mark.tone}` };
    const [top, height] = [Math.min(y, up(0)), Math.abs(y - up(0))];
    const bar = { x: x - half, width: 2 * half, y: top, height };
    const made =
      mark.shape === "bar"
        ? shape(svg, "rect", { ...look, ...bar })
        : shape(svg, "circle", { ...look, cx: x, cy: y, r: mark.shape === "dot" ? 4.5 : 2.5 });
    if (mark.titles) shape(made, "title", {}, mark.titles[i]);
  }
}
