// A tree, a few levels at a time. The reader can go down from any box to the leaves below it.

const LEVELS = 3;

// Links the nodes that viewer.py lists in preorder, and returns the root.
function linkNodes({ kinds, texts, rows, categories }) {
  const waiting = [];
  let leafNumber = kinds.filter((kind) => !kind.startsWith("split")).length;
  for (let i = kinds.length - 1; i >= 0; i--) {
    const node = { kind: kinds[i], text: texts[i], rows: rows[i], categories: categories[i] };
    node.place = i + 1;
    if (node.kind.startsWith("split")) {
      const sides = [waiting.pop(), waiting.pop()];
      [node.yes, node.no] = node.kind === "split turned" ? sides.reverse() : sides;
      node.yes.parent = node.no.parent = node;
      node.nLeaves = node.yes.nLeaves + node.no.nLeaves;
    } else {
      [node.nLeaves, node.number] = [1, leafNumber--];
    }
    waiting.push(node);
  }
  return waiting.pop();
}

function nodeBox(node, isWhole) {
  const isNumbered = isWhole && node.kind.startsWith("leaf");
  const rows = element("small", "", isNumbered ? `Leaf ${node.number}, ${node.rows}` : node.rows);
  const text = element("b", "", ...withWholeFigures(node.text));
  const box = element("div", `node ${node.kind}`, text, rows);
  if (node.categories.length) {
    const summary = element("summary", "", `All ${node.categories.length} categories`);
    box.append(element("details", "", summary, element("p", "", node.categories.join(", "))));
  }
  return box;
}

function pathTo(node) {
  const path = [];
  for (let at = node; at.parent; at = at.parent) {
    const answer = at === at.parent.yes ? "Yes" : "No";
    path.push({ node: at.parent, text: `${at.parent.text} ${answer}.` });
  }
  return path.reverse();
}

// `watchBox`, if given, is called with each node's box and its number in preorder.
function showTree(host, listing, watchBox) {
  const root = linkNodes(listing);
  const isWhole = !listing.kinds.includes("cut");

  function item(node, branch, level) {
    const made = element("li", "", element("span", "branch", branch));
    if (node.yes && level === LEVELS) {
      const size = isWhole ? `${amounts.format(node.nLeaves)} leaves below` : "More below";
      const texts = [element("u", "", size), element("small", "", node.rows)];
      made.append(button("node more", () => goTo(node), ...texts));
    } else {
      made.append(nodeBox(node, isWhole));
      // The nodes of a tree that is cut short do not have their true numbers.
      if (isWhole) watchBox?.(made.lastChild, node.place);
      const sides = node.yes ? ["yes", "no"].map((side) => item(node[side], side, level + 1)) : [];
      if (sides.length) made.append(element("ul", "", ...sides));
    }
    made.style.flexGrow = made.querySelectorAll(".leaf, .cut, .more").length;
    return made;
  }

  function wayBack(path) {
    const controls = element("div", "controls");
    controls.append(button("up", () => goTo(path.at(-LEVELS).node), "Up"));
    controls.append(button("top", () => goTo(root), "Back to the top of the tree"));
    const way = element("p", "path", "The way here:");
    for (const step of path) way.append(" ", ...withWholeFigures(step.text));
    return [controls, way];
  }

  function draw(top) {
    const tree = element("div", "tree fit", element("ul", "", item(top, "", 0)));
    const above = top === root ? [] : wayBack(pathTo(top));
    host.replaceChildren(...above, tree, element("p", "note", listing.meaning));
    fit(tree);
  }

  function goTo(node) {
    draw(node);
    host.querySelector("button").focus();
  }
  draw(root);
}

function startViewer(trees) {
  const [choice, host] = ["choice", "view"].map((name) => document.getElementById(`tree-${name}`));
  follow([choice], () => showTree(host, trees[choice.value]));
}
