// Shows a run's pictures and tables, in the dashboard and in a report. Strings only ever become text nodes.

const dark = matchMedia("(prefers-color-scheme: dark)");
const WIDE_TABLES = ["failures", "job"]; // they go below the pictures, and the others beside them
const config = { displaylogo: false, modeBarButtons: [["zoom2d", "pan2d", "resetScale2d", "toImage"]] };

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter((child) => child || child === 0));
  return node;
}

// Keeps one child per item, in order, so that an update disturbs no zoom, focus or selection.
export function reconcile(parent, items, keyOf, create, update = () => {}) {
  const stale = new Map([...parent.children].map((child) => [child.dataset.key, child]));
  items.forEach((item, index) => {
    const key = keyOf(item);
    const child = stale.get(key) ?? create(item);
    stale.delete(key);
    child.dataset.key = key;
    if (parent.children[index] !== child) parent.insertBefore(child, parent.children[index] ?? null);
    update(child, item);
  });
  for (const child of stale.values()) discard(child);
}

export function discard(node) {
  for (const plot of node.querySelectorAll(".plot")) {
    resizing.unobserve(plot);
    Plotly.purge(plot);
  }
  node.remove();
}

export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

const resizing = new ResizeObserver((entries) => {
  for (const { target } of entries)
    if (target.layout && target.offsetWidth) Plotly.relayout(target, { autosize: true });
});

// Paper has another width than the screen, and no observer runs while a page is printed.
matchMedia("print").addEventListener("change", () => {
  for (const plot of document.querySelectorAll(".plot")) Plotly.relayout(plot, { autosize: true });
});

dark.addEventListener("change", () => {
  for (const plot of document.querySelectorAll(".plot")) Plotly.relayout(plot, { "font.color": ink() });
});

function ink() {
  return getComputedStyle(document.documentElement).getPropertyValue("--muted");
}

function card(className, body) {
  return element(
    "section",
    { className: `card ${className}` },
    element("h2"),
    element("p", { className: "muted" }),
    body,
  );
}

function caption(section, item) {
  setText(section.children[0], item.title);
  setText(section.children[1], item.caption);
}

function drawPicture(section, picture) {
  const plot = section.lastChild;
  const { data } = picture.figure;
  const { height, ...layout } = picture.figure.layout; // the page sets the size, so that the plot follows its card
  if (height) section.style.setProperty("--height", `${height}px`);
  caption(section, picture);
  layout.font.color = ink();
  layout.modebar = { bgcolor: "rgba(0,0,0,0)", color: ink(), activecolor: ink() };
  Plotly.react(plot, data, { ...layout, uirevision: "kept" }, config);
  resizing.observe(plot);
}

function drawTable(section, table) {
  const [head, body] = section.querySelector("table").children;
  const fill = (part, rows, tag) =>
    reconcile(
      part,
      [...rows.entries()],
      ([index]) => String(index),
      ([, cells]) => element("tr", {}, ...cells.map(() => element(tag))),
      (row, [, cells]) => cells.forEach((text, column) => setText(row.children[column], text)),
    );
  caption(section, table);
  fill(head, table.header.length ? [table.header] : [], "th");
  fill(body, table.rows, "td");
}

export function show(container, { pictures, tables }) {
  if (!container.children.length) {
    container.append(...["pictures", "tables", "tables below"].map((className) => element("div", { className })));
  }
  const key = (item) => item.key;
  const newPlot = () => card("picture", element("div", { className: "plot" }));
  const newTable = () =>
    card(
      "",
      element("div", { className: "scroll", tabIndex: 0 }, element("table", {}, element("thead"), element("tbody"))),
    );
  container.className = "view";
  const isWide = (table) => WIDE_TABLES.includes(table.key);
  reconcile(
    container.children[1],
    tables.filter((table) => !isWide(table)),
    key,
    newTable,
    drawTable,
  );
  reconcile(container.children[2], tables.filter(isWide), key, newTable, drawTable);
  // All cards take their places first: a plot is drawn to the size that its card has.
  reconcile(container.children[0], pictures, key, newPlot, caption);
  reconcile(container.children[0], pictures, key, newPlot, drawPicture);
}
