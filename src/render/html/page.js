"use strict";
// Users' text reaches the page only through textContent and the canvas.

function add(parent, tag, attributes = {}, text = "") {
  const isSvg = tag === "svg" || parent instanceof SVGElement;
  const node = isSvg
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return parent.appendChild(node);
}

function addKey(parent, colour, label) {
  const key = add(parent, "span", { class: "key" });
  add(key, "i").style.background = colour;
  key.append(label);
}

function brief(value, digits = 3) {
  if (!Number.isFinite(value) || value === 0) return String(value);
  const rounded = Number(value.toPrecision(digits));
  const isPlain = Math.abs(value) >= 1e-3 && Math.abs(value) < 1e6;
  return isPlain ? String(rounded) : rounded.toExponential();
}

const themed = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();
const contains = (text, part) => text.toLowerCase().includes(part.trim().toLowerCase());

// Round numbers from `low` to `high`, at most about `count` of them.
function ticks(low, high, count, smallest = 0) {
  const rough = Math.max((high - low) / count, smallest);
  const power = 10 ** Math.floor(Math.log10(rough));
  const gap = [1, 2, 5, 10].map((factor) => factor * power).find((each) => each >= rough);
  const first = Math.ceil(low / gap);
  const length = Math.floor(high / gap) - first + 1;
  return Array.from({ length }, (_, i) => (first + i) * gap);
}

const tip = add(document.body, "div", { id: "tip", hidden: "" });

// `describe` gets the pointer's place as fractions of the node, and returns a text or nothing.
function explainOnHover(node, describe) {
  node.addEventListener("pointermove", (event) => {
    const box = node.getBoundingClientRect();
    const [x, y] = [event.clientX, event.clientY];
    tip.textContent = describe((x - box.left) / box.width, (y - box.top) / box.height) ?? "";
    tip.hidden = !tip.textContent;
    tip.style.left = "0";
    tip.style.left = `${Math.max(0, Math.min(x + 12, innerWidth - tip.offsetWidth - 20))}px`;
    tip.style.top = `${Math.min(y + 14, innerHeight - tip.offsetHeight)}px`;
  });
  node.addEventListener("pointerleave", () => (tip.hidden = true));
}

// Tables

function sortBy(table, heading) {
  const isNumeric = heading.classList.contains("number");
  const was = heading.getAttribute("aria-sort");
  const descending = was ? was === "ascending" : isNumeric;
  for (const each of heading.parentNode.cells) each.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
  const collator = new Intl.Collator("en", { numeric: true });
  const keyed = [...table.tBodies[0].rows].map((row) => {
    const cell = row.cells[heading.cellIndex];
    const text = cell.dataset.value ?? cell.textContent;
    const number = parseFloat(text);
    return { row, text, number, isEmpty: isNumeric ? Number.isNaN(number) : !text };
  });
  keyed.sort((a, b) => {
    if (a.isEmpty || b.isEmpty) return a.isEmpty - b.isEmpty;
    const order = isNumeric ? a.number - b.number : collator.compare(a.text, b.text);
    return descending ? -order : order;
  });
  table.tBodies[0].replaceChildren();
  table.tBodies[0].append(...keyed.map((each) => each.row));
}

for (const table of document.querySelectorAll("table")) {
  for (const heading of table.tHead.rows[0].cells) {
    heading.addEventListener("click", () => sortBy(table, heading));
  }
  table.closest("section").querySelector("input")?.addEventListener("input", (event) => {
    for (const row of table.tBodies[0].rows) {
      const text = [...row.cells].map((cell) => cell.textContent).join(" ");
      row.hidden = !contains(text, event.target.value);
    }
  });
}

// The heat map

const STATES = ".=cx"; // from best to worst
const STATE_NAMES = { ".": "not recorded", "=": "equal", c: "close", x: "different" };
const RAMPS = { c: [[190, 216, 245], [38, 104, 190]], x: [[250, 176, 96], [140, 12, 40]] };

function rampColour(state, fraction) {
  const [from, to] = RAMPS[state];
  return `rgb(${from.map((part, i) => Math.round(part + (to[i] - part) * fraction))})`;
}

