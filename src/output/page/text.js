// Text from the job reaches the page only through `make`, as text nodes, and never as markup.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);

function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

const rounded = (value) => String(value >= 10 ? Math.round(value) : Number(value.toFixed(1)));

function sizeText(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  while (bytes >= 1023.5 && units.length > 1) {
    bytes /= 1024;
    units.shift();
  }
  return `${rounded(bytes)} ${units[0]}`;
}

function timeUnit(seconds) {
  if (seconds < 300) return [1, "s"];
  if (seconds < 5 * 3600) return [60, "min"];
  return seconds < 4 * 86400 ? [3600, "h"] : [86400, "days"];
}

function timeText(seconds) {
  const [scale, name] = timeUnit(seconds);
  return `${rounded(seconds / scale)} ${name}`;
}

const root = document.documentElement;
const themed = (name) => getComputedStyle(root).getPropertyValue(name).trim();

function setDark(isDark) {
  root.dataset.theme = isDark ? "dark" : "light";
  document.dispatchEvent(new Event("theme"));
}
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
prefersDark.onchange = () => setDark(prefersDark.matches);
byId("theme").onclick = () => setDark(root.dataset.theme !== "dark");
setDark(prefersDark.matches);
