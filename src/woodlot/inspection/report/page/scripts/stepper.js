// The stepper through the rounds of training.

// Makes a table of columns. Each has a heading, a text for each row, and a class for its cells.
function columnsTable([first, ...others]) {
  // A name such as bill_length_mm may be broken after each underscore.
  const breakable = (name) => name.split(/(?<=_)/).flatMap((part) => [element("wbr"), part]);
  const head = [first, ...others].map(({ heading, look }) =>
    Object.assign(headingCell("col", ...breakable(heading)), { className: look }),
  );
  const lines = first.texts.map((name, i) => {
    const cells = others.map(({ texts, look }) => element("td", look, ...withWholeFigures(texts[i])));
    return element("tr", "", headingCell("row", ...withWholeFigures(name)), ...cells);
  });
  const body = element("tbody", "", ...lines);
  return element("table", "", element("thead", "", element("tr", "", ...head)), body);
}

// Shows the rows' known columns and then the round's. If they are too wide for one table, they go
// on in further tables, which each begin with the rows' numbers.
function showNumbers(host, known, ofRound) {
  const withLook = (look) => ([heading, texts]) => ({ heading, texts, look });
  const [numbers, ...values] = known.map(withLook(""));
  const figures = ofRound.map(withLook("figure"));

  function fits(columns) {
    host.replaceChildren(columnsTable([numbers, ...columns]));
    return host.firstChild.offsetWidth <= host.clientWidth + 1;
  }

  // Divides columns as evenly as it can among the fewest tables.
  function divided(columns) {
    for (let nParts = 1; nParts < columns.length; nParts++) {
      const edge = (i) => Math.ceil((i * columns.length) / nParts);
      const parts = Array.from({ length: nParts }, (_, i) => columns.slice(edge(i), edge(i + 1)));
      if (parts.every(fits)) return parts;
    }
    return columns.map((column) => [column]);
  }

  // The page would scroll if it grew shorter while the tables are tried.
  host.style.minHeight = `${host.offsetHeight}px`;
  const all = [...values, ...figures];
  const parts = fits(all) ? [all] : [...divided(values), ...divided(figures)];
  const boxes = parts.map((part) => element("div", "fit", columnsTable([numbers, ...part])));
  host.replaceChildren(...boxes);
  boxes.forEach(fit);
  host.style.minHeight = "";
}

// Makes the table of a node's cuts. Its lines have the cut, six figures and the verdict.
function cutsTable([header, ...lines]) {
  const look = (j) => (j === 0 ? "" : j === header.length - 1 ? "verdict" : "figure");
  const column = (heading, j) => ({ heading, texts: lines.map((line) => line[j]), look: look(j) });
  const table = columnsTable(header.map(column));
  lines.forEach((line, i) => table.rows[i + 1].classList.toggle("chosen", line.at(-1) === "chosen"));
  return element("div", "fit cuts", table);
}

// A block of a node's account is a sentence, a table of cuts, or a long table that is folded.
function accountBlock(block) {
  if (typeof block === "string") return element("p", "", ...withWholeFigures(block));
  if (Array.isArray(block)) return cutsTable(block);
  return element("details", "", element("summary", "", block.title), cutsTable(block.lines));
}

// Starts the account of why a node has its split. Returns a function that shows a tree with it.
function startSplits(menu, host, treeHost) {
  let accounts = [];
  let chosen = 1;

  function choose(node) {
    menu.value = chosen = node;
    for (const box of treeHost.querySelectorAll("[data-node]")) {
      box.classList.toggle("current", Number(box.dataset.node) === node);
    }
    const leftOut =
      `Node ${amounts.format(node)} is left out, to keep this page quick to make. ` +
      "In Python, the why method of woodlot.trace gives any node of any tree.";
    const blocks = accounts.find((account) => account.node === node)?.blocks ?? [leftOut];
    host.replaceChildren(...blocks.map(accountBlock));
    host.querySelectorAll(".fit").forEach(fit);
  }

  function watchBox(box, node) {
    box.dataset.node = node;
    box.classList.toggle("current", node === chosen);
    box.addEventListener("click", () => choose(node));
  }
  menu.addEventListener("change", () => choose(Number(menu.value)));

  // `ofTree` has the accounts of some of the tree's nodes, or is the reason that it has none.
  return (listing, ofTree = []) => {
    const isRefused = !Array.isArray(ofTree);
    accounts = isRefused ? [] : ofTree;
    menu.replaceChildren(...accounts.map(({ name, node }) => new Option(name, node)));
    menu.parentElement.hidden = !accounts.length;
    if (listing) showTree(treeHost, listing, accounts.length ? watchBox : null);
    if (isRefused) host.replaceChildren(element("p", "", ofTree));
    else choose(1);
  };
}

function startStepper(stepper, trees) {
  const part = (name) => document.getElementById(`round-${name}`);
  const [slider, previous, next, outputs] = ["slider", "previous", "next", "output"].map(part);
  const showWithSplits = part("node") && startSplits(part("node"), part("splits"), part("tree"));
  const current = () => [stepper.steps[slider.valueAsNumber], outputs?.selectedIndex ?? 0];

  function showTable() {
    const [step, output] = current();
    if (!step.numbers) return;
    showNumbers(part("numbers"), [...stepper.known, stepper.targets[output]], step.numbers[output]);
  }

  function show() {
    const [step, output] = current();
    slider.setAttribute("aria-valuetext", step.title);
    // A button that was disabled outright would drop the keyboard's focus.
    previous.setAttribute("aria-disabled", step === stepper.steps[0]);
    next.setAttribute("aria-disabled", step === stepper.steps.at(-1));
    part("title").replaceChildren(step.title);
    part("story").replaceChildren(element("strong", "", `${step.title}. `), step.story);
    showChart(part("rows"), { ...stepper.rows, marks: step.rows });
    showChart(part("loss"), { ...stepper.loss, marks: [...stepper.loss.marks, step.loss] });
    showTable();
    const tree = step.trees[output];
    if (!(tree in trees)) {
      const why = "It is left out, since the trees are too large for one file to hold them all.";
      part("tree").replaceChildren(element("p", "note", why));
    }
    if (showWithSplits) showWithSplits(trees[tree], stepper.splits[tree]);
    else if (tree in trees) showTree(part("tree"), trees[tree]);
  }

  function move(steps) {
    slider.stepUp(steps);
    show();
  }
  previous.addEventListener("click", () => move(-1));
  next.addEventListener("click", () => move(1));
  addEventListener("resize", showTable);
  follow(outputs ? [slider, outputs] : [slider], show);
}
