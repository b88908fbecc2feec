// The threshold that the reader moves. A row is flagged if its chance is at least the threshold.
// A chance of 0.5 that loses a tie arrives here as the number just below, so it needs no rule of its own.

const NONE_FLAGGED = { threshold: Infinity, caught: 0, alarms: 0 };

function percent(share) {
  if (share > 0 && share < 0.0005) return "<0.1%";
  if (share >= 0.9995 && share < 1) return ">99.9%";
  return `${Number((100 * share).toFixed(1))}%`;
}

// Adds up the differences from threshold.py into the counts at each threshold, the highest first.
function pointsOf(curve) {
  let [caught, alarms] = [0, 0];
  const points = curve.thresholds.map((threshold, i) => {
    caught += curve.caught[i];
    alarms += curve.alarms[i];
    return { threshold, caught, alarms };
  });
  return [NONE_FLAGGED, ...points];
}

// Rounds a point's threshold down to three digits, or to as many as flag no further row.
function shortThreshold(point, points) {
  if (point === NONE_FLAGGED) return 1;
  const lower = points[points.indexOf(point) + 1]?.threshold ?? -1;
  const [digits, power] = point.threshold.toExponential().split("e");
  for (let length = "0.00".length; length < digits.length; length++) {
    const short = Number(`${digits.slice(0, length)}e${power}`);
    if (short > lower) return short;
  }
  return point.threshold;
}

function outcomeOf({ caught, alarms }, points) {
  const all = points.at(-1);
  return {
    caught,
    alarms,
    missed: all.caught - caught,
    passed: all.alarms - alarms,
    precision: caught / (caught + alarms),
    recall: caught / all.caught,
  };
}

function outcomeAt(threshold, points) {
  return outcomeOf(points.findLast((point) => point.threshold >= threshold), points);
}

function storyOf({ caught, alarms, missed, passed, precision, recall }, label) {
  const [flagged, total] = [caught + alarms, caught + alarms + missed + passed].map(amounts.format);
  if (caught + alarms === 0) {
    return [`It flags none of the ${total} rows, so it catches no “${label}”.`];
  }
  return [
    `It flags ${flagged} of the ${total} rows. Of those, `,
    element("strong", "", percent(precision)),
    ` are truly “${label}” (precision), and they catch `,
    element("strong", "", percent(recall)),
    " of all that are (recall).",
  ];
}

function matrixOf({ caught, alarms, missed, passed }, label) {
  function cell(tone, count, rest, meaning) {
    const made = element("td", tone, amounts.format(count), element("small", "", meaning));
    made.style.setProperty("--share", Math.sqrt(count / (count + rest)));
    return made;
  }
  const across = ["Flagged", "Not flagged"].map((text) => headingCell("col", text));
  const head = element("tr", "", element("td", ""), ...across);
  const positives = element("tr", "", headingCell("row", `Truly ${label}`));
  positives.append(cell("main", caught, missed, "caught"), cell("other", missed, caught, "missed"));
  const negatives = element("tr", "", headingCell("row", "The rest"));
  negatives.append(cell("other", alarms, passed, "false alarms"));
  negatives.append(cell("main", passed, alarms, "rightly left"));
  const body = element("tbody", "", positives, negatives);
  return element("table", "matrix", element("thead", "", head), body);
}

function chartOf(threshold, outcome, points) {
  const stride = Math.ceil(points.length / 300);
  const isApart = (point, i) => points[i].threshold - point.threshold > 0.002;
  const shown = points.slice(1).filter((point, i) => i % stride === 0 || isApart(point, i));
  const marks = Object.entries({ precision: "main", recall: "third" }).flatMap(([name, tone]) => {
    const heights = shown.map((point) => outcomeOf(point, points)[name]);
    // A threshold between two chances flags what the higher one does, so the line is a staircase.
    const x = shown.flatMap((point, i) => [point.threshold, shown[i + 1]?.threshold ?? 0]);
    return [
      { shape: "line", tone, x, y: heights.flatMap((height) => [height, height]) },
      { shape: "dot", tone, x: [threshold], y: [outcome[name]] },
    ];
  });
  return {
    description: "Precision and recall at each threshold.",
    x: { label: "Threshold", spans: [0, 1] },
    y: { label: "", percent: true, spans: [0, 1] },
    marks,
  };
}

