// Flame graphs of the growth, the peak and the holders. Each box is a button.

// Folded, each run of library frames is one box, which remembers the names in it for the search.
function treeOf(rows, folds) {
  const nodes = [];
  for (const [caller, bytes, name, isOwn] of rows) {
    const parent = nodes[caller];
    const isFolded = folds && !isOwn;
    if (isFolded && !parent.isOwn) {
      parent.inside.push({ name, bytes });
      nodes.push(parent);
      continue;
    }
    const node = { name: isFolded ? `${name} …` : name, bytes, isOwn, parent, children: [], inside: [] };
    parent?.children.push(node);
    nodes.push(node);
  }
  return nodes[0];
}

// A stack counts once, however many of its frames match.
function bytesMatching(rows, matches) {
  const covered = [];
  let sum = 0;
  for (const [caller, bytes, name] of rows) {
    const isCovered = covered[caller] ?? false;
    if (!isCovered && covered.length && matches(name)) sum += bytes;
    covered.push(isCovered || (covered.length > 0 && matches(name)));
  }
  return sum;
}

function showFlames() {
  const ROW = 22;
  const flame = byId("flame");
  const VIEWS = ["growth", "peak", "holders"];
  const hasBytes = (name) => data[name][0]?.[1] > 0;
  let view = VIEWS.find(hasBytes) ?? "peak";
  byId("show-holders").hidden = !hasBytes("holders");
  let tree;

  function addBox(node, left, width, depth, matches) {
    const box = make("button", "", `${node.name} · ${sizeText(node.bytes)}`);
    box.title = box.textContent;
    box.tabIndex = -1;
    box.classList.toggle("own", node.isOwn);
    box.classList.toggle("match", matches(node.name) || node.inside.some(({ name }) => matches(name)));
    Object.assign(box.style, { left: `${left}%`, width: `${width}%`, top: `${depth * ROW}px` });
    box.onclick = () => draw(node).focus();
    box.onkeydown = (event) => move(node, event);
    node.box = flame.appendChild(box);
  }

  function draw(zoomed) {
    const query = byId("search").value.toLowerCase();
    const matches = (name) => query !== "" && name.toLowerCase().includes(query);
    flame.replaceChildren();
    const above = [];
    for (let node = zoomed.parent; node; node = node.parent) above.unshift(node);
    above.forEach((node, depth) => addBox(node, 0, 100, depth, matches));
    let deepest = 0;
    const addTree = (node, left, depth) => {
      const width = (100 * node.bytes) / (zoomed.bytes || 1);
      if (width < 0.15 && node !== zoomed) return;
      addBox(node, left, node === zoomed ? 100 : width, depth, matches);
      deepest = Math.max(deepest, depth);
      for (const child of node.children) {
        addTree(child, left, depth + 1);
        left += (100 * child.bytes) / zoomed.bytes;
      }
    };
    addTree(zoomed, 0, above.length);
    flame.style.height = `${(deepest + 1) * ROW}px`;
    byId("matches").textContent = query && `${sizeText(bytesMatching(data[view], matches))} match`;
    zoomed.box.tabIndex = 0;
    return zoomed.box;
  }

  function move(node, event) {
    if (event.key === "Escape") return draw(tree).focus();
    const isDrawn = (other) => other?.box?.isConnected;
    const siblings = node.parent?.children.filter(isDrawn) ?? [];
    const targets = {
      ArrowUp: node.parent,
      ArrowDown: node.children.find(isDrawn),
      ArrowLeft: siblings[siblings.indexOf(node) - 1],
      ArrowRight: siblings[siblings.indexOf(node) + 1],
    };
    if (event.key in targets) event.preventDefault();
    targets[event.key]?.box.focus();
  }

  function rebuild() {
    for (const name of VIEWS) byId(`show-${name}`).setAttribute("aria-pressed", name === view);
    tree = treeOf(data[view], !byId("libraries").checked);
    draw(tree);
  }

  for (const name of VIEWS) {
    byId(`show-${name}`).onclick = () => {
      view = name;
      rebuild();
    };
  }
  byId("libraries").onchange = byId("search").oninput = rebuild;
  rebuild();
}

showFlames();
