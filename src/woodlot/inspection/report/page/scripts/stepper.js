// The stepper through the rounds of training.

// Makes a table of the known columns, then the round's. Each is a heading and a text for each row.
function numbersTable(known, ofRound) {
  const columns = [...known, ...ofRound];
  const look = (j) => (j >= known.length ? "figure" : "");
  const head = columns.map(([heading], j) =>
    Object.assign(headingCell("col", heading), { className: look(j) }),
  );
  const lines = known[0][1].map((number, i) => {
    const cell = ([, texts], j) => element("td", look(j), ...withWholeFigures(texts[i]));
    return element("tr", "", headingCell("row", number), ...columns.map(cell).slice(1));
  });
  const body = element("tbody", "", ...lines);
  return element("table", "", element("thead", "", element("tr", "", ...head)), body);
}

function startStepper(stepper, trees) {
  const part = (name) => document.getElementById(`round-${name}`);
  const [slider, previous, next] = ["slider", "previous", "next"].map(part);

  function show() {
    const position = slider.valueAsNumber;
    const step = stepper.steps[position];
    slider.setAttribute("aria-valuetext", step.title);
    // A button that was disabled outright would drop the keyboard's focus.
    previous.setAttribute("aria-disabled", position === 0);
    next.setAttribute("aria-disabled", position === stepper.steps.length - 1);
    part("story").replaceChildren(element("strong", "", `${step.title}. `), step.story);
    showChart(part("rows"), { ...stepper.rows, marks: step.rows });
    showChart(part("loss"), { ...stepper.loss, marks: [...stepper.loss.marks, step.loss] });
    if (step.numbers) {
      part("numbers").replaceChildren(numbersTable(stepper.known, step.numbers));
      fit(part("numbers"));
    }
    if (step.tree in trees) {
      showTree(part("tree"), trees[step.tree]);
    } else {
      const why = "It is left out, since the trees are too large for one file to hold them all.";
      part("tree").replaceChildren(element("p", "note", why));
    }
  }

  function move(steps) {
    slider.stepUp(steps);
    show();
  }
  previous.addEventListener("click", () => move(-1));
  next.addEventListener("click", () => move(1));
  follow([slider], show);
}