// The colours of the cells, on a logarithmic scale for each state.
class Palette {
  constructor(history) {
    this.history = history;
    this.ranges = { c: this.rangeOf("c"), x: this.rangeOf("x") };
  }

  // The smallest and the largest deviation that a logarithmic scale can show.
  rangeOf(state) {
    let [low, high] = [Infinity, 0];
    for (const row of this.history.rows) {
      for (const [column, value] of Object.entries(row.deviations)) {
        if (row.states[column] !== state || !Number.isFinite(value) || value <= 0) continue;
        [low, high] = [Math.min(low, value), Math.max(high, value)];
      }
    }
    return high > 0 ? [low, high] : null;
  }

  addKeys(bar) {
    const isUnsized = (state) => (row) =>
      [...row.states].some((each, column) => each === state && !(column in row.deviations));
    addKey(bar, "var(--equal)", "equal");
    for (const state of "cx") {
      const name = STATE_NAMES[state];
      if (this.history.rows.some(isUnsized(state))) addKey(bar, this.colour({ state }), `${name}, size not stored`);
      if (!this.ranges[state]) continue;
      const ramp = `linear-gradient(90deg, ${rampColour(state, 0)}, ${rampColour(state, 1)})`;
      const range = [...new Set(this.ranges[state])].map((each) => brief(each)).join(" to ");
      addKey(bar, ramp, `${name}, ${this.history.measure} ${range}`);
    }
  }

  colour({ state, deviation }) {
    this.plain ??= { "=": themed("equal"), c: rampColour("c", 0.3), x: themed("different") };
    if (deviation === undefined || !RAMPS[state]) return this.plain[state];
    if (!Number.isFinite(deviation)) return rampColour(state, 1);
    const [low, high] = this.ranges[state] ?? [1, 1];
    if (deviation <= 0) return rampColour(state, 0);
    return rampColour(state, high > low ? Math.log(deviation / low) / Math.log(high / low) : 0.5);
  }
}

// Where rows outnumber pixels, a band shows the worst of its rows, so none is hidden.
function worstCell(rows, column) {
  let worst = { state: ".", row: rows[0] };
  for (const row of rows) {
    const state = row.states[column];
    const deviation = column in row.deviations ? Number(row.deviations[column]) : undefined;
    const order = STATES.indexOf(state) - STATES.indexOf(worst.state);
    const isLarger = Number.isNaN(deviation) || deviation > (worst.deviation ?? -1);
    if (order > 0 || (order === 0 && isLarger)) worst = { state, deviation, row };
  }
  return worst;
}

const [AXIS_HEIGHT, ROW_HEIGHT, KIND_WIDTH, LETTER_WIDTH] = [18, 15, 84, 6.7];

// One canvas of bands by steps. A band is one row, or in an overview, several.
class Grid {
  constructor(parent, map, description) {
    this.map = map;
    this.canvas = add(parent, "canvas", { role: "img", "aria-label": description });
    explainOnHover(this.canvas, (x, y) => this.describe(x * this.width, y * this.height));
  }

  // A column's left edge and width. The one after the last step is the final state.
  span(column) {
    const edge = (index) => Math.round(this.left + index * this.cellWidth);
    if (column === this.map.history.columns) return [edge(column) + 6, this.width - edge(column) - 6];
    return [edge(column), edge(column + 1) - edge(column) - (this.cellWidth > 12 ? 1 : 0)];
  }

  // Returns the pen, for the labels.
  draw(bands, height) {
    const { history, hasFinal, palette, left, width } = this.map;
    Object.assign(this, { bands, height, left, width });
    this.cellWidth = (width - left - (hasFinal ? 44 : 0)) / history.columns;
    this.canvas.width = width * devicePixelRatio;
    this.canvas.height = height * devicePixelRatio;
    Object.assign(this.canvas.style, { width: `${width}px`, height: `${height}px` });
    const pen = this.canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    for (const band of bands) {
      for (let column = 0; column < history.columns + hasFinal; ++column) {
        const cell = worstCell(band.rows, column);
        if (cell.state === ".") continue;
        const [x, cellWidth] = this.span(column);
        pen.fillStyle = palette.colour(cell);
        pen.fillRect(x, band.top, cellWidth, band.height);
      }
    }
    pen.font = `11px ${themed("mono")}`;
    pen.fillStyle = themed("dim");
    this.drawAxis(pen);
    return pen;
  }

