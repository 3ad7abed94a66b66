// The likeliest tokens as bars, under a temperature. The server does the softmax.

import { card, fill, html } from "./dom.js";
import { numeral } from "./matrix.js";
import { adjust, link, state } from "./navigation.js";
import { source } from "./source.js";
import { say } from "./words.js";

/** The view on screen keeps its slider, so that a redraw does not end a drag. */
let onScreen;

export async function predictionView(wanted) {
  const prediction = await source.ask("prediction", wanted);

  function draw() {
    const temperature = Number(state.temperature ?? 1);
    const dragged = onScreen?.slider.isConnected && onScreen.moving;
    if (!dragged) onScreen = controls(temperature);
    const { slider, shown, bars, tokens } = onScreen;
    onScreen.moving = Number(slider.value) !== temperature && dragged;
    fill(shown, temperature.toFixed(2));
    fill(bars, html("h2", {}, prediction.heading), probabilityBars(prediction, true));
    fill(tokens, tokenPicker(prediction, { view: "prediction", temperature: state.temperature }));
    return dragged ? null : [
      html("h1", {}, say("prediction")),
      html("p", { class: "lead" }, say("temperatureAbout")),
      tokens,
      card(null, html("label", { class: "temperature" }, say("temperature"), slider, shown), bars),
    ];
  }
  return { here: { place: { stack: null, layer: null, part: "prediction" }, head: null }, draw };
}

function controls(value) {
  const parts = { shown: html("output", {}), bars: html("div", {}), tokens: html("div", {}) };
  const oninput = () => {
    parts.moving = true;
    adjust({ temperature: parts.slider.value }, { replace: true });
  };
  parts.slider = html("input", { id: "temperature", type: "range", min: 0.05, max: 3, step: 0.05, value, oninput });
  return parts;
}

/** Choose the token at which the prediction is read. */
export function tokenPicker({ tokens, place }, fields) {
  const buttons = tokens.map((token, each) =>
    link({ ...fields, place: each }, { id: `place-${each}`, "aria-current": each === place }, token),
  );
  return html("div", { class: "picker tokens" }, html("span", {}, say("atToken")), buttons);
}

export function bar(share, before) {
  return html("span", { class: "bar" },
    html("i", { vars: { length: share.length } }),
    before && html("i", { class: "before", vars: { length: before.length } }),
  );
}

export function probabilityBars({ words, rest }, withLogits = false) {
  const edited = words.some((word) => word.before);
  const rows = words.map((word) =>
    html("tr", {},
      html("th", { scope: "row" }, word.label),
      withLogits && html("td", {}, link({ cell: word.logitCell }, {}, numeral(word.logit))),
      html("td", { class: "wide" }, bar(word.share, word.before)),
      html("td", {}, link({ cell: word.cell }, { class: "share" }, word.share.text)),
      edited && html("td", { class: "muted" }, word.before.text),
    ),
  );
  const others = rest && html("tr", { class: "muted" },
    html("th", { scope: "row" }, say("otherTokens")),
    withLogits && html("td", {}),
    html("td", { class: "wide" }, bar(rest)),
    html("td", {}, rest.text),
  );
  const headings = ["token", withLogits && "logit", "", "probability", edited && "beforeEdits"];
  return html("table", { class: "bars" }, headingRow(headings), html("tbody", {}, rows, others));
}

/** `keys` name the page's words; "" leaves a heading empty, and false leaves it out. */
export function headingRow(keys) {
  const cells = keys.filter((key) => key !== false).map((key) => html("th", { scope: "col" }, say(key)));
  return html("thead", {}, html("tr", {}, cells));
}
