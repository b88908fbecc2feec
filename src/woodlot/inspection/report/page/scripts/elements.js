// The functions that every part of the page needs. Users' text enters only as text nodes.

const amounts = new Intl.NumberFormat("en-GB", { maximumSignificantDigits: 12 });

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

function button(className, onClick, ...children) {
  const made = element("button", className, ...children);
  made.addEventListener("click", onClick);
  return made;
}

function headingCell(scope, ...children) {
  return Object.assign(element("th", "", ...children), { scope });
}

// Marks the dates and numbers in a text, so that a browser breaks no line at their hyphens.
function withWholeFigures(text) {
  const parts = text.split(/(\d[\d.e]{0,20}(?:-\d\d){1,2})(?![-\d])/);
  return parts.map((part, i) => (i % 2 ? element("span", "whole", part) : part));
}

// Reads the values that `packed` in markup.py wrote.
function unpack(text) {
  const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).json();
}

// Draws now and whenever a control changes. After Back, a browser restores the controls without
// any event from them, but before "pageshow".
function follow(controls, draw) {
  for (const control of controls) {
    control.addEventListener(control.tagName === "SELECT" ? "change" : "input", draw);
  }
  addEventListener("pageshow", draw);
  draw();
}

// Where it is wider than its box, a tree becomes an outline and a matrix turns its headings. A
// table that is still too wide gets a block for each line, with its heading above each cell.
function fit(box) {
  const isTooWide = () => box.scrollWidth > box.clientWidth + 1;
  box.classList.remove("narrow", "stacked");
  box.classList.toggle("narrow", isTooWide());
  if (!isTooWide()) return;
  const headings = box.querySelectorAll("thead tr > *");
  for (const cell of box.querySelectorAll("tbody tr > *")) {
    cell.dataset.heading = headings[cell.cellIndex].textContent;
  }
  box.classList.replace("narrow", box.querySelector("table") ? "stacked" : "narrow");
}

function fitAll() {
  document.querySelectorAll(".fit").forEach(fit);
}

// Makes a menu show the one view that belongs to its chosen option.
function startChoice(choice) {
  const menu = choice.querySelector("select");
  follow([menu], () => {
    choice.querySelectorAll(".view").forEach((view, i) => (view.hidden = i !== menu.selectedIndex));
    choice.querySelectorAll(".fit").forEach(fit);
  });
}