  drawAxis(pen) {
    const { history: { columns, stepsPerColumn, lastStep }, hasFinal } = this.map;
    pen.fillText("step", this.left - 44, 11);
    pen.textAlign = "center";
    for (const step of ticks(0, lastStep, (this.width - this.left) / 60, 1)) {
      const x = this.left + ((step + 0.5) / stepsPerColumn) * this.cellWidth;
      if (x < this.width - (hasFinal ? 52 : 8)) pen.fillText(step, x, 11);
    }
    if (hasFinal) pen.fillText("final", this.span(columns)[0] + 19, 11);
    pen.textAlign = "left";
  }

  bandAt(y) {
    return this.bands.find((each) => y >= each.top && y < each.top + each.height);
  }

  describe(x, y) {
    const { columns, stepsPerColumn, lastStep, measure } = this.map.history;
    const band = this.bandAt(y);
    if (!band || x < this.left) return null;
    const column = Math.min(Math.floor((x - this.left) / this.cellWidth), columns);
    const { state, deviation, row } = worstCell(band.rows, column);
    const first = column * stepsPerColumn;
    const last = Math.min(first + stepsPerColumn - 1, lastStep);
    const steps = last > first ? `steps ${first} to ${last}` : `step ${first}`;
    const size = deviation === undefined ? "" : `, ${measure} ${brief(deviation)}`;
    const when = column === columns ? "final state" : steps;
    return `${row.kind} ${row.name}\n${when}: ${STATE_NAMES[state]}${size}`;
  }
}

// Every row is drawn with its whole name. Where there are too many for a screen, they scroll below
// an overview of them all.
class HeatMap {
  static MOST_UNSCROLLED = 64;
  static SCROLLED = 24;
  static OVERVIEW_BANDS = 100;

