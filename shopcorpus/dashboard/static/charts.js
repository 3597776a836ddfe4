// Draws each canvas's `data-chart`, a Chart of charts.py, in the colours of the page.
"use strict";

const COLOURS = 6;
const ORIGINS = ["log", "solver", "teacher"]; // Each has the same colour in every chart.

function colour(name) {
  const probe = document.body.appendChild(document.createElement("i"));
  probe.style.color = `var(--${name})`;
  const resolved = getComputedStyle(probe).color;
  probe.remove();
  return resolved;
}

function dataset(chart, series, position) {
  const number = ORIGINS.includes(series.name) ? ORIGINS.indexOf(series.name) : position;
  const own = colour(`series-${number % COLOURS}`);
  return {
    label: series.name,
    data: series.at ? series.at.map((x, i) => ({ x, y: series.values[i] })) : series.values,
    borderColor: own,
    backgroundColor: own,
    borderDash: number < COLOURS ? [] : [5, 4],
    borderWidth: chart.kind === "columns" ? 0 : 2,
    pointRadius: series.values.length > 24 ? 0 : 2.5,
    stepped: chart.kind === "stairs",
    maxBarThickness: 44,
    clip: 6,
  };
}

function draw(canvas) {
  const chart = JSON.parse(canvas.dataset.chart);
  const stacked = chart.kind === "columns";
  const isCurve = !chart.labels.length;
  const { format } = new Intl.NumberFormat("en", {
    style: chart.is_share ? "percent" : "decimal",
    maximumFractionDigits: chart.is_share ? 1 : 4,
  });
  const isWhole = !chart.is_share && chart.series.every((s) => s.values.every((v) => !(v % 1)));
  Chart.getChart(canvas)?.destroy();
  new Chart(canvas, {
    type: stacked ? "bar" : "line",
    data: { labels: chart.labels, datasets: chart.series.map((s, i) => dataset(chart, s, i)) },
    options: {
      locale: "en",
      animation: false,
      maintainAspectRatio: false,
      interaction: { mode: isCurve ? "nearest" : "index", axis: "x", intersect: false },
      plugins: {
        legend: { position: "bottom", labels: { boxWidth: 9, boxHeight: 9, padding: 12 } },
        tooltip: { callbacks: { label: (at) => `${at.dataset.label}: ${format(at.parsed.y)}` } },
      },
      scales: {
        x: {
          stacked,
          type: isCurve ? "linear" : "category",
          beginAtZero: true,
          offset: !isCurve,
          grid: { display: false },
          title: { display: !!chart.axis, text: chart.axis, padding: 0 },
          ticks: { maxRotation: 0, precision: 0, autoSkipPadding: 12, maxTicksLimit: isCurve ? 7 : 12 },
        },
        y: {
          stacked,
          beginAtZero: true,
          suggestedMax: chart.is_share ? 0.01 : undefined,
          border: { display: false },
          ticks: { callback: format, maxTicksLimit: 6, precision: isWhole ? 0 : undefined },
        },
      },
    },
  });
}

function drawAll() {
  Chart.defaults.color = colour("muted");
  Chart.defaults.borderColor = colour("line");
  Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
  document.querySelectorAll("canvas[data-chart]").forEach(draw);
}

addEventListener("theme", drawAll);
drawAll();
