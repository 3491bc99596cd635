// The rows are siblings in the order of a walk from the top, so the tree may be of any depth.
const byId = id => document.getElementById(id);
const rows = [...byId("tree").children];
const parentOf = new Map(), childrenOf = new Map(rows.map(row => [row, []]));
const ancestors = [];
for (const row of rows) {
  ancestors.length = row.ariaLevel - 1;
  parentOf.set(row, ancestors.at(-1));
  childrenOf.get(ancestors.at(-1))?.push(row);
  ancestors.push(row);
}
let current = rows[0];
current.tabIndex = 0;

const isOpen = row => row.ariaExpanded === "true";
const isFruitful = row => row.matches(".fruitful");

function setOpen(row, open) {
  if (row.ariaExpanded) row.ariaExpanded = open;
}

function refresh() {
  const only = byId("only").checked;
  for (const row of rows) {
    const parent = parentOf.get(row);
    const hidden = (only && !isFruitful(row)) || Boolean(parent && (parent.hidden || !isOpen(parent)));
    if (row.hidden !== hidden) row.hidden = hidden;
  }
  byId("empty").hidden = !rows[0].hidden;
  if (current.hidden) makeCurrent(rows[0]);
}

function makeCurrent(row) {
  current.removeAttribute("tabindex");
  (current = row).tabIndex = 0;
}

function focusOn(row, block = "nearest") {
  if (!row) return;
  makeCurrent(row);
  row.style.scrollMarginTop = byId("bar").offsetHeight + "px";
  row.focus({ preventScroll: true });
  // Rows out of sight are laid out late, so one scroll may fall short. Some browsers ignore `container`.
  const scroll = () => row.scrollIntoView({ block, container: "nearest" });
  scroll();
  requestAnimationFrame(scroll);
}

function reveal(row) {
  if (!isFruitful(row)) byId("only").checked = false;
  for (let above = parentOf.get(row); above; above = parentOf.get(above)) setOpen(above, true);
  refresh();
  focusOn(row, "center");
}

function fold(row, open) {
  setOpen(row, open);
  refresh();
}

function shownBeside(row, side) {
  do row = row[side]; while (row?.hidden);
  return row;
}

function pathOf(row) {
  const steps = [];
  for (; row; row = parentOf.get(row)) if (row.dataset.index) steps.push(row.dataset.index);
  return "(" + steps.reverse().join(", ") + (steps.length === 1 ? ",)" : ")");
}

let statusTimer;
function copyPath(row) {
  // The clipboard API is closed to a page in a sandbox, as in a notebook. This way also leaves the focus alone.
  const path = pathOf(row);
  let isCopied = false;
  document.oncopy = event => {
    event.clipboardData.setData("text/plain", path);
    event.preventDefault();
    isCopied = true;
  };
  document.execCommand("copy");
  document.oncopy = null;
  byId("copied").value = (isCopied ? "Copied " : "The path is ") + path;
  clearTimeout(statusTimer);
  if (isCopied) statusTimer = setTimeout(() => byId("copied").value = "", 5000);
}

function toggleWhole(row) {
  const shown = row.querySelector(".whole");
  row.querySelector(".more").ariaExpanded = !shown;
  if (shown) return shown.remove();
  const lines = [...row.querySelectorAll(".value, .note, .mark, .outcome")].map(part => part.dataset.whole ?? part.textContent);
  const place = row.querySelector(".place").textContent, solved = row.querySelector(".solved").textContent;
  if (place) lines.push("Line: " + place);
  if (solved) lines.push("Solutions: " + solved);
  if (row.querySelector(".path")) lines.push("Path: " + pathOf(row));
  row.append(Object.assign(document.createElement("div"), { className: "whole", textContent: lines.join("\n") }));
}

function activate(row) {
  if (row.ariaExpanded) fold(row, !isOpen(row));
  else toggleWhole(row);
}

byId("tree").onclick = ({ target }) => {
  const row = target.closest(".row");
  if (!row || target.matches(".whole")) return;
  makeCurrent(row);
  if (target.matches(".path")) copyPath(row);
  else if (target.matches(".more")) toggleWhole(row);
  else if (getSelection().isCollapsed || !row.contains(getSelection().anchorNode)) {
    row.focus({ preventScroll: true });
    activate(row);
  }
};

const KEYS = {
  ArrowDown: row => focusOn(shownBeside(row, "nextElementSibling")),
  ArrowUp: row => focusOn(shownBeside(row, "previousElementSibling")),
  ArrowRight: row => isOpen(row) ? focusOn(childrenOf.get(row).find(child => !child.hidden)) : fold(row, true),
  ArrowLeft: row => isOpen(row) ? fold(row, false) : focusOn(parentOf.get(row)),
  Home: () => focusOn(rows[0]),
  End: () => focusOn(rows.findLast(row => !row.hidden)),
};
byId("tree").onkeydown = event => {
  const row = event.target.closest(".row");
  const action = event.target === row && ["Enter", " "].includes(event.key) ? activate : KEYS[event.key];
  if (!action || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  action(row);
};

for (const button of document.querySelectorAll("[data-kind]")) {
  const targets = rows.filter(row => row.classList.contains(button.dataset.kind));
  let visits = 0;
  button.onclick = () => reveal(targets[visits++ % targets.length]);
}
if (byId("busiest")) byId("busiest").onclick = () => {
  let row = rows[0];
  for (let below; (below = childrenOf.get(row)).length; ) {
    row = below.reduce((most, child) => Number(child.dataset.nodes) > Number(most.dataset.nodes) ? child : most);
  }
  byId("only").checked = false;
  rows.forEach(each => setOpen(each, false));
  reveal(row);
};
byId("unfold").onclick = () => {
  rows.forEach(row => setOpen(row, true));
  refresh();
};
byId("fold").onclick = () => {
  rows.forEach(row => setOpen(row, row === rows[0]));
  refresh();
};
byId("only").onchange = () => {
  if (byId("only").checked) rows.filter(isFruitful).forEach(row => setOpen(row, true));
  refresh();
};
// After Back or Forward, a browser may have put the tick back by itself.
addEventListener("pageshow", event => event.persisted || byId("only").onchange());