// Returns the cheapest point. In a tie that is the first, which flags the fewest rows.
function cheapestOf(points, costOf) {
  const cost = (point) => costOf(outcomeOf(point, points));
  return points.reduce((best, point) => (cost(point) < cost(best) ? point : best));
}

// Returns the most precise point that catches at least this percentage, as Thresholds.best does.
function mostPreciseOf(points, wanted) {
  const precision = (point) => outcomeOf(point, points).precision;
  // The margin allows for a percentage, such as 8.8, that a binary number holds a little too high.
  const needed = (wanted / 100) * points.at(-1).caught - 1e-9;
  const enough = points.slice(1).filter((point) => point.caught >= needed);
  return enough.reduce((best, point) => {
    const gain = precision(point) - precision(best) || point.caught - best.caught;
    return gain > 0 ? point : best;
  });
}

function isFromZeroTo(most, box) {
  return box.valueAsNumber >= 0 && box.valueAsNumber <= most;
}

function startThreshold(curves) {
  const part = (name) => document.getElementById(`threshold-${name}`);
  const [menu, value, slider, recall] = ["class", "value", "slider", "recall"].map(part);
  const [alarmCost, missCost, toCheapest] = ["alarm-cost", "miss-cost", "cheapest"].map(part);
  const pointsByClass = curves.map(pointsOf);
  const points = () => pointsByClass[menu.selectedIndex];
  const hasRecall = () => isFromZeroTo(100, recall);

  function costOf({ alarms, missed }) {
    return alarmCost.valueAsNumber * alarms + missCost.valueAsNumber * missed;
  }

  // Returns the cheapest point for the costs as they stand now, or null if one is lacking.
  function cheapest() {
    const [ofAlarm, ofMiss] = [alarmCost.valueAsNumber, missCost.valueAsNumber];
    const hasCosts = ofAlarm >= 0 && ofMiss >= 0 && ofAlarm + ofMiss > 0;
    return hasCosts ? cheapestOf(points(), costOf) : null;
  }

  function showCosts(outcome) {
    const best = cheapest();
    // No threshold leaves out a row whose chance is 1.
    toCheapest.hidden = !best || (best === NONE_FLAGGED && points()[1].threshold === 1);
    let text = "Give both costs, in any unit, to see the total and how to lower it.";
    if (best) {
      const least = amounts.format(costOf(outcomeOf(best, points())));
      const at = `at a threshold of ${shortThreshold(best, points())}`;
      const how = best === NONE_FLAGGED ? "by flagging no row" : at;
      const now = outcome ? `cost ${amounts.format(costOf(outcome))} in all. They ` : "";
      text = `The errors ${now}cost least, ${least}, ${how}.`;
    }
    part("cost").textContent = text;
  }

  function refuse(why) {
    part("story").textContent = why;
    part("matrix").replaceChildren();
    showCosts(null);
  }

  function show() {
    if (recall.value && !hasRecall()) return refuse("A recall is a number from 0 to 100.");
    if (!isFromZeroTo(1, value)) return refuse("A threshold is a number from 0 to 1.");
    const threshold = value.valueAsNumber;
    const outcome = outcomeAt(threshold, points());
    slider.value = threshold;
    part("story").replaceChildren(...storyOf(outcome, menu.value));
    part("matrix").replaceChildren(matrixOf(outcome, menu.value));
    fit(part("matrix"));
    showChart(part("chart"), chartOf(threshold, outcome, points()));
    showCosts(outcome);
  }

  // A wanted recall sets the threshold, until the reader sets it in another way.
  function followRecall() {
    if (hasRecall()) {
      value.value = shortThreshold(mostPreciseOf(points(), recall.valueAsNumber), points());
    }
    show();
  }

  function forgetRecall() {
    recall.value = "";
    show();
  }

  function moveTo(threshold) {
    value.value = threshold;
    forgetRecall();
  }
  value.addEventListener("input", forgetRecall);
  slider.addEventListener("input", () => moveTo(slider.valueAsNumber));
  toCheapest.addEventListener("click", () => moveTo(shortThreshold(cheapest(), points())));
  follow([menu, recall, alarmCost, missCost], followRecall);
}
