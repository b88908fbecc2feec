// The threshold that the reader moves. A row is flagged if its chance is at least the threshold.

const NONE_FLAGGED = { threshold: Infinity, caught: 0, alarms: 0 };

function percent(share) {
  if (share > 0 && share < 0.0005) return "<0.1%";
  if (share >= 0.9995 && share < 1) return ">99.9%";
  return `${Number((100 * share).toFixed(1))}%`;
}

// Adds up the differences from threshold.py into the counts at each threshold, the highest first.
function pointsOf(curve, nSteps) {
  let [step, caught, alarms] = [0, 0, 0];
  const points = curve.steps.map((change, i) => {
    step += change;
    caught += curve.caught[i];
    alarms += curve.alarms[i];
    return { threshold: step / nSteps, caught, alarms };
  });
  return [NONE_FLAGGED, ...points];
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

function startThreshold({ steps: nSteps, curves }) {
  const part = (name) => document.getElementById(`threshold-${name}`);
  const [menu, value, slider, toCheapest] = ["class", "value", "slider", "cheapest"].map(part);
  const [alarmCost, missCost] = ["alarm-cost", "miss-cost"].map(part);
  const pointsByClass = curves.map((curve) => pointsOf(curve, nSteps));
  let cheapest;

  function showCosts(outcome, points) {
    const [ofAlarm, ofMiss] = [alarmCost.valueAsNumber, missCost.valueAsNumber];
    const costOf = ({ alarms, missed }) => ofAlarm * alarms + ofMiss * missed;
    const hasCosts = ofAlarm >= 0 && ofMiss >= 0 && ofAlarm + ofMiss > 0;
    cheapest = hasCosts ? cheapestOf(points, costOf) : NONE_FLAGGED;
    toCheapest.hidden = cheapest === NONE_FLAGGED;
    if (!hasCosts) return "Give both costs, in any unit, to see the total and how to lower it.";
    const [now, least] = [outcome, outcomeOf(cheapest, points)].map(costOf).map(amounts.format);
    const how =
      cheapest === NONE_FLAGGED ? "by flagging no row" : `at a threshold of ${cheapest.threshold}`;
    return `The errors cost ${now} in all. They cost least, ${least}, ${how}.`;
  }

  function show() {
    if (!(value.valueAsNumber >= 0 && value.valueAsNumber <= 1)) {
      part("story").textContent = "A threshold is a number from 0 to 1.";
      for (const name of ["matrix", "cost"]) part(name).replaceChildren();
      return;
    }
    const threshold = Math.round(value.valueAsNumber * nSteps) / nSteps;
    const [points, label] = [pointsByClass[menu.selectedIndex], menu.value];
    const outcome = outcomeAt(threshold, points);
    slider.value = threshold;
    part("story").replaceChildren(...storyOf(outcome, label));
    part("matrix").replaceChildren(matrixOf(outcome, label));
    fit(part("matrix"));
    showChart(part("chart"), chartOf(threshold, outcome, points));
    part("cost").textContent = showCosts(outcome, points);
  }

  function moveTo(threshold) {
    value.value = threshold;
    show();
  }
  slider.addEventListener("input", () => moveTo(slider.value));
  toCheapest.addEventListener("click", () => moveTo(cheapest.threshold));
  follow([menu, value, alarmCost, missCost], show);
}
