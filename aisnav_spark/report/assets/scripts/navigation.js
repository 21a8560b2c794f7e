// Shows the scene that the URL names: `#view`, `#view/ID` or `#view/ID/detail`, and then `?` and the filter.
import { createElement, createNotice, flattenContent, formatHref, getElement, getInput } from "./elements.js";
import { formatFilterQuery, onFilterChange, parseFilterQuery, setFilter } from "./filter.js";
import { fitScene, getViewport, setViewport, showScene } from "./map/map.js";
import { VIEWS } from "./views/views.js";

const DEFAULT_VIEW_NAME = "traffic";
const MAX_CACHED_SCENES = 50;

/**
 * @typedef {object} CacheEntry A path's scene with its elements, which keep their state, and how the reader left it.
 * @property {Scene} scene
 * @property {HTMLElement} element
 * @property {string} query The filter that it was created for.
 * @property {number} scrollTop
 * @property {ReturnType<typeof getViewport>} [viewport]
 * @property {Element | null} [focusedElement]
 */

const panel = getElement("panel");
const searchInput = getInput("search");
/** @type {Map<string, CacheEntry>} By path, the least recent first. */
const sceneCache = new Map();
let currentPath = "";
let isNavigating = false;
let listViewport = getViewport(); // all the lists share one, since an item moves the map to itself

/** @param {string} path */
function splitPath(path) {
  return path
    .split("/")
    .map((part) => new URLSearchParams(`part=${part.replaceAll("+", "%2B").replaceAll("&", "%26")}`).get("part") ?? "");
}

/** @param {string} viewName @returns {PageView | undefined} */
function findView(viewName) {
  return Object.hasOwn(VIEWS, viewName) ? VIEWS[viewName] : undefined;
}

/** @param {string} path @returns {Scene} */
function createScene(path) {
  const [viewName, id, detail] = splitPath(path);
  const view = findView(viewName);
  const listName = view ? (view.parentName ?? viewName) : DEFAULT_VIEW_NAME;
  const itemScene = id ? view?.showItem?.(id, detail) : undefined;
  if (itemScene) {
    const backLink = createElement("a", { className: "back", href: `#${listName}` }, `← ${VIEWS[listName].tabLabel}`);
    return { ...itemScene, content: [viewName !== "search" && backLink, itemScene.content] };
  }
  const listScene = /** @type {Scene} */ (VIEWS[listName].showList?.());
  const itemMessage =
    id && `This page has no ${view?.itemNoun ?? "item"} with the ID ${[id, detail].filter(Boolean).join("/")}.`;
  const message = view ? itemMessage : `This page has no view named ${viewName}.`;
  return { ...listScene, content: [createNotice(message), listScene.content] };
}

/** A notebook's frame resolves a relative URL against the notebook's, so the URL is absolute. @param {"pushState" | "replaceState"} method */
function writeUrl(method) {
  const query = formatFilterQuery();
  history[method](null, "", `${location.href.split("#")[0]}#${currentPath}${query && `?${query}`}`);
}

function saveSceneState() {
  const state = { scrollTop: panel.scrollTop, viewport: getViewport(), focusedElement: document.activeElement };
  Object.assign(sceneCache.get(currentPath) ?? {}, state);
  if (!currentPath.includes("/") || currentPath.startsWith("places/")) listViewport = state.viewport;
}

/** @param {string} path @param {boolean} isReturn Whether to restore the map and the scroll position of the last time. */
function showPath(path, isReturn) {
  const previousEntry = sceneCache.get(path);
  const query = formatFilterQuery();
  let entry = previousEntry;
  if (entry?.query !== query) {
    const scene = createScene(path);
    entry = { scrollTop: 0, ...previousEntry, scene, query, element: createElement("div", {}, scene.content) };
  }
  sceneCache.delete(path);
  sceneCache.set(path, entry);
  if (sceneCache.size > MAX_CACHED_SCENES) sceneCache.delete(sceneCache.keys().next().value ?? "");
  currentPath = path;

  panel.replaceChildren(entry.element);
  panel.scrollTop = isReturn ? entry.scrollTop : 0;
  showScene(entry.scene);
  if (isReturn && entry.viewport) setViewport(entry.viewport);
  else if (path.includes("/")) fitScene();
  else setViewport(listViewport);

  const [viewName, id] = splitPath(path);
  const tabHref = `#${findView(viewName)?.parentName ?? viewName}`;
  for (const tab of getElement("tabs").children) {
    tab.ariaCurrent = viewName !== "search" && tab.getAttribute("href") === tabHref ? "page" : null;
  }
  if (document.activeElement !== searchInput || viewName !== "search")
    searchInput.value = viewName === "search" ? (id ?? "") : "";
  document.title = `${panel.querySelector("h2")?.textContent ?? "Report"} · aisnav`;
  return entry;
}

/** @param {CacheEntry} entry @param {boolean} isReturn */
function moveFocus({ focusedElement }, isReturn) {
  const canRestore = isReturn && focusedElement instanceof HTMLElement && panel.contains(focusedElement);
  (canRestore ? focusedElement : panel).focus({ preventScroll: true });
}

/** @param {string} href */
export function openLink(href, isReturn = false) {
  saveSceneState();
  const isSamePath = href.slice(1) === currentPath;
  moveFocus(showPath(href.slice(1), isReturn), isReturn);
  writeUrl(isSamePath ? "replaceState" : "pushState");
}

function showUrl() {
  const [path, query = ""] = location.hash.slice(1).split("?");
  const { values, invalidParts } = parseFilterQuery(query);
  saveSceneState();
  isNavigating = true;
  setFilter(values);
  isNavigating = false;
  const entry = showPath(path || DEFAULT_VIEW_NAME, true);
  const message =
    invalidParts.length > 0 && `The URL's filter ${invalidParts.join(", ")} is not valid here, and is ignored.`;
  panel.prepend(...flattenContent(createNotice(message)));
  return entry;
}

function showSearch() {
  const isSearching = currentPath.startsWith("search/");
  const text = searchInput.value.trim();
  if (!text && !isSearching) return;
  saveSceneState();
  if (isSearching) sceneCache.delete(currentPath);
  showPath(formatHref("search", text || " ").slice(1), false);
  writeUrl(isSearching ? "replaceState" : "pushState");
}

/** @param {MouseEvent} event */
function handleClick(event) {
  const link = event.target instanceof Element ? event.target.closest("a[href^='#']") : null;
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  openLink(link.getAttribute("href") ?? "", link.matches(".back"));
}

function showFilteredScene() {
  if (isNavigating) return;
  saveSceneState();
  const focusedId = document.activeElement?.id;
  showPath(currentPath, true);
  if (focusedId && document.activeElement?.id !== focusedId)
    document.getElementById(focusedId)?.focus({ preventScroll: true });
  writeUrl("replaceState");
}

export function startNavigation() {
  const tabViews = Object.entries(VIEWS).filter(([, view]) => view.tabLabel);
  getElement("tabs").append(...tabViews.map(([name, view]) => createElement("a", { href: `#${name}` }, view.tabLabel)));
  document.addEventListener("click", handleClick);
  addEventListener("popstate", () => moveFocus(showUrl(), true));
  onFilterChange(showFilteredScene);
  searchInput.oninput = showSearch;
  searchInput.onkeydown = (event) => {
    const firstResult = currentPath.startsWith("search/") ? panel.querySelector("a") : null;
    if (event.key === "Enter") firstResult?.click();
    if (event.key === "ArrowDown") firstResult?.focus();
  };
  showUrl();
}