  constructor(parent, history) {
    this.history = history;
    this.hasFinal = history.rows.some((row) => !row.states.endsWith("."));
    this.palette = new Palette(history);
    const bar = add(parent, "div", { class: "bar" });
    const label = "Filter by name";
    this.filter = add(bar, "input", { type: "search", placeholder: label, "aria-label": label });
    this.palette.addKeys(bar);
    this.hint = add(bar, "span", { class: "key hint" });
    this.frame = add(parent, "div", { class: "grids" });
    this.overview = new Grid(this.frame, this, "An overview of which rows differ at which step");
    this.pane = add(this.frame, "div", { class: "pane", tabindex: "0" });
    this.track = add(this.pane, "div");
    this.named = new Grid(this.track, this, "Which tensors differ at which step");

    this.filter.addEventListener("input", () => this.select());
    this.pane.addEventListener("scroll", () => this.drawNamed());
    this.overview.canvas.addEventListener("click", (event) => {
      const band = this.overview.bandAt(event.offsetY);
      if (band) this.scrollTo(this.rows.indexOf(band.rows[0]));
    });
    addEventListener("resize", () => this.draw());
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.draw());
    this.select();
  }

  select() {
    this.rows = this.history.rows.filter((row) => contains(`${row.kind} ${row.name}`, this.filter.value));
    this.scrolls = this.rows.length > HeatMap.MOST_UNSCROLLED;
    this.draw();
    // Of the rows that differ first, a gradient's is nearest to the origin.
    const order = ({ states, kind }) => (states + "x").indexOf("x") - (kind === "gradient") / 2;
    const earliest = this.rows.reduce((best, row) => (order(row) < order(best) ? row : best), this.rows[0]);
    this.scrollTo(earliest?.states.includes("x") ? this.rows.indexOf(earliest) : 0);
  }

  scrollTo(index) {
    this.pane.scrollTop = (index - 2) * ROW_HEIGHT;
    this.drawNamed();
  }

  draw() {
    this.palette.plain = null;
    this.shown = this.scrolls ? HeatMap.SCROLLED : this.rows.length;
    this.pane.style.height = `${AXIS_HEIGHT + this.shown * ROW_HEIGHT}px`;
    this.track.style.height = `${AXIS_HEIGHT + this.rows.length * ROW_HEIGHT}px`;
    this.pane.style.minWidth = "0";
    const longest = this.rows.reduce((most, row) => Math.max(most, row.name.length), 8);
    this.left = KIND_WIDTH + longest * LETTER_WIDTH + 8;
    this.pane.style.minWidth = `${this.left + 260}px`;
    this.width = this.pane.clientWidth;
    this.perBand = Math.ceil(this.rows.length / HeatMap.OVERVIEW_BANDS);
    this.overview.canvas.hidden = !this.scrolls;
    if (this.scrolls) this.drawOverview();
    this.drawNamed();

    const hints = [];
    if (this.filter.value.trim()) hints.push(`matching rows: ${this.rows.length.toLocaleString("en")}`);
    if (this.history.stepsPerColumn > 1) hints.push(`a cell shows the worst of ${this.history.stepsPerColumn} steps`);
    if (this.scrolls) hints.push("click the overview to see its rows by name below");
    this.hint.textContent = hints.join("; ");
  }

  drawOverview() {
    const [bands, labels] = [[], []];
    let top = AXIS_HEIGHT;
    for (const kind of new Set(this.rows.map((row) => row.kind))) {
      const members = this.rows.filter((row) => row.kind === kind);
      const height = Math.max(2, Math.ceil(ROW_HEIGHT / Math.ceil(members.length / this.perBand)));
      labels.push({ kind, top });
      for (let i = 0; i < members.length; i += this.perBand, top += height) {
        bands.push({ rows: members.slice(i, i + this.perBand), top, height });
      }
      top += 4;
    }
    const pen = this.overview.draw(bands, top + 8);
    for (const label of labels) pen.fillText(label.kind, 0, label.top + 11);
    // Names, as many as there is room for, show where in the model a band lies.
    pen.textAlign = "right";
    let free = 0;
    for (const band of bands) {
      if (band.top < free) continue;
      pen.fillText(band.rows[0].name, this.left - 8, band.top + 9);
      free = band.top + ROW_HEIGHT;
    }
  }

  drawNamed() {
    const first = Math.round(this.pane.scrollTop / ROW_HEIGHT);
    const rows = this.rows.slice(first, first + this.shown);
    const bands = rows.map((row, i) => ({ rows: [row], top: AXIS_HEIGHT + i * ROW_HEIGHT, height: ROW_HEIGHT - 1 }));
    const pen = this.named.draw(bands, AXIS_HEIGHT + this.shown * ROW_HEIGHT);
    rows.forEach(({ kind }, i) => {
      if (kind !== rows[i - 1]?.kind) pen.fillText(kind, 0, bands[i].top + 11);
    });
    pen.textAlign = "right";
    pen.fillStyle = themed("text");
    rows.forEach(({ name }, i) => pen.fillText(name, this.left - 8, bands[i].top + 11));
    this.named.canvas.textContent = rows.map(({ kind, name }) => `${kind} ${name}`).join("\n");
  }
}

// The curves

// Maps values to heights from 0 to 1. A logarithmic scale keeps its floor for exact zeros.
function verticalScale(values, isLogarithmic) {
  const shown = values.filter((value) => Number.isFinite(value) && (!isLogarithmic || value > 0));
  if (shown.length === 0) return { place: () => 0, marks: [0], label: String };
  let [low, high] = [Math.min(...shown), Math.max(...shown)];
  if (isLogarithmic) {
    [low, high] = [Math.floor(Math.log10(low)), Math.floor(Math.log10(high)) + 1];
    const place = (value) => (value > 0 ? 0.12 + (0.88 * (Math.log10(value) - low)) / (high - low) : 0);
    const marks = [0, ...ticks(low, high, 4, 1).map((power) => 10 ** power)];
    return { place, marks, label: (value) => brief(value) };
  }
  const margin = Math.max((high - low) * 0.04, Math.abs(high) * 1e-4) || 1;
  [low, high] = [low >= 0 ? Math.max(0, low - margin) : low - margin, high + margin];
  const place = (value) => (value - low) / (high - low);
  return { place, marks: ticks(low, high, 5), label: (value) => brief(value, 5) };
}

