// One mammogram on a canvas, at full resolution: zoom, window and level, inversion and a magnifier.
// Points are [row, column] in stored pixels, and boxes are [top, left, bottom, right].

const LENS_PX = 130, LENS_ZOOM = 3, MOST_SCALE = 12;

export class Film {
  #canvas; #topLevel; #image; #levels; #toPicture;
  #picture = document.createElement("canvas");
  #view = new DOMMatrix(); // from the picture's pixels to the canvas's
  #isShaded = false; #frame = 0;
  level = 0; window = 1; isInverted = false;
  lens = null; // where the magnifier is, on the canvas
  overlay = () => {};

  constructor(canvas, topLevel) {
    [this.#canvas, this.#topLevel] = [canvas, topLevel];
    let size = [canvas.clientWidth, canvas.clientHeight];
    new ResizeObserver(() => { // the middle stays in the middle
      this.pan((canvas.clientWidth - size[0]) / 2, (canvas.clientHeight - size[1]) / 2);
      size = [canvas.clientWidth, canvas.clientHeight];
    }).observe(canvas);
  }

  show(image, levels) {
    const [[row, column], down, across] = image.placing;
    [this.#image, this.#levels] = [image, levels];
    this.#toPicture = new DOMMatrix([across[1], across[0], down[1], down[0], column + 0.5, row + 0.5]);
    [this.#picture.height, this.#picture.width] = image.shape;
  }

  clear() {
    this.#image = null;
    this.draw();
  }

  get pxPerMm() {
    return this.#view.a * this.#image.px_per_mm;
  }

  toCanvas([row, column]) {
    return this.#view.multiply(this.#toPicture).transformPoint({ x: column, y: row });
  }

  toStored(point) {
    const { x, y } = this.#view.multiply(this.#toPicture).inverse().transformPoint(point);
    return [y, x].map((value, axis) => Math.round(100 * Math.min(Math.max(value, 0), this.#image.stored_shape[axis] - 1)) / 100);
  }

  fit() {
    this.#centre(this.#picture.width / 2, this.#picture.height / 2, this.#scaleFor(this.#picture.width, this.#picture.height));
    this.autoWindow();
  }

  // Show a box with 12 mm around it, in the window that suits the tissue there.
  closeIn([top, left, bottom, right]) {
    const [a, b] = [[left, top], [right, bottom]].map(([x, y]) => this.#toPicture.transformPoint({ x, y }));
    const [width, height] = [a.x - b.x, a.y - b.y].map((side) => Math.abs(side) + 24 * this.#image.px_per_mm);
    const [x, y] = [(a.x + b.x) / 2, (a.y + b.y) / 2];
    this.#centre(x, y, this.#scaleFor(width, height));
    this.setWindow(...this.#windowOf(x - width / 2, y - height / 2, x + width / 2, y + height / 2));
  }

  zoom(factor, about = { x: this.#canvas.clientWidth / 2, y: this.#canvas.clientHeight / 2 }) {
    const least = this.#scaleFor(this.#picture.width, this.#picture.height);
    const by = Math.min(Math.max(this.#view.a * factor, least), MOST_SCALE) / this.#view.a;
    this.#view.preMultiplySelf(new DOMMatrix().scale(by, by, 1, about.x, about.y));
    this.draw();
  }

  pan(right, down) {
    this.#view.preMultiplySelf(new DOMMatrix().translate(right, down));
    this.draw();
  }

  autoWindow() {
    const corners = [{ x: 0, y: 0 }, { x: this.#canvas.clientWidth, y: this.#canvas.clientHeight }];
    const [a, b] = corners.map((corner) => this.#view.inverse().transformPoint(corner));
    this.setWindow(...this.#windowOf(a.x, a.y, b.x, b.y));
  }

  setWindow(level, window) {
    this.level = Math.min(Math.max(level, 0), this.#topLevel);
    this.window = Math.min(Math.max(window, 16), 2 * this.#topLevel);
    this.#isShaded = false;
    this.#canvas.dispatchEvent(new Event("window"));
    this.draw();
  }

  draw() {
    this.#frame ||= requestAnimationFrame(() => {
      this.#frame = 0;
      this.#paint();
    });
  }

  #scaleFor(width, height) {
    return Math.min(this.#canvas.clientWidth / width, this.#canvas.clientHeight / height, MOST_SCALE);
  }

  #centre(x, y, scale) {
    this.#view = new DOMMatrix([scale, 0, 0, scale, this.#canvas.clientWidth / 2 - scale * x, this.#canvas.clientHeight / 2 - scale * y]);
  }

  // Return the level and window for a part of the picture. Room at the top keeps a speck brighter than dense tissue.
  #windowOf(left, top, right, bottom) {
    const [height, width] = this.#image.shape, all = [];
    const step = Math.ceil(Math.sqrt(Math.min(right - left, width) * Math.min(bottom - top, height)) / 200);
    for (let y = Math.max(0, top | 0); y < Math.min(bottom, height); y += step)
      for (let x = Math.max(0, left | 0); x < Math.min(right, width); x += step) all.push(this.#levels[y * width + x]);
    const sorted = Uint16Array.from(all).sort();
    if (!sorted.length) return [this.level, this.window];
    const tissue = sorted.subarray(Math.max(0, sorted.findIndex((level) => level > 0.05 * this.#topLevel)));
    const [low, high] = [0.02, 0.999].map((share) => tissue[Math.floor(share * tissue.length)]);
    return [low + 0.6 * (high - low), Math.max(1.4 * (high - low), 16)];
  }

  // Put a part of the picture on `target`, shaded.
  #shade(target, left, top, level, window) {
    const [height, width] = this.#image.shape, table = new Uint32Array(this.#topLevel + 1);
    for (let value = 0; value < table.length; value++) {
      const grey = Math.round(255 * Math.min(Math.max((value - level) / window + 0.5, 0), 1));
      table[value] = 0xff000000 | ((this.isInverted ? 255 - grey : grey) * 0x010101);
    }
    const data = new ImageData(target.width, target.height), pixels = new Uint32Array(data.data.buffer), levels = this.#levels;
    const [across, last] = [target.width, Math.min(left + target.width, width)];
    for (let y = Math.max(0, top); y < Math.min(top + target.height, height); y++)
      for (let x = Math.max(0, left); x < last; x++) pixels[(y - top) * across + x - left] = table[levels[y * width + x]];
    target.getContext("2d").putImageData(data, 0, 0);
  }

  #paint() {
    const canvas = this.#canvas, pen = canvas.getContext("2d");
    [canvas.width, canvas.height] = [canvas.clientWidth, canvas.clientHeight].map((side) => Math.round(side * devicePixelRatio));
    if (!this.#image) return;
    if (!this.#isShaded) this.#shade(this.#picture, 0, 0, this.level, this.window);
    this.#isShaded = true;
    pen.imageSmoothingQuality = "high";
    pen.setTransform(new DOMMatrix().scale(devicePixelRatio).multiply(this.#view));
    pen.drawImage(this.#picture, 0, 0);
    pen.setTransform(new DOMMatrix().scale(devicePixelRatio));
    this.overlay(pen);
    if (this.lens) this.#magnify(pen, this.lens);
  }

  // The magnifier has a window of its own, from the tissue under it.
  #magnify(pen, at) {
    const scale = Math.max(LENS_ZOOM * this.#view.a, 1.5), reach = Math.ceil(LENS_PX / scale) + 1;
    const { x, y } = this.#view.inverse().transformPoint(at);
    const [left, top] = [x, y].map((middle) => Math.round(middle) - reach);
    const part = new OffscreenCanvas(2 * reach, 2 * reach);
    this.#shade(part, left, top, ...this.#windowOf(left, top, left + 2 * reach, top + 2 * reach));
    pen.beginPath();
    pen.arc(at.x, at.y, LENS_PX, 0, 2 * Math.PI);
    Object.assign(pen, { strokeStyle: "#9aa7b3", lineWidth: 4, fillStyle: "#000" });
    pen.stroke();
    pen.fill();
    pen.clip();
    pen.drawImage(part, at.x + (left - x) * scale, at.y + (top - y) * scale, part.width * scale, part.height * scale);
  }
}
