// The rows are siblings in the order of a walk from the top, so the tree may be of any depth.
const rows = [...document.querySelectorAll(".row")], chunks = [...byId("tree").children];
const numberOf = new Map(rows.map((row, number) => [row, number]));
const parentOf = new Map(), childrenOf = new Map(rows.map(row => [row, []]));
const ancestors = [];
for (const row of rows) {
  ancestors.length = row.ariaLevel - 1;
  parentOf.set(row, ancestors.at(-1));
  childrenOf.get(ancestors.at(-1))?.push(row);
  ancestors.push(row);
}
let current = rows[0], wantsStory = true;

const isOpen = row => row.ariaExpanded === "true";
const isFruitful = row => row.matches(".fruitful");

function setOpen(row, open) {
  if (row.ariaExpanded) row.ariaExpanded = open;
}

function refresh() {
  const only = byId("only").checked, changing = [];
  const isHidden = new Map();
  for (const row of rows) {
    const parent = parentOf.get(row);
    const hidden = (only && !isFruitful(row)) || Boolean(parent && (isHidden.get(parent) || !isOpen(parent)));
    isHidden.set(row, hidden);
    if (row.hidden !== hidden) changing.push(row);
  }
  // A chunk that has been in sight would be laid out whole, and a folded tree has them all in sight. So all are made anew.
  const isLarge = changing.length > 300, focused = document.activeElement;
  if (isLarge) {
    byId("tree").replaceChildren();
    chunks.forEach((old, at) => (chunks[at] = old.cloneNode()).append(...old.children));
  }
  for (const row of changing) row.hidden = !row.hidden;
  for (const chunk of chunks) chunk.style.setProperty("--shown", [...chunk.children].filter(row => !row.hidden).length);
  if (isLarge) {
    byId("tree").append(...chunks);
    focused.focus({ preventScroll: true });
  }
  byId("empty").hidden = !rows[0].hidden;
  let shown = current;
  while (shown.hidden && parentOf.get(shown)) shown = parentOf.get(shown);
  if (shown !== current) makeCurrent(shown);
}

// Only the current row and its buttons are stops of the Tab key.
function makeCurrent(row) {
  for (const stop of [current, ...current.querySelectorAll("button")]) stop.tabIndex = -1;
  current.removeAttribute("aria-selected");
  current = row;
  for (const stop of [current, ...current.querySelectorAll("button")]) stop.tabIndex = 0;
  current.setAttribute("aria-selected", "true");
  byId("count").value = "";
  tellStory();
}

function tellStory() {
  byId("story").hidden = true;
  if (!wantsStory || !stories.length) return;
  const first = numberOf.get(current), below = [];
  for (let at = first; at === first || Number(rows[at]?.ariaLevel) > Number(current.ariaLevel); at++) {
    if (rows[at].dataset.story) below.push(rows[at]);
  }
  const end = below.find(row => row.matches(".error")) ?? below[0];
  const share = below.length > 1 ? `, one of ${below.length.toLocaleString("en")} that go through this row` : "";
  if (end) showStory(end.dataset.story, `This is the branch ${pathOf(end)}${share}.`);
}

// The tree keeps room below itself for the story, whose height changes with the branch and with the window.
new ResizeObserver(() => {
  document.documentElement.style.setProperty("--story", byId("story").offsetHeight + "px");
}).observe(byId("story"));

function keepInSight(block = "nearest") {
  const row = current;
  row.style.scrollMarginTop = byId("bar").offsetHeight + "px";
  // Rows out of sight are laid out late, so one scroll may fall short. Some browsers ignore `container`.
  const scroll = frames => {
    if (row !== current) return;
    row.scrollIntoView({ block, container: "nearest" });
    if (frames) requestAnimationFrame(() => scroll(frames - 1));
  };
  scroll(5);
}

function focusOn(row, block = "nearest") {
  if (!row) return;
  makeCurrent(row);
  row.focus({ preventScroll: true });
  keepInSight(block);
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
  keepInSight();
}

