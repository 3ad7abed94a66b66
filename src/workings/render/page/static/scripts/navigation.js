// Moving between addresses. The address changes only once its view has loaded, so a mistake
// leaves the reader where they were, and never enters the history.

import { readAddress, runOf, writeAddress } from "./address.js";
import { html, svg } from "./dom.js";
import { source } from "./source.js";
import { clearError, showError, whileLoading } from "./status.js";
import { say } from "./words.js";

/** The state of the view on screen. */
export let state = readAddress(location.hash);

let load;
let latest = 0;

/** `loader(state)` fetches a view, and returns the function that draws it. */
export function startNavigation(loader) {
  load = loader;
  addEventListener("popstate", () => visit(location.hash));
  document.addEventListener("click", followLink);
  return visit(location.hash);
}

/** Go to another view of the same run, or with `fields` of the run, to another run. */
export function go(fields, options) {
  return adjust(fields, { ...options, from: runOf(state) });
}

/** Change some fields and keep the rest. `replace` adds no entry to the history. */
export function adjust(fields, { from = state, replace = false, remedy } = {}) {
  return visit(writeAddress({ ...from, ...fields }), replace ? "replaceState" : "pushState", remedy);
}

async function visit(hash, record, remedy) {
  const [wanted, turn] = [readAddress(hash), ++latest];
  await whileLoading(async () => {
    try {
      const draw = await load(wanted);
      if (turn !== latest) return; // the reader has already gone on
      if (record && hash !== location.hash) history[record](null, "", hash);
      state = wanted;
      clearError();
      draw();
    } catch (error) {
      if (turn !== latest) return;
      showError(error.message, record ? remedy : html("a", { href: "#" }, say("startAgain")));
    }
  });
}

function followLink(event) {
  const address = event.target.closest("a[href^='#']")?.getAttribute("href");
  if (!address || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  visit(address, "pushState");
}

/** A real link, so that it can be copied or opened in another tab. */
export function link(fields, attributes, ...children) {
  return html("a", linking(fields, attributes), children);
}

export function svgLink(fields, attributes, ...children) {
  return svg("a", linking(fields, attributes), children);
}

function linking(fields, attributes) {
  const classes = [attributes.class, !source.holds(fields) && "absent"].flat();
  return { ...attributes, class: classes, href: writeAddress({ ...runOf(state), ...fields }) };
}
