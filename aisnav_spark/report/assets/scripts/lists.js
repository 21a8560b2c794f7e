// Lists that stay short: in pages, in groups, and in an order that the reader chooses.
import { createElement, flattenContent } from "./elements.js";
import { formatNumber } from "./format.js";
import { ascending } from "./vendor/libraries.js";

const PAGE_SIZE = 50;

/** @type {Map<string, string>} By list, so that a change of the filter keeps the order. */
const chosenOrders = new Map();

/**
 * @template Item
 * @param {Item[]} items @param {(item: Item) => HTMLElement} createRow
 */
export function createPagedList(items, createRow, firstPageSize = PAGE_SIZE) {
  if (items.length === 0) return null;
  const button = createElement("button", { type: "button", className: "more" });
  const list = createElement("div", { className: "list" }, button);
  let shownCount = 0;
  const showRows = (/** @type {number} */ count) => {
    const rows = items.slice(shownCount, shownCount + count).map(createRow);
    button.before(...rows);
    shownCount += rows.length;
    button.textContent = `Show more (${formatNumber(shownCount)} of ${formatNumber(items.length)} listed)`;
    button.hidden = shownCount === items.length;
    return rows[0];
  };
  button.onclick = () => showRows(Math.max(PAGE_SIZE, shownCount)).focus();
  showRows(firstPageSize);
  return list;
}

/**
 * @template Item
 * @param {string} listName @param {Item[]} items @param {(item: Item) => HTMLElement} createRow
 * @param {Record<string, (item: Item) => number | string>} sortKeys Ascending, by label. The first is the default.
 */
export function createSortedList(listName, items, createRow, sortKeys) {
  if (items.length === 0) return null;
  const options = Object.keys(sortKeys).map((label) => createElement("option", {}, label));
  const orderSelect = createElement("select", {}, options);
  orderSelect.value = chosenOrders.get(listName) ?? orderSelect.value;
  const container = createElement("div", {});
  const showItems = () => {
    chosenOrders.set(listName, orderSelect.value);
    const keyedItems = items.map((item) => ({ item, key: sortKeys[orderSelect.value](item) }));
    const sortedItems = keyedItems.sort((first, second) => ascending(first.key, second.key)).map(({ item }) => item);
    container.replaceChildren(...flattenContent(createPagedList(sortedItems, createRow)));
  };
  orderSelect.onchange = showItems;
  showItems();
  return [createElement("label", { className: "order" }, "Sort by ", orderSelect), container];
}

/** The content is created when the group is first opened. @param {Content} summary @param {() => Content} createContent */
export function createGroup(summary, createContent, isOpen = false) {
  const details = createElement("details", { className: "group", open: isOpen }, createElement("summary", {}, summary));
  const fillGroup = () => {
    if (details.open && details.childElementCount === 1) details.append(...flattenContent(createContent()));
  };
  details.ontoggle = fillGroup;
  fillGroup();
  return details;
}
