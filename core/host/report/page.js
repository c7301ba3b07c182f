// Draws the charts, and lets a click enlarge a picture.
const colours = ["#2563c9", "#e0731d", "#1f9d62", "#c93a4e", "#8256c8", "#8a6240", "#d05aa8", "#1aa3b8"];

for (const canvas of document.querySelectorAll("canvas[data-chart]")) {
  const chart = JSON.parse(canvas.dataset.chart);
  const datasets = chart.lines.map(([label, points], i) => ({
    label,
    data: points.map(([x, y]) => ({x, y})),
    hidden: i >= (chart.shown ?? colours.length),
    showLine: true,
    order: label === "validation" ? 0 : 1,
    borderColor: colours[i % colours.length],
    backgroundColor: colours[i % colours.length],
    borderWidth: 1.5,
    pointRadius: points.length > 40 ? 0 : 2.5,
  }));
  // Rates and some losses are too small for the default of three decimals.
  const brief = (value) => String(Number(value.toPrecision(4)));
  new Chart(canvas, {
    type: "scatter",
    data: {datasets},
    options: {
      animation: false,
      maintainAspectRatio: false,
      interaction: {mode: "nearest", intersect: false},
      scales: {
        x: {title: {display: true, text: chart.x}, bounds: "data", beginAtZero: true, ticks: {includeBounds: false}},
        y: {title: {display: true, text: chart.y}, beginAtZero: true, ticks: {callback: brief}},
      },
      plugins: {
        legend: {
          display: datasets.length > 1,
          labels: {boxWidth: 10, boxHeight: 10, sort: (a, b) => a.datasetIndex - b.datasetIndex},
        },
        tooltip: {callbacks: {label: ({dataset, raw}) => `${dataset.label}: ${brief(raw.y)} at ${brief(raw.x)}`}},
      },
    },
  });
}

for (const picture of document.querySelectorAll(".picture")) {
  picture.onclick = () => picture.classList.toggle("large");
  picture.onkeydown = ({key}) => key === "Enter" && picture.click();
}
