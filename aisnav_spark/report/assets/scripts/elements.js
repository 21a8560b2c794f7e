// DOM elements. A string in `Content` becomes a text node, so no value from the data is parsed as markup.

/** @param {string} id */
export function getElement(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} id */
export function getInput(id) {
  return /** @type {HTMLInputElement} */ (getElement(id));
}

/** @param {Content} content @returns {(Node | string)[]} */
export function flattenContent(content) {
  if (Array.isArray(content)) return content.flatMap(flattenContent);
  return content ? [content] : [];
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tagName @param {Partial<HTMLElementTagNameMap[NoInfer<Tag>]>} properties @param {Content[]} children
 */
export function createElement(tagName, properties, ...children) {
  const element = document.createElement(tagName);
  Object.assign(element, properties);
  element.append(...flattenContent(children));
  return element;
}

/** @param {string} title @param {Content} subtitle */
export function createTitle(title, subtitle) {
  return [createElement("h2", {}, title), subtitle && createElement("p", { className: "subtitle" }, subtitle)];
}

/** Returns nothing if the section would be empty. @param {string} heading @param {Content[]} content */
export function createSection(heading, ...content) {
  return flattenContent(content).length > 0 && [createElement("h3", {}, heading), content];
}

/** @param {string} text */
export function createNote(text) {
  return createElement("p", { className: "note" }, text);
}

/** A statement of what a view leaves out, or of a filter that does not apply. @param {Content} text */
export function createNotice(text) {
  return text ? createElement("p", { className: "notice" }, text) : null;
}

/** @param {string} viewName @param {(string | number)[]} parts */
export function formatHref(viewName, ...parts) {
  return `#${[viewName, ...parts.map(encodeURIComponent)].join("/")}`;
}

/** @param {{href?: string, title: string, subtitle?: string, colour?: string}} item */
export function createItem({ href, title, subtitle, colour }) {
  const swatch = colour && createSwatch({ colour, shape: "dot" });
  const lines = [createElement("strong", {}, swatch, title), subtitle && createElement("span", {}, subtitle)];
  return href
    ? createElement("a", { className: "item", href }, lines)
    : createElement("div", { className: "item" }, lines);
}

/** @param {Omit<LegendEntry, "label">} entry */
export function createSwatch({ colour, shape }) {
  const swatch = createElement("i", { className: `swatch ${shape}` });
  swatch.style.background = colour;
  return swatch;
}

/** @param {LegendEntry[]} entries */
export function createLegendEntries(entries) {
  return entries.map((entry) => createElement("span", { className: "entry" }, createSwatch(entry), entry.label));
}

/** The first cell of a row is its heading. @param {Content[][]} rows @param {string[]} [header] */
export function createTable(rows, header) {
  const headerCells = header?.map((label) => createElement("th", { scope: "col" }, label));
  const bodyRows = rows.map(([heading, ...cells]) => {
    const dataCells = cells.map((cell) => createElement("td", {}, cell));
    return createElement("tr", {}, createElement("th", { scope: "row" }, heading), dataCells);
  });
  return rows.length > 0 && createElement("table", {}, headerCells && createElement("tr", {}, headerCells), bodyRows);
}

/** Omits each fact that has no value. @param {Record<string, Content>} facts */
export function createFacts(facts) {
  return createTable(Object.entries(facts).filter(([, value]) => value));
}

/** @param {Record<string, string>} figures By label. */
export function createFigures(figures) {
  const cells = Object.entries(figures).map(([label, value]) =>
    createElement("div", {}, createElement("strong", {}, value), label),
  );
  return createElement("div", { className: "figures" }, cells);
}
