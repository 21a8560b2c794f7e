import { data, dataDays } from "./data.js";
import { getElement } from "./elements.js";
import { FIRST_DAY, LAST_DAY } from "./filter.js";
import { formatDays, joinParts } from "./format.js";
import { handlePointer } from "./map/pointer.js";
import { openLink, startNavigation } from "./navigation.js";
import { startTimeControl } from "./time_control.js";

/** Closes each open menu, unless it contains `target`. @param {EventTarget | null} target */
function closeMenus(target) {
  for (const menu of document.querySelectorAll("details.menu[open]")) {
    if (!(target instanceof Node && menu.contains(target))) menu.removeAttribute("open");
  }
}

const { filter_description } = data.summary;
const period = dataDays.length > 0 ? `${formatDays(FIRST_DAY, LAST_DAY)}, UTC` : "No days with data";
getElement("period").textContent = joinParts(period, filter_description && `only ${filter_description}`);
document.addEventListener("pointerdown", (event) => closeMenus(event.target));
document.addEventListener("focusin", (event) => closeMenus(event.target));
document.addEventListener("keydown", (event) => {
  if (event.key !== "Escape") return;
  document.activeElement?.closest("details.menu")?.querySelector("summary")?.focus();
  closeMenus(null);
});
startTimeControl();
startNavigation();
handlePointer(openLink);