function drawChart(parent, title, curves, isLogarithmic = false) {
  if (curves.length === 0) return;
  const [width, height, left, right, top, bottom] = [370, 150, 48, 356, 8, 132];
  const figure = add(parent, "figure");
  const caption = add(figure, "figcaption", { class: "bar" });
  add(caption, "b", {}, title);
  const svg = add(figure, "svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": title });
  const all = curves.flatMap((curve) => curve.points);
  const lastStep = Math.max(1, ...all.map(([step]) => step));
  const scale = verticalScale(all.map(([, value]) => value), isLogarithmic);
  const xOf = (step) => left + ((right - left) * step) / lastStep;
  const yOf = (value) => bottom - (bottom - top) * scale.place(value);
  for (const mark of scale.marks) {
    add(svg, "line", { x1: left, x2: right, y1: yOf(mark), y2: yOf(mark) });
    add(svg, "text", { x: left - 4, y: yOf(mark) + 3, "text-anchor": "end" }, scale.label(mark));
  }
  for (const step of ticks(0, lastStep, 6, 1)) {
    add(svg, "text", { x: xOf(step), y: height - 4, "text-anchor": "middle" }, step);
  }
  curves.forEach(({ label, points }, number) => {
    const colour = `var(--curve${number % 4})`;
    const drawn = points.filter(([, value]) => Number.isFinite(value));
    addKey(caption, colour, drawn.length < points.length ? `${label} (not always finite)` : label);
    const places = drawn.map(([step, value]) => [xOf(step).toFixed(1), yOf(value).toFixed(1)]);
    // Dashes let a curve show through one that lies on top of it.
    const style = `stroke: ${colour}; stroke-dasharray: ${number % 2 ? "5 4" : "none"}`;
    if (places.length > 1) add(svg, "path", { d: `M${places.join("L")}`, style });
    if (places.length > 30) return;
    for (const [cx, cy] of places) {
      add(svg, "circle", { cx, cy, r: number % 2 ? 1.6 : 2.6, style: `fill: ${colour}` });
    }
  });
  explainOnHover(svg, (x) => {
    const distance = ([step]) => Math.abs(xOf(step) - x * width);
    const lines = curves.map(({ label, points }) => {
      const [step, value] = points.reduce((a, b) => (distance(b) < distance(a) ? b : a));
      return `step ${step}, ${label}: ${brief(value, 9)}`;
    });
    return lines.join("\n");
  });
}

function shareThatDiffers(rows, column) {
  const recorded = rows.filter((row) => row.states[column] !== ".");
  return (100 * recorded.filter((row) => row.states[column] === "x").length) / (recorded.length || 1);
}

function drawHistory(history) {
  const curvesOf = (plot) =>
    history.curves
      .filter((curve) => curve.plot === plot)
      .map(({ label, points }) => ({ label, points: points.map((point) => point.map(Number)) }));
  const charts = document.getElementById("charts");
  drawChart(charts, "Loss", curvesOf("loss"));
  drawChart(charts, "Difference", curvesOf("deviation"), true);
  if (history.rows.length === 0) return;
  new HeatMap(document.getElementById("map"), history);
  const points = Array.from({ length: history.columns }, (_, column) => [
    column * history.stepsPerColumn,
    shareThatDiffers(history.rows, column),
  ]);
  if (points.some(([, share]) => share > 0)) {
    drawChart(charts, "Spread", [{ label: "% of the recorded rows that differ", points }]);
  }
}

const historyData = document.getElementById("history-data");
if (historyData) drawHistory(JSON.parse(historyData.textContent));
