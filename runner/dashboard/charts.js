// The last few minutes, as this page has seen them. The runner keeps no history of its own.
"use strict";

const historyMs = 5 * 60 * 1000;

/** @type {Sample[]} */
const samples = [];

/** @type {Status | null} */
let sampled = null;

/**
 * How far positions have moved forward, in all. A rewind or a new group adds nothing.
 * @template T
 * @param {T[]} before
 * @param {T[]} after
 * @param {(item: T) => [id: number, position: number]} read
 */
function advance(before, after, read) {
  const earlier = new Map(before.map(read));
  return sum(after.map(read), ([id, at]) => Math.max(0, at - (earlier.get(id) ?? at)));
}

/** @param {Status} status */
function recordSample(status) {
  const at = Date.parse(status.now);
  const seconds = sampled ? (at - Date.parse(sampled.now)) / 1000 : 0;
  if (sampled && seconds < 0.5) {
    return;
  }
  if (sampled) {
    samples.push({
      at,
      produced: advance(sampled.streams, status.streams, (s) => [s.stream_id, s.head]) / seconds,
      committed: advance(sampled.groups, status.groups, (g) => [g.group_id, g.committed]) / seconds,
      backlog: sum(status.groups, (g) => g.backlog),
      waiting: sum(status.groups, (g) => g.exceptions.ready + g.exceptions.deferred),
    });
  }
  samples.splice(0, samples.filter((sample) => sample.at < at - historyMs).length);
  sampled = status;
}

/** @param {string} name */
function themeColor(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

/** @param {number | string} at */
function clockTime(at) {
  return new Date(at).toLocaleTimeString(undefined, { hourCycle: "h23" });
}

/** @param {number} end @returns {import("chart.js").ChartOptions<"line">} */
function chartOptions(end) {
  const color = themeColor("muted");
  const start = Math.min(samples[0]?.at ?? end, end - 30000);
  return {
    animation: false,
    maintainAspectRatio: false,
    interaction: { mode: "index", intersect: false },
    elements: {
      point: { radius: 0 },
      line: { borderWidth: 2, cubicInterpolationMode: "monotone" },
    },
    plugins: {
      legend: { display: false },
      tooltip: { callbacks: { title: (items) => clockTime(items[0]?.parsed.x ?? end) } },
    },
    scales: {
      x: {
        type: "linear",
        min: start,
        max: end,
        grid: { display: false, drawBorder: false },
        ticks: {
          color,
          callback: clockTime,
          maxTicksLimit: 5,
          maxRotation: 0,
          includeBounds: false,
        },
      },
      y: {
        beginAtZero: true,
        suggestedMax: 4,
        grid: { color: themeColor("line"), drawBorder: false, drawTicks: false },
        ticks: { color, maxTicksLimit: 5, precision: 0, padding: 8 },
      },
    },
  };
}

/**
 * @param {string} title
 * @param {[label: string, field: keyof Sample, tone: string][]} series
 */
function liveChart(title, series) {
  const canvas = h("canvas", { role: "img", "aria-label": title });
  const legend = series.map(([label, , tone]) => h("span", { class: `key ${tone}` }, label));
  /** @type {import("chart.js").Chart<"line"> | null} */
  let chart = null;
  return {
    element: card(title, legend, h("div", { class: "plot" }, canvas)),
    close: () => chart?.destroy(),
    /** @param {Status} status */
    draw(status) {
      chart ??= new Chart(canvas, { type: "line", data: { datasets: [] } });
      chart.options = chartOptions(Date.parse(status.now));
      chart.data.datasets = series.map(([label, field, tone]) => ({
        label,
        data: samples.map((sample) => ({ x: sample.at, y: sample[field] })),
        borderColor: themeColor(tone),
        backgroundColor: `${themeColor(tone)}1c`,
        fill: true,
      }));
      chart.update();
    },
  };
}
