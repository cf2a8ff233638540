"use strict";

const PAGE_SIZE = 100;
const data = JSON.parse(document.getElementById("data").textContent);
const cells = data.cells.map(([text, style, exchange, note]) => ({ text, style, exchange, note }));

const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const number = (count) => count.toLocaleString("en");
const element = (tag, properties) => Object.assign(document.createElement(tag), properties);

function showExchange(cell) {
  const parts = data.exchanges[cell.exchange].map((index) => data.texts[index]);
  const [caller, target, sentHeaders, sentBody, status, headers, body] = parts;
  const message = (line, head, content) => `${[line, head].filter(Boolean).join("\n")}\n\n${content}`.trimEnd();
  const dialog = document.querySelector("dialog");
  const [request, response] = all("pre", dialog);
  dialog.querySelector("p").textContent = `${caller}. ${cell.note}`;
  request.textContent = message(target, sentHeaders, sentBody);
  response.textContent = message(status, headers, body);
  dialog.showModal();
}

// A long path breaks after a slash rather than inside a word.
function drawPath(path) {
  const container = element("td", { className: "code" });
  for (const part of path.split(/(?<=\/)/)) container.append(part, element("wbr"));
  return container;
}

function drawCell(cell) {
  if (cell.style === "") return element("td", { textContent: cell.text });
  if (cell.style === "code") return drawPath(cell.text);
  const opens = cell.exchange !== null;
  const tag = element(opens ? "button" : "span", { className: `tag ${cell.style}`, textContent: cell.text, title: cell.note });
  if (opens) tag.addEventListener("click", () => showExchange(cell));
  const container = element("td");
  container.append(tag);
  return container;
}

// Calls `show` with the items that match the panel's search box and drop-downs, now and on every change.
function filter(panel, items, { textOf, valueOf, show }) {
  const search = panel.querySelector("input");
  const selects = all("select", panel);
  for (const select of selects) {
    select.add(new Option(`${select.ariaLabel}: all`, ""));
    const values = new Set(items.map((item) => valueOf(item, select)));
    for (const value of [...values].sort()) select.add(new Option(value, value));
  }
  let texts;
  function update() {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    if (words.length) texts ??= items.map((item) => textOf(item).toLowerCase());
    const chosen = selects.filter((select) => select.value).map((select) => [select, select.value]);
    const matches = (item, index) =>
      chosen.every(([select, value]) => valueOf(item, select) === value) &&
      words.every((word) => texts[index].includes(word));
    show(items.filter(matches));
  }
  panel.querySelector(".filters").addEventListener("input", update);
  document.querySelector(`#tab-${panel.id} small`).textContent = number(items.length);
  update();
}

function setUpFindings(panel) {
  const findings = all(".finding", panel);
  filter(panel, findings, {
    textOf: (finding) => finding.textContent,
    valueOf: (finding, select) => finding.dataset[select.ariaLabel.toLowerCase()],
    show(matching) {
      const shown = new Set(matching);
      for (const finding of findings) finding.hidden = !shown.has(finding);
      const count = `${number(shown.size)} of ${number(findings.length)} shown`;
      panel.querySelector("[role=status]").textContent = findings.length ? count : "No findings in what was tested.";
    },
  });
}

function setUpTable(panel, rows) {
  const [previous, next] = all(".pager button", panel);
  let matching = [];
  let start = 0;
  function turnTo(first) {
    start = first;
    const end = Math.min(start + PAGE_SIZE, matching.length);
    const lines = matching.slice(start, end).map((row) => {
      const line = element("tr");
      line.append(...row.map((index) => drawCell(cells[index])));
      return line;
    });
    panel.querySelector("tbody").replaceChildren(...lines);
    const range = `${number(start + 1)} to ${number(end)} of ${number(matching.length)}`;
    panel.querySelector("[role=status]").textContent = matching.length ? range : "Nothing to show.";
    previous.disabled = start === 0;
    next.disabled = end === matching.length;
  }
  previous.addEventListener("click", () => turnTo(start - PAGE_SIZE));
  next.addEventListener("click", () => turnTo(start + PAGE_SIZE));
  filter(panel, rows, {
    textOf: (row) => row.map((index) => cells[index].text).join(" "),
    valueOf: (row, select) => cells[row[select.dataset.column]].text,
    show(found) {
      matching = found;
      turnTo(0);
    },
  });
}

function setUpTabs(tabs) {
  function select(chosen) {
    for (const tab of tabs) {
      tab.ariaSelected = tab === chosen;
      tab.tabIndex = tab === chosen ? 0 : -1;
      document.getElementById(tab.getAttribute("aria-controls")).hidden = tab !== chosen;
    }
  }
  tabs.forEach((tab, index) => {
    tab.addEventListener("click", () => select(tab));
    tab.addEventListener("keydown", (event) => {
      const target = { ArrowLeft: index - 1, ArrowRight: (index + 1) % tabs.length, Home: 0, End: -1 }[event.key];
      if (target === undefined) return;
      event.preventDefault();
      select(tabs.at(target));
      tabs.at(target).focus();
    });
  });
  select(tabs[0]);
}

async function copyCommand(button) {
  const command = button.previousElementSibling;
  try {
    await navigator.clipboard.writeText(command.textContent);
    button.textContent = "Copied";
  } catch {
    // A page served over plain HTTP, as CI artifacts often are, has no clipboard.
    getSelection().selectAllChildren(command);
    button.textContent = "Selected";
  }
  setTimeout(() => (button.textContent = "Copy"), 2000);
}

function switchTheme() {
  const root = document.documentElement.dataset;
  const isDark = root.theme ? root.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.theme = isDark ? "light" : "dark";
}

function focusSearch(event) {
  const search = document.querySelector("[role=tabpanel]:not([hidden]) input");
  if (event.key !== "/" || !search || event.target === search) return;
  event.preventDefault();
  search.focus();
}

setUpTabs(all("[role=tab]"));
setUpFindings(document.getElementById("findings"));
for (const [id, rows] of Object.entries(data.rows)) setUpTable(document.getElementById(id), rows);
for (const button of all(".repro button")) button.addEventListener("click", () => copyCommand(button));
document.getElementById("theme").addEventListener("click", switchTheme);
document.addEventListener("keydown", focusSearch);