function shownBeside(row, step) {
  do row = rows[numberOf.get(row) + step]; while (row?.hidden);
  return row;
}

function goToNext(kind, isBackwards) {
  const targets = rows.filter(row => row.classList.contains(kind)), here = numberOf.get(current);
  const row = isBackwards
    ? targets.findLast(each => numberOf.get(each) < here) ?? targets.at(-1)
    : targets.find(each => numberOf.get(each) > here) ?? targets[0];
  wantsStory = true;
  reveal(row);
  const [place, total] = [targets.indexOf(row) + 1, targets.length].map(number => number.toLocaleString("en"));
  byId("count").value = `${place} of ${total}`;
}

function pathOf(row) {
  const steps = [];
  for (; row; row = parentOf.get(row)) if (row.dataset.index) steps.push(row.dataset.index);
  return "(" + steps.reverse().join(", ") + (steps.length === 1 ? ",)" : ")");
}

let statusTimer;
async function copyPath(row) {
  const path = pathOf(row), status = byId("copied");
  clearTimeout(statusTimer);
  status.value = "The path is " + path;
  try {
    await navigator.clipboard.writeText(path);
  } catch {
    return; // The page may not use the clipboard, so the path stays where it can be selected.
  }
  status.value = "Copied " + path;
  statusTimer = setTimeout(() => status.value = "", 5000);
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
  else if (!row.dataset.story) toggleWhole(row);
}

byId("tree").onclick = ({ target }) => {
  const row = target.closest(".row");
  if (!row || target.matches(".whole")) return;
  wantsStory = true;
  makeCurrent(row);
  if (target.matches(".path")) copyPath(row);
  else if (target.matches(".more")) toggleWhole(row);
  else if (getSelection().isCollapsed || !row.contains(getSelection().anchorNode)) {
    row.focus({ preventScroll: true });
    activate(row);
    keepInSight();
  }
};

const KEYS = {
  ArrowDown: row => focusOn(shownBeside(row, 1)),
  ArrowUp: row => focusOn(shownBeside(row, -1)),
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
  if (action === activate && !wantsStory) {
    wantsStory = true;
    tellStory();
  }
  action(row);
};

for (const button of document.querySelectorAll("[data-kind]")) {
  button.onclick = event => goToNext(button.dataset.kind, event.shiftKey);
  addEventListener("keydown", event => {
    const isOurs = event.key.toLowerCase() === button.getAttribute("aria-keyshortcuts");
    if (isOurs && !(event.altKey || event.ctrlKey || event.metaKey)) goToNext(button.dataset.kind, event.shiftKey);
  });
}
if (byId("busiest")) byId("busiest").onclick = () => {
  // The work has spread out where no option holds most of it.
  const size = row => Number(row.dataset.nodes);
  let row = rows[0];
  for (let next; (next = childrenOf.get(row).find(child => size(child) > Math.max(1, size(row) / 2))); ) row = next;
  byId("only").checked = false;
  rows.forEach(each => setOpen(each, each === row));
  reveal(row);
};
byId("unfold").onclick = () => {
  rows.forEach(row => setOpen(row, true));
  refresh();
  keepInSight("center");
};
byId("fold").onclick = () => {
  rows.forEach(row => setOpen(row, row === rows[0]));
  refresh();
  keepInSight();
};
byId("close").hidden = false;
byId("close").onclick = () => {
  wantsStory = false;
  focusOn(current);
};
byId("only").onchange = () => {
  if (byId("only").checked) rows.filter(isFruitful).forEach(row => setOpen(row, true));
  refresh();
  if (scrollY || rows[0] !== current) keepInSight();
};
// After Back or Forward, a browser may have put the tick back by itself.
addEventListener("pageshow", event => event.persisted || byId("only").onchange());
makeCurrent(rows[0]);
refresh();
