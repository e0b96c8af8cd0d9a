// What a mouse, a pen and fingers do on a Film. Points are { x, y } on its canvas.

const CLICK_PX = 6; // a shorter drag is a click

const pointOf = (event) => ({ x: event.offsetX, y: event.offsetY });
const distance = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);

export class FilmGestures {
  #film; #page;
  #fingers = new Map(); // where each finger on the canvas is
  #gesture = null;

  // `page` says whether it `isReady`, `isMagnifying` and `draws(event)`, and takes a `click(point)` and a `box(from, to)`.
  constructor(canvas, film, page) {
    [this.#film, this.#page] = [film, page];
    const on = (name, action, options) => canvas.addEventListener(name, (event) => page.isReady() && action(event), options);
    on("pointerdown", (event) => this.#begin(event));
    on("pointermove", (event) => this.#move(event));
    on("pointerup", () => this.#end());
    on("pointercancel", (event) => this.#abandon(event));
    on("pointerleave", (event) => this.#abandon(event));
    on("contextmenu", (event) => event.preventDefault());
    on("wheel", (event) => {
      event.preventDefault();
      film.zoom(Math.exp(-event.deltaY * (event.deltaMode ? 0.05 : 0.002)), pointOf(event));
    }, { passive: false });
    canvas.addEventListener("lostpointercapture", (event) => this.#fingers.delete(event.pointerId));
  }

  // The two corners of the box that is being drawn, or null.
  get corners() {
    return this.#gesture?.does === "draw" ? [this.#gesture.from, this.#gesture.to] : null;
  }

  #purposeOf(event) {
    if (event.button === 2) return "window";
    if (event.button === 1 || event.shiftKey) return "pan";
    if (this.#page.draws(event)) return "draw";
    return event.pointerType === "touch" && this.#page.isMagnifying() ? "look" : "pan"; // a finger cannot hover
  }

  #begin(event) {
    const film = this.#film, point = pointOf(event);
    event.target.setPointerCapture(event.pointerId);
    if (event.pointerType === "touch") this.#fingers.set(event.pointerId, point);
    this.#gesture = event.isPrimary ? { does: this.#purposeOf(event), from: point, to: point } : null; // a second finger draws nothing
    if (this.#fingers.size) film.lens = this.#gesture?.does === "look" ? point : null;
    film.draw();
  }

  #move(event) {
    const film = this.#film, gesture = this.#gesture, point = pointOf(event), isFinger = this.#fingers.has(event.pointerId);
    if (isFinger && this.#fingers.size === 2) this.#pinch(event.pointerId, point);
    if (isFinger) this.#fingers.set(event.pointerId, point);
    if (!gesture && (isFinger || !this.#page.isMagnifying())) return;
    film.lens = this.#page.isMagnifying() ? point : null;
    if (gesture) {
      const [right, down] = [point.x - gesture.to.x, point.y - gesture.to.y];
      if (gesture.does === "pan") film.pan(right, down);
      if (gesture.does === "window") film.setWindow(film.level + (down * film.window) / 400, film.window * Math.exp(right / 200));
      gesture.to = point;
    }
    film.draw();
  }

  // One of two fingers has moved. What lies between them stays between them.
  #pinch(id, to) {
    const from = this.#fingers.get(id), [, other] = [...this.#fingers].find(([each]) => each !== id);
    this.#film.pan((to.x - from.x) / 2, (to.y - from.y) / 2);
    this.#film.zoom((distance(to, other) || 1) / (distance(from, other) || 1), { x: (to.x + other.x) / 2, y: (to.y + other.y) / 2 });
  }

  #end() {
    const corners = this.corners;
    this.#gesture = null;
    if (corners && distance(...corners) < CLICK_PX) this.#page.click(corners[0]);
    else if (corners) this.#page.box(...corners);
  }

  #abandon(event) {
    this.#gesture = null;
    if (event.pointerType !== "touch") this.#film.lens = null; // a finger hid what it magnified, so the magnifier stays
    this.#film.draw();
  }
}
