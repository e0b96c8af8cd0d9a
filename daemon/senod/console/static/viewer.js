// The mammogram viewer. The page holds the pictures and marks; this adds zoom and the choice of view.

import { Zoom } from "./zoom.js";

const zooms = [...document.querySelectorAll(".pane svg")].map(
  (svg) => new Zoom(svg, svg.getAttribute("viewBox").split(" ").map(Number)),
);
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
