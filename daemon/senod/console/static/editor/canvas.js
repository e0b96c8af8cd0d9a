// Draw the photograph and its landmarks, and let a pointer or the keyboard move them.

import { SIDES, fromParts, parts, pictureTransform, posedShape, spline } from "./geometry.js";
import { Zoom, toPicture } from "../zoom.js";

const STEPS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
const REACH_PX = matchMedia("(pointer: coarse)").matches ? 20 : 11;

export const title = (name) => ({ notch: "sternal notch", scale_mark: "scale mark" })[name] ?? name.replace(".", " ");

function add(parent, tag, attributes) {
  const element = parent.appendChild(document.createElementNS("http://www.w3.org/2000/svg", tag));
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

const path = (points) => `M${points.map(([row, column]) => `${column} ${row}`).join("L")}`;

export class Canvas {
  #svg = document.querySelector("#canvas");
  #layer = document.querySelector("#landmarks");
  #shape; #onMove; #onCancel; #drag; #state; #layout; #posedShape;

  // `onMove(landmarks, gesture)` is told of each move. The moves of one gesture are one step to undo.
  // `onCancel(gesture)` is told when those moves were not meant, as at the start of a pinch.
  constructor(shape, onMove, onCancel) {
    [this.#shape, this.#onMove, this.#onCancel] = [shape, onMove, onCancel];
    this.zoom = new Zoom(this.#svg, [0, 0, 1, 1], () => this.#place());
    new ResizeObserver(() => this.#place()).observe(this.#svg.parentElement);
    this.#svg.addEventListener("pointerdown", () => this.#turnDragIntoPinch(), { capture: true });
    this.#layer.addEventListener("pointerdown", (event) => this.#startDrag(event));
    this.#layer.addEventListener("keydown", (event) => this.#nudge(event));
  }

  show(state, unplaced) {
    this.#state = state;
    const named = parts(state.landmarks), [rows, columns] = posedShape(this.#shape, state.pose);
    const layout = `${[...named].map(([name, points]) => [name, points.length])}`;
    if (layout !== this.#layout) this.#build(named);
    if (`${[rows, columns]}` !== this.#posedShape) this.zoom.fit([-0.5, -0.5, columns, rows]);
    [this.#layout, this.#posedShape] = [layout, `${[rows, columns]}`];
    document.querySelector("#photograph").setAttribute("transform", pictureTransform(this.#shape, state.pose));
    this.#layer.classList.toggle("unused", state.isUnplaceable);
    for (const element of this.#layer.querySelectorAll("[data-part]")) {
      const { part, index } = element.dataset;
      element.classList.toggle("unplaced", unplaced.has(part) && (index === undefined || unplaced.get(part).includes(Number(index))));
    }
    this.#place();
  }

  blame(point) {
    for (const element of this.#layer.querySelectorAll("[data-part]")) {
      const { part, index } = element.dataset;
      element.classList.toggle("faulty", point === part || point === `${part}[${index}]`);
    }
  }

  conceal(isConcealed) {
    this.#layer.classList.toggle("concealed", isConcealed);
  }

  #build(named) {
    this.#layer.replaceChildren();
    add(this.#layer, "path", { class: "guide" });
    for (const side of SIDES) {
      const contour = add(this.#layer, "g", { class: `contour ${side}`, "data-part": `${side}.contour` });
      for (const kind of ["line", "grip"]) add(contour, "path", { class: kind });
    }
    for (const [name, points] of named) {
      points.forEach((_, index) => {
        const label = points.length > 1 ? `${title(name)}, point ${index + 1}` : title(name);
        const point = add(this.#layer, "g", {
          class: `point ${name.split(".")[0]}`, "data-part": name, "data-index": index, tabindex: 0, role: "button", "aria-label": label,
        });
        add(point, "circle", { class: "reach", r: REACH_PX });
        add(point, "circle", { class: "ring", r: points.length > 1 ? 3.5 : 7 });
        if (points.length === 1) add(point, "text", { y: -13, "text-anchor": "middle" }).textContent = title(name).replace(/right |left /, "");
      });
    }
  }

  // Handles keep their size on the screen, whatever the zoom.
  #place() {
    if (!this.#state) return;
    const { landmarks } = this.#state, named = parts(landmarks), scale = 1 / this.#svg.getScreenCTM().a;
    for (const point of this.#layer.querySelectorAll(".point")) {
      const [row, column] = named.get(point.dataset.part)[point.dataset.index];
      point.setAttribute("transform", `translate(${column} ${row}) scale(${scale})`);
    }
    for (const line of this.#layer.querySelectorAll(".contour path")) {
      line.setAttribute("d", path(spline(named.get(line.parentElement.dataset.part))));
    }
    const midline = path([landmarks.notch, [posedShape(this.#shape, this.#state.pose)[0], landmarks.notch[1]]]);
    this.#layer.querySelector(".guide").setAttribute("d", midline + path([landmarks.right.nipple, landmarks.notch, landmarks.left.nipple]));
  }

  // Return the landmarks with the handle's point, or its whole contour, moved as far as the picture allows.
  #moved(landmarks, handle, offset) {
    const named = parts(landmarks), { part, index } = handle.dataset, shape = posedShape(this.#shape, this.#state.pose);
    const isMoving = (_, n) => index === undefined || n === Number(index);
    const allowed = offset.map((step, axis) => {
      const values = named.get(part).filter(isMoving).map((point) => point[axis]);
      return Math.min(Math.max(step, -Math.min(...values)), shape[axis] - 1 - Math.max(...values));
    });
    const move = (point, n) => (isMoving(point, n) ? [point[0] + allowed[0], point[1] + allowed[1]] : point);
    return fromParts(named.set(part, named.get(part).map(move)));
  }

  // Where handles overlap, as under a finger, the nearest is meant.
  #nearest(event) {
    const distance = (point) => {
      const box = point.querySelector(".ring").getBoundingClientRect();
      return Math.hypot(box.x + box.width / 2 - event.clientX, box.y + box.height / 2 - event.clientY);
    };
    return [...this.#layer.querySelectorAll(".point")].reduce((a, b) => (distance(a) <= distance(b) ? a : b));
  }

  #startDrag(down) {
    if (down.button || this.zoom.isHeld) return;
    down.stopPropagation();
    down.preventDefault();
    const handle = down.target.closest(".point") ? this.#nearest(down) : down.target.closest(".contour");
    const before = this.#state.landmarks, from = toPicture(this.#svg, down);
    const drag = (this.#drag = { down, latest: down, ended: new AbortController() }), { signal } = drag.ended;
    if (handle.matches(".point")) handle.focus({ preventScroll: true });
    handle.setPointerCapture(down.pointerId);
    const listen = (name, act) => addEventListener(name, (event) => event.pointerId === down.pointerId && act(event), { signal });
    listen("pointermove", (event) => {
      const to = toPicture(this.#svg, (drag.latest = event));
      const isStill = to.x === from.x && to.y === from.y && this.#state.landmarks === before;
      if (!isStill) this.#onMove(this.#moved(before, handle, [to.y - from.y, to.x - from.x]), down);
    });
    listen("pointerup", () => this.#endDrag());
    listen("pointercancel", () => this.#onCancel(this.#endDrag().down));
  }

  #endDrag() {
    const drag = this.#drag;
    drag.ended.abort();
    this.#drag = undefined;
    return drag;
  }

  // A pinch's first finger often lands on a landmark. The second one puts that back, and both then zoom.
  #turnDragIntoPinch() {
    if (!this.#drag) return;
    const { down, latest } = this.#endDrag();
    this.#onCancel(down);
    this.zoom.follow(latest);
  }

  #nudge(event) {
    if (!(event.key in STEPS)) return;
    event.stopPropagation();
    event.preventDefault();
    const offset = STEPS[event.key].map((step) => step * (event.shiftKey ? 10 : 1));
    this.#onMove(this.#moved(this.#state.landmarks, event.target, offset), event.target);
  }
}
