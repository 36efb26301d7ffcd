"use strict";
const derived = {
{% for name, body in functions.items() %}
  {{ name }}(p) {
{{ body | indent(4, true) | safe }}
  },
{% endfor %}
};
const normals = {{ normals | tojson }};
const [BLUE, ORANGE, GREEN, GREY] = ["#0072b2", "#e69f00", "#009e73", "#555"];
const byId = (id) => document.getElementById(id);
const signed = (text) => text.replace("-", "−");
const grid = (low, high) => Array.from({ length: 161 }, (_, k) => low + ((high - low) * k) / 160);

function show(id, value) {
  byId(id).textContent = signed(value.toFixed(3));
  byId(id).dataset.value = value;
}

// Draws the axes, and gives what draws within them.
function plot(id, xTicks, yTicks, xLabel, yLabel) {
  const svg = byId(id), height = svg.viewBox.baseVal.height, parts = [];
  const scale = (ticks, from, to) => (v) => from + ((to - from) * (v - ticks[0])) / (ticks.at(-1) - ticks[0]);
  const x = scale(xTicks, 48, 448), y = scale(yTicks, height - 40, 28);
  const points = (xs, ys) => xs.map((v, k) => `${x(v).toFixed(1)},${y(ys[k]).toFixed(1)}`).join(" ");
  const text = (a, b, words, more = "") => parts.push(`<text x="${a}" y="${b}" ${more}>${signed(String(words))}</text>`);
  let keyAt = 48;
  parts.push(`<path d="M48 28V${height - 40}H448" fill="none" stroke="#222"/>`);
  xTicks.forEach((v) => text(x(v), height - 24, v, 'text-anchor="middle"'));
  yTicks.forEach((v) => text(42, y(v) + 4, +v.toFixed(2), 'text-anchor="end"'));
  text(248, height - 5, xLabel, 'text-anchor="middle"');
  text(-height / 2, 12, yLabel, 'text-anchor="middle" transform="rotate(-90)"');
  return {
    line(xs, ys, colour, dashes, label) {
      const look = `fill="none" stroke="${colour}" stroke-width="2" stroke-dasharray="${dashes}"`;
      parts.push(`<polyline points="${points(xs, ys)}" ${look}/>`, `<path d="M${keyAt} 11h24" ${look}/>`);
      text(keyAt + 29, 15, label);
      keyAt += 125;
    },
    band(xs, low, high) {
      const outline = `${points(xs, low)} ${points([...xs].reverse(), [...high].reverse())}`;
      parts.push(`<polygon points="${outline}" fill="${BLUE}" opacity="0.13"/>`);
    },
    dots(xs, ys, colour, title) {
      xs.forEach((v, k) => parts.push(`<circle cx="${x(v).toFixed(1)}" cy="${y(ys[k]).toFixed(1)}" r="2.5" fill="${colour}" opacity="0.6"/>`));
      text(48, 15, title, 'font-weight="600"');
    },
    finish: () => (svg.innerHTML = parts.join("")),
  };
}

function drawSubject(p) {
  const [retained, ebe, variance] = derived.subject(p);
  const etas = grid(-1.5, 1.5), heights = etas.map((eta) => derived.densities({ ...p, eta }));
  const top = Math.ceil(Math.max(...heights.flat()));
  const left = plot("densities", [-1.5, -1, -0.5, 0, 0.5, 1, 1.5], [0, top / 2, top], "η", "density");
  [[GREY, "6 4", "prior"], [GREEN, "2 3", "likelihood"], [BLUE, "0", "posterior"]].forEach((look, k) =>
    left.line(etas, heights.map((row) => row[k]), ...look));
  left.finish();

  const times = grid(0, 30), curve = (eta) => times.map((t) => derived.concentration({ eta, t })[0]);
  const right = plot("curves", [0, 10, 20, 30], [0, 1, 2], "time (h)", "concentration (mg/L)");
  const reach = 1.6449 * Math.sqrt(variance);
  right.band(times, curve(ebe + reach), curve(ebe - reach));
  right.line(times, curve(0), GREY, "6 4", "population");
  right.line(times, curve(p.z), GREEN, "2 3", "data only");
  right.line(times, curve(ebe), BLUE, "0", "EBE");
  right.finish();
  Object.entries({ retained, ebe, variance, "at-ten": derived.concentration({ eta: ebe, t: 10 })[0] })
    .forEach(([id, value]) => show(id, value));
}

function correlation(xs, ys) {
  const centred = (values) => {
    const mean = values.reduce((a, b) => a + b) / values.length;
    return values.map((v) => v - mean);
  };
  const dot = (a, b) => a.reduce((sum, v, k) => sum + v * b[k], 0), [u, v] = [xs, ys].map(centred);
  return dot(u, v) / Math.sqrt(dot(u, u) * dot(v, v));
}

function drawClouds(p) {
  const rows = normals.map(([u1, u2, e1, e2]) => derived.point({ ...p, u1, u2, e1, e2 }));
  const column = (k) => rows.map((row) => row[k]), ticks = [-4, -2, 0, 2, 4];
  for (const [id, k, colour, title, reading] of [["true-cloud", 0, ORANGE, "True etas", "r-true"], ["ebe-cloud", 2, BLUE, "EBEs", "r-ebes"]]) {
    const panel = plot(id, ticks, ticks, "first eta", "second eta");
    panel.dots(column(k), column(k + 1), colour, title);
    panel.finish();
    show(reading, correlation(column(k), column(k + 1)));
  }
  show("r-expected", derived.expected(p)[0]);
}

function update() {
  const sliders = [...document.querySelectorAll("input")];
  sliders.forEach((slider) => (byId(`${slider.id}-value`).textContent = signed(Number(slider.value).toFixed(2))));
  const p = Object.fromEntries(sliders.map((slider) => [slider.id, Number(slider.value)]));
  drawSubject(p);
  drawClouds(p);
}

addEventListener("input", update);
// After Back, a browser puts the sliders where they were only once the page has loaded.
addEventListener("pageshow", () => setTimeout(update));
update();
