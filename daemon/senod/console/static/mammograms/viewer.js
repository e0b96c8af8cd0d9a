// The mammogram viewer. The page holds the pictures and marks; this adds zoom, the choice of view,
// and the sharp pictures in place of the reduced ones.

import { showScale } from "./scale_bar.js";
import { Zoom } from "../zoom.js";

const ASK_MS = 200, ASK_IDLY_MS = 2000;

// A pane's own unit is the millimetre.
function followZoom(svg) {
  const bar = svg.parentElement.querySelector(".scale"), drawn = svg.querySelector(".marks");
  if (!svg.clientWidth) return; // its pair is hidden
  if (bar) showScale(bar, svg.getScreenCTM().a);
  const pixel = `${1 / drawn.getScreenCTM().a}px`;
  if (pixel === drawn.style.getPropertyValue("--px")) return;
  drawn.style.setProperty("--px", pixel);
  keepApart([...drawn.querySelectorAll("text")].reverse());
}

// Move each label up until it covers none of those before it.
function keepApart(labels) {
  const taken = [];
  const overlap = (a, b) => a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;
  for (const label of labels) {
    label.setAttribute("dy", 0);
    const { x, y, width, height } = label.getBBox(), box = { x, y, width, height };
    while (height && taken.some((other) => overlap(box, other))) box.y -= height / 4;
    label.setAttribute("dy", box.y - y);
    taken.push(box);
  }
}

const zooms = [...document.querySelectorAll(".pane > svg")].map((svg) => {
  new ResizeObserver(() => followZoom(svg)).observe(svg.parentElement);
  return new Zoom(svg, svg.getAttribute("viewBox").split(" ").map(Number), () => followZoom(svg));
});
const marks = document.querySelector("#marks");

document.querySelector("#fit")?.addEventListener("click", () => zooms.forEach((zoom) => zoom.fit()));

for (const choice of document.querySelectorAll("[name=pair]")) {
  choice.addEventListener("change", () => {
    document.querySelectorAll(".pair").forEach((pair, index) => (pair.hidden = !["", `${index}`].includes(choice.value)));
  });
}

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey) return;
  if (event.key.toLowerCase() === "m") marks?.click();
  if (event.key === "0") zooms.forEach((zoom) => zoom.fit());
});

// The reduced picture stays until the sharp one has loaded, and for good if that fails.
function sharpen(pane) {
  const sharp = pane.querySelector(".sharp");
  if (!sharp) return location.reload(); // it had no picture at all, so the page has no place for one
  sharp.addEventListener("load", () => pane.querySelectorAll(".sketch, .reduced").forEach((part) => part.remove()));
  sharp.setAttribute("href", sharp.dataset.address);
}

// Lay the reader's own boxes on the picture, given where the stored origin lies and the steps for a row and a column.
function place(boxes, placing) {
  if (!boxes || !placing) return;
  const [origin, down, across] = placing.map(([row, column]) => `${column} ${row}`);
  boxes.setAttribute("transform", `matrix(${across} ${down} ${origin})`);
}

for (const boxes of document.querySelectorAll("[data-placing]")) place(boxes, JSON.parse(boxes.dataset.placing));
document.querySelectorAll(".pane:has([data-drawn])").forEach(sharpen);
for (let panes = [...document.querySelectorAll("[data-awaits]")], wait = ASK_MS; panes.length; ) {
  await new Promise((resolve) => setTimeout(resolve, wait));
  const response = await fetch(`${location.pathname}/drawn`, { headers: { "X-Refresh": "1" } }).catch(() => null);
  const answer = response?.ok ? await response.json() : null;
  wait = answer?.has_workers ? ASK_MS : ASK_IDLY_MS;
  if (!answer) continue;
  const done = panes.filter((pane) => !answer.awaited.includes(+pane.dataset.awaits));
  for (const pane of done) place(pane.querySelector(".stored"), answer.placings[pane.dataset.awaits]);
  panes = panes.filter((pane) => !done.includes(pane));
  document.querySelector("#no-worker")?.toggleAttribute("hidden", answer.has_workers || !panes.length);
  done.filter((pane) => answer.sharp.includes(+pane.dataset.awaits) || !pane.querySelector(".sharp")).forEach(sharpen);
}
