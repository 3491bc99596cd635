// A story is a table, with a row for each step and a column for each thread, task or host.
const byId = id => document.getElementById(id);
const { lines, stories } = JSON.parse(byId("stories").textContent);
// The columns have one order in all the stories of a page.
const ACTORS = [...new Set(lines.map(line => line[2]).filter(Boolean))];
const RACE = "   <- ";
const MEANINGS = {
  race: "A step marked “race” uses data that another thread uses too, and nothing fixes which of them comes first. A line comes twice if its thread has lost its turn within it.",
  fault: "A step marked “mishap” is a fault or a delay of the kind that can happen in real life.",
};

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function stepCell(text, place, mark) {
  const at = mark === "race" ? text.lastIndexOf(RACE) : text.length;
  const cell = element("td", `told ${mark}`, element("span", "words", text.slice(0, at)));
  if (mark) cell.prepend(element("b", "tag", mark === "fault" ? "mishap" : mark), " ");
  if (mark === "race") cell.append(" ", element("strong", "rival", text.slice(at + RACE.length)));
  cell.append(" ", element("span", "at", place));
  return cell;
}

function showStory(number, about = "") {
  const [numbers, ending] = stories[number], steps = numbers.map(each => lines[each]);
  const actors = ACTORS.filter(actor => steps.some(step => step[2] === actor));
  const heads = ["#", ...(actors.length ? actors : ["Step"])].map(name => Object.assign(element("th", "", name), { scope: "col" }));
  const rows = steps.map(([text, place, actor, mark], index) => {
    const cell = stepCell(text, place, mark);
    if (actor) cell.style.setProperty("--column", actors.indexOf(actor));
    else cell.colSpan = heads.length - 1;
    const cells = actor ? actors.map(each => each === actor ? cell : element("td", "")) : [cell];
    return element("tr", "", Object.assign(element("th", "", index + 1), { scope: "row" }), ...cells);
  });
  const table = byId("story").querySelector("table");
  heads.forEach((head, column) => head.style.setProperty("--column", column - 1));
  table.style.setProperty("--actors", heads.length - 1);
  table.classList.toggle("many", actors.length > 2);
  table.replaceChildren(element("thead", "", element("tr", "", ...heads)), element("tbody", "", ...rows));
  const meanings = Object.keys(MEANINGS).filter(mark => steps.some(step => step[3] === mark)).map(mark => MEANINGS[mark]);
  if (actors.includes("the network")) meanings.push("A packet's bytes are shown when they arrive.");
  byId("about").textContent = [about, ...meanings].join(" ").trim();
  byId("ending").replaceChildren(element("b", "", "The end: "), ending);
  byId("story").hidden = false;
  byId("story").scrollTop = 0;
}
