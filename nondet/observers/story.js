// A story is a table, with a row for each step and a column for each thread, task or host.
const byId = id => document.getElementById(id);
const { lines, stories } = JSON.parse(byId("stories").textContent);
const RACE = "   <- ";
const MEANINGS = {
  race: "A step marked “race” uses data that another thread uses too, and nothing fixes which of them comes first.",
  fault: "A step marked “fault” is a fault or a delay, which the test allows for.",
};

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function stepCell(text, place, mark) {
  const at = mark === "race" ? text.lastIndexOf(RACE) : text.length;
  const cell = element("td", `told ${mark}`, element("span", "words", text.slice(0, at)));
  if (mark) cell.prepend(element("b", "tag", mark), " ");
  if (mark === "race") cell.append(" ", element("strong", "rival", text.slice(at + RACE.length)));
  cell.append(" ", element("span", "at", place));
  return cell;
}

function showStory(number, about = "") {
  const [numbers, ending] = stories[number], steps = numbers.map(each => lines[each]);
  const actors = [...new Set(steps.map(step => step[2]).filter(Boolean))];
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
  if (actors.includes("the network")) meanings.push("A packet is shown when it arrives, with the line that sent it.");
  byId("about").textContent = [about, ...meanings].join(" ").trim();
  byId("ending").replaceChildren(element("b", "", "The end: "), ending);
  byId("story").hidden = false;
}
