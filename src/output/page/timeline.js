// The host's or a GPU's memory over time, with the limit, the forecast, phases and restarts.

let chart;

function showTimeline({ parts, points, phases, starts, limit, forecast }) {
  const PART_COLOURS = {
    "live": "#3f7fd6", "freed but kept by malloc": "#e69f00", "heap's cache": "#56b4e9",
    "Python objects": "#2aa876", ".NET heap": "#1b7f79", "copied by workers": "#d55e00", "shared": "#cc79a7",
    "files": "#9aa4b0", "stacks": "#8c6d31", "other mappings": "#8064c9", "memwhy": "#b5bd2b",
    "cached by PyTorch": "#e69f00", "other": "#9aa4b0",
  };
  const PHASE_COLOURS = ["#c2569b", "#2aa876", "#e69f00", "#56b4e9", "#d55e00", "#8064c9"];
  const totalOf = (point) => point.slice(1).reduce((sum, bytes) => sum + bytes, 0);
  const highest = Math.max(1, ...points.map(totalOf));
  const end = points.at(-1)[0];

  // dygraphs stacks the last series lowest. Files go on top, since the kernel can drop them.
  const series = parts
    .map((label, index) => ({ label, column: index + 1, colour: PART_COLOURS[label] ?? "#d64545" }))
    .filter(({ column }) => points.some((point) => point[column] > highest / 500))
    .sort((one, other) => (one.label === "files") - (other.label === "files"));
  const drawn = [...series].reverse();
  const [timeScale, timeName] = timeUnit(end);

  let showsLimit = limit > 0 && limit < 3 * highest;
  function fullView() {
    const ahead = forecast ? Math.min(forecast.seconds, showsLimit ? Infinity : end / 4) : 0;
    const top = Math.max(highest + ahead * (forecast?.rate ?? 0), showsLimit ? limit : 0);
    byId("to-limit").setAttribute("aria-pressed", showsLimit);
    return { dateWindow: [0, (end + ahead) / timeScale], valueRange: [0, top * 1.12] };
  }

  function annotate(canvas, area, chart) {
    const x = (seconds) => chart.toDomXCoord(seconds / timeScale);
    const y = (bytes) => chart.toDomYCoord(bytes);
    const dashed = (colour, label, [x1, y1], [x2, y2], labelAt) => {
      canvas.strokeStyle = canvas.fillStyle = colour;
      canvas.beginPath();
      canvas.moveTo(x1, y1);
      canvas.lineTo(x2, y2);
      canvas.stroke();
      canvas.fillText(label, ...labelAt);
    };
    canvas.save();
    canvas.font = "12px system-ui, sans-serif";
    canvas.setLineDash([5, 4]);
    canvas.lineWidth = 1.5;
    phases.forEach(({ spans }, row) => {
      canvas.fillStyle = PHASE_COLOURS[row % PHASE_COLOURS.length];
      for (const [from, to] of spans) {
        canvas.fillRect(x(from), area.y + 6 * row, Math.max(1, x(to) - x(from)), 5);
      }
    });
    const red = themed("--growing");
    if (limit > 0) {
      const label = `limit ${sizeText(limit)}`;
      dashed(red, label, [area.x, y(limit)], [area.x + area.w, y(limit)], [area.x + 4, y(limit) - 5]);
    }
    if (forecast) {
      const from = [x(end), y(forecast.from)];
      const to = [x(end + forecast.seconds), y(forecast.from + forecast.rate * forecast.seconds)];
      dashed(red, "forecast", from, to, [from[0] + 12, from[1] + 12]);
    }
    for (const start of starts.slice(1)) {
      const label = starts.length < 12 ? "restart" : "";
      dashed(themed("--dim"), label, [x(start), area.y], [x(start), area.y + area.h],
        [x(start) + 4, area.y + area.h / 3]);
    }
    canvas.restore();
  }

  function showReading(point, when) {
    const item = (colour, text) => {
      const swatch = make("i");
      swatch.style.background = colour;
      return make("li", "", swatch, text);
    };
    byId("readout").textContent = `${sizeText(totalOf(point))} ${when} ${timeText(point[0])}`;
    byId("legend").replaceChildren(
      ...series.map(({ label, column, colour }) => item(colour, `${label} ${sizeText(point[column])}`)),
      ...phases.map(({ name }, row) => item(PHASE_COLOURS[row % PHASE_COLOURS.length], `${name} (phase)`)));
  }

  function showHighestIn(from, to) {
    const seen = points.filter(([time]) => time >= from * timeScale && time <= to * timeScale);
    const higher = (one, other) => (totalOf(other) > totalOf(one) ? other : one);
    if (seen.length) showReading(seen.reduce(higher), "at the highest in view, after");
  }

  const rows = points.map((point) => [point[0] / timeScale, ...drawn.map(({ column }) => point[column])]);
  chart?.destroy();
  chart = new Dygraph(byId("chart"), rows, {
    ...fullView(),
    labels: ["time", ...drawn.map(({ label }) => label)],
    colors: drawn.map(({ colour }) => colour),
    stackedGraph: true,
    fillAlpha: 0.75,
    legend: "never",
    labelsKMG2: true,
    gridLineColor: themed("--line"),
    axisLineColor: themed("--dim"),
    axes: {
      x: { axisLabelFormatter: (time) => `${Number(time.toFixed(3))} ${timeName}` },
      y: { axisLabelFormatter: sizeText, axisLabelWidth: 62, pixelsPerLabel: 40 },
    },
    underlayCallback: annotate,
    drawCallback: (drawing) => showHighestIn(...drawing.xAxisRange()),
    highlightCallback: (event, time, marks, row) => showReading(points[row], "after"),
    unhighlightCallback: () => showHighestIn(...chart.xAxisRange()),
  });

  const reset = () => chart.updateOptions(fullView());
  byId("reset-zoom").onclick = reset;
  byId("to-limit").hidden = limit === 0;
  byId("to-limit").onclick = () => {
    showsLimit = !showsLimit;
    reset();
  };
  byId("chart").onkeydown = (event) => {
    const [from, to] = chart.xAxisRange();
    const shift = { "+": [1, -1], "=": [1, -1], "-": [-2, 2], ArrowLeft: [-1, -1], ArrowRight: [1, 1] }[event.key];
    if (event.ctrlKey || event.metaKey || event.altKey || (!shift && event.key !== "0")) return;
    event.preventDefault();
    if (!shift) return reset();
    const quarter = (to - from) / 4;
    chart.updateOptions({ dateWindow: [Math.max(0, from + shift[0] * quarter), to + shift[1] * quarter] });
  };
}

function showMemory(isGpu) {
  byId("show-host").setAttribute("aria-pressed", !isGpu);
  byId("show-gpu").setAttribute("aria-pressed", isGpu);
  showTimeline({ ...data.timeline, ...(isGpu && data.gpuTimeline) });
}

if (data.timeline.points.some((point) => point.slice(1).some(Boolean))) {
  byId("show-host").hidden = byId("show-gpu").hidden = !data.gpuTimeline;
  byId("show-host").onclick = () => showMemory(false);
  byId("show-gpu").onclick = () => showMemory(true);
  showMemory(data.gpuTimeline?.comesFirst ?? false);
  document.addEventListener("theme", () =>
    chart.updateOptions({ gridLineColor: themed("--line"), axisLineColor: themed("--dim") }));
} else {
  byId("chart").replaceWith(make("p", "hint", "The job ended before the first reading."));
}
