// The conclusion, the findings, the peaks and the processes.

function sourceOf(entry) {
  const lines = entry.source.map(({ number, text, blamed }) =>
    make("span", blamed && "blamed", `${String(number).padStart(4)}  ${text}`));
  return lines.length ? make("pre", "", ...lines) : "";
}

// Advice has its commands between backticks.
const withCode = (text) =>
  text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? make("code", "", part) : part));

function factsOf(entry) {
  const facts = make("dl");
  const add = (label, ...content) => facts.append(make("dt", "", label), make("dd", "", ...content));
  if (entry.place) add(entry.verb, make("code", "", entry.place), sourceOf(entry));
  if (entry.holder) add("held by", make("code", "", make("b", "", entry.holder)), entry.detail && ` — ${entry.detail}`);
  if (entry.members) add("in", entry.members);
  if (entry.package) add("package", entry.package);
  add("why", entry.why);
  add("fix", ...withCode(entry.fix));
  if (entry.see) add("see", entry.see);
  if (entry.bugReport) add("bug report", entry.bugReport);
  if (entry.stack.length) {
    const summary = make("summary", "hint", "innermost first");
    add("stack", make("details", "", summary, make("pre", "", entry.stack.join("\n"))));
  }
  return facts;
}

function cardOf(peak) {
  const rows = peak.rows.map(({ role, bytes, owners }) => {
    const bar = Object.assign(make("meter"), { max: peak.bytes, value: bytes });
    const cells = [role, sizeText(bytes), bar, make("code", "", owners)];
    return make("tr", "", ...cells.map((cell) => make("td", "", cell)));
  });
  const remedies = peak.remedies.flatMap((text, index) =>
    [make("dt", "", index ? "or" : peak.ranOut ? "fix" : "to lower it"), make("dd", "", ...withCode(text))]);
  return make("section", "card peak", make("h3", "", peak.heading), sourceOf(peak),
    make("table", "", ...rows), make("dl", "", ...remedies));
}

function showFindings() {
  const [before, word, after] = data.conclusion;
  document.title = `memwhy: ${data.verdict}: ${data.command}`;
  byId("command").textContent = byId("command").title = data.command;
  byId("conclusion").append(before, make("b", data.ranOut ? "growing" : data.verdict, word), after);
  byId("remarks").append(...data.remarks.map((remark) => make("p", "", ...withCode(remark))));
  byId("origin").textContent = `Recorded on ${data.host}, ${new Date(data.started * 1000).toLocaleString()}.`;
  byId("findings").append(
    ...data.findings.map((entry, index) =>
      make("article", "card", make("h3", "", `${index + 1}. ${entry.heading}`), factsOf(entry))),
    ...data.peaks.map(cardOf),
    ...data.notes.filter(({ cause }) => cause !== "peak" || !data.peaks.length).map((entry) =>
      make("details", "card", make("summary", "", `Note: ${entry.heading}`), factsOf(entry))));
}

function showProcesses() {
  const { rows, omitted } = data.processes;
  const addRow = (...cells) =>
    byId("processes").appendChild(make("tr", "", ...cells.map((cell) => make("td", "", cell))));
  const addTree = (row, depth) => {
    const name = depth ? `└ ${row.name}` : row.name;
    const times = [row.began, row.ended - row.began].map(timeText);
    addRow(name, row.pid, sizeText(row.peak), ...times, row.remark)
      .firstChild.style.paddingLeft = `${Math.min(depth, 12)}rem`;
    rows.filter((child) => child.parent === row.id).forEach((child) => addTree(child, depth + 1));
  };
  rows.filter((row) => !rows.some(({ id }) => id === row.parent)).forEach((row) => addTree(row, 0));
  if (omitted) addRow(`and ${omitted} smaller ones`);
}

showFindings();
showProcesses();
