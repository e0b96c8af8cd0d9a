// Step through a study's marks, and save each verdict as it is given. Labels are in stored pixels.

import { Film } from "./film.js";

const CLICK_PX = 6, SPECK_PX = 9; // a shorter drag is a click; the radius of a speck's ring
const RETRY_MS = 3000, PATIENCE_MS = 15_000; // for a save that got no answer
const COLOURS = { open: "#ffd23f", accepted: "#5be08f", rejected: "#ff9c8f", speck: "#5fd4f0" };

const find = (id) => document.getElementById(id);
const start = JSON.parse(find("start").textContent), images = start.images;
const canvas = find("film"), film = new Film(canvas, start.top_level);
const choices = [...document.querySelectorAll("[name=image]")], kinds = [...document.querySelectorAll("[data-kind]")];
const undoable = [], fingers = new Map(); // where each finger on the canvas is
let image = null, current = null; // the image on show, and the mark or added cluster that a key would judge
let gesture = null, wanted = null, saving = Promise.resolve(), unsaved = 0;

const isSame = (a, b) => String(a.box) === String(b.box);
const clusters = () => image.judgement.labels.filter((label) => label.shape === "cluster");
const isAround = ({ box }, [row, column]) => box[0] <= row && row <= box[2] && box[1] <= column && column <= box[3];
const verdictOn = (place) => clusters().findLast((label) => isSame(label, place))
  ?? clusters().findLast((label) => place.centre && isAround(label, place.centre));

// The marks on offer, and then the reader's own clusters, which may be from the days of another model.
function places() {
  const marks = image.marks.filter((mark) => mark.needs_attention || find("others").checked || verdictOn(mark));
  return [...marks, ...clusters().filter((label) => !marks.some((mark) => isSame(mark, label)))];
}
const firstOpen = () => places().find((place) => !verdictOn(place));
const unjudgedMark = () => image.marks.find((mark) => mark.needs_attention && !verdictOn(mark));

function sayFault(words) {
  Object.assign(find("fault"), { textContent: words, hidden: false });
}

async function ask(address, options) {
  const response = await fetch(address, options).catch(() => null);
  if (response?.ok) return response;
  const words = (await response?.json().catch(() => null))?.detail ?? "senod does not answer.";
  throw Object.assign(new Error(words), { isRefusal: response?.status < 500 });
}

function levelsOf(one) {
  one.levels ??= ask(`${one.address}/levels`).then((response) => response.arrayBuffer()).then((bytes) => new Uint16Array(bytes));
  return one.levels;
}

// No key can judge until the picture is there to be seen.
async function open(one) {
  [image, wanted] = [null, one];
  film.clear();
  find("place").textContent = "Loading…";
  const levels = await levelsOf(one).catch((error) => sayFault(`The picture did not load. ${error.message} Reload the page.`));
  if (!levels || wanted !== one) return;
  film.show((image = one), levels);
  goTo(firstOpen());
  images.slice(images.indexOf(one) + 1, images.indexOf(one) + 2).forEach((next) => levelsOf(next).catch(() => (next.levels = null)));
}

function goTo(place) {
  current = place ?? null;
  if (current) film.closeIn(current.box);
  else film.fit();
  update();
}

function step(by) {
  const stops = [...places(), null], at = stops.findIndex((place) => (place && current ? isSame(place, current) : place === current));
  goTo(stops.at((at + by) % stops.length));
}

async function post(one, judgement) {
  const headers = { "Content-Type": "application/json", "X-CSRF-Token": document.querySelector(".desk").dataset.csrf };
  const request = { method: "POST", headers, body: JSON.stringify({ version: one.version, judgement }), signal: AbortSignal.timeout(PATIENCE_MS) };
  one.unanswered = judgement;
  one.version = (await (await ask(`${one.address}/judgement`, request)).json()).version;
  one.unanswered = null;
}

// Send the image's whole judgement. One that got no answer may have arrived, so it first goes again as it was.
function save(one) {
  unsaved++;
  saving = saving.then(async () => {
    try {
      for (const judgement of new Set([one.unanswered ?? one.judgement, one.judgement])) await post(one, judgement);
      one.hasFailed = false;
      find("fault").hidden ||= !images.some((each) => each.hasFailed);
    } catch (error) {
      one.hasFailed = true;
      if (error.isRefusal) one.unanswered = null;
      sayFault(`Your verdicts on ${one.name} are not saved. ${error.message}${error.isRefusal ? "" : " This page keeps trying."}`);
    }
    unsaved--;
    showProgress();
  });
}

function saveUnanswered() {
  if (!unsaved) images.filter((one) => one.unanswered).forEach(save);
}

function change(parts) {
  if (parts.labels?.length > start.most_labels) return sayFault(`An image can have ${start.most_labels} labels at most.`);
  undoable.push([image, image.judgement]);
  image.judgement = { ...image.judgement, ...parts };
  if (unjudgedMark() && parts.labels) image.judgement.is_fully_read = false;
  for (const one of images) if (one === image || one.hasFailed) save(one);
  update();
}

function judge(kind) {
  const others = image.judgement.labels.filter((label) => !isSame(label, current));
  change({ labels: [...others, { shape: "cluster", box: current.box, kind }] });
  goTo(firstOpen());
}

// A click adds a speck, or removes the one whose ring it is in.
function clickAt(point) {
  const isNear = ({ x, y }) => Math.hypot(x - point.x, y - point.y) <= SPECK_PX;
  const labels = image.judgement.labels, centre = film.toStored(point);
  const speck = labels.find((label) => label.shape === "speck" && isNear(film.toCanvas(label.box)));
  change({ labels: speck ? labels.filter((label) => label !== speck) : [...labels, { shape: "speck", box: [...centre, ...centre], kind: "fine" }] });
}

function addCluster(from, to) {
  const [a, b] = [from, to].map((point) => film.toStored(point));
  const box = [Math.min(a[0], b[0]), Math.min(a[1], b[1]), Math.max(a[0], b[0]), Math.max(a[1], b[1])];
  if (box[0] === box[2] || box[1] === box[3]) return film.draw(); // beside the image
  current = { shape: "cluster", box, kind: "fine" };
  change({ labels: [...image.judgement.labels, current] });
}

// From a mark, this leads first to the whole image, or a missed cluster could pass unseen.
function declareRead() {
  if (current || unjudgedMark()) return goTo(unjudgedMark());
  if (!image.judgement.is_fully_read) change({ is_fully_read: true });
  const at = images.indexOf(image), next = [...images.slice(at), ...images].find((one) => !one.judgement.is_fully_read);
  if (next) open(next);
  else saving.then(() => find("onward").focus());
}

async function undo() {
  const [one, judgement] = undoable.pop();
  one.judgement = judgement;
  save(one);
  if (one === image) goTo(firstOpen());
  else await open(one);
}

function showProgress() {
  const hasFailed = images.some((one) => one.hasFailed), isRead = images.every((one) => one.judgement.is_fully_read);
  const isTouched = images.some((one) => one.version);
  find("saving").textContent = unsaved ? "Saving…" : hasFailed ? "Not saved" : isRead ? "Exam read and saved" : isTouched ? "Saved" : "";
  find("onward").hidden = unsaved > 0 || hasFailed || !(isRead || start.uncertain);
  choices.forEach((choice, index) => (choice.nextElementSibling.textContent = images[index].judgement.is_fully_read ? " ✓" : ""));
}

function update() {
  const all = places(), at = all.findIndex((place) => current && isSame(place, current));
  current = all[at] ?? null;
  const verdict = current && verdictOn(current), isRead = image.judgement.is_fully_read;
  const what = !current?.centre ? "Your cluster" : current.needs_attention ? "Attention mark" : "Other group";
  const whole = isRead ? "Whole image: fully read" : `Whole image${all.length ? "" : ", no mark"}: is a cluster missed?`;
  find("place").textContent = current ? `${at + 1} of ${all.length}: ${what}` : whole;
  find("view").textContent = canvas.ariaLabel = image.name;
  choices[images.indexOf(image)].checked = true;
  for (const button of kinds) Object.assign(button, { disabled: !current, ariaPressed: verdict?.kind === button.dataset.kind });
  find("clear").disabled = current ? !verdict : !isRead;
  find("read").disabled = current === unjudgedMark();
  find("read").firstChild.textContent = current || unjudgedMark() ? "Go on " : "Fully read ";
  find("undo").disabled = !undoable.length;
  find("every-speck").checked = image.judgement.has_every_speck;
  showProgress();
  film.draw();
}

// Write above a point, in the pen's colour, on a dark ground.
function caption(pen, words, x, y) {
  Object.assign(pen, { font: "13px system-ui, sans-serif", fillStyle: "#000a" });
  pen.fillRect(x, y - 20, pen.measureText(words).width + 8, 18);
  pen.fillStyle = pen.strokeStyle;
  pen.fillText(words, x + 4, y - 6);
}

film.overlay = (pen) => {
  const frame = (a, b, gap) => pen.strokeRect(Math.min(a.x, b.x) - gap, Math.min(a.y, b.y) - gap, Math.abs(a.x - b.x) + 2 * gap, Math.abs(a.y - b.y) + 2 * gap);
  for (const place of find("marks").checked ? places() : []) {
    const kind = verdictOn(place)?.kind;
    Object.assign(pen, { strokeStyle: COLOURS[!kind ? "open" : kind === "fine" ? "accepted" : "rejected"], lineWidth: place === current ? 2.5 : 1.5 });
    pen.setLineDash(place.needs_attention === false ? [6, 5] : []);
    const [a, b, gap] = [film.toCanvas(place.box), film.toCanvas(place.box.slice(2)), place.centre ? 8 : 0];
    frame(a, b, gap);
    // Only the chosen box has words, which would hide tissue in the search for a missed cluster.
    if (kind && place === current) caption(pen, kind === "fine" ? "Needs attention" : `Rejected: ${kind.replace("_", " ")}`, Math.min(a.x, b.x) - gap, Math.min(a.y, b.y) - gap);
  }
  pen.setLineDash([]);
  Object.assign(pen, { strokeStyle: COLOURS.speck, lineWidth: 1.5 });
  for (const label of image.judgement.labels.filter((each) => each.shape === "speck" && find("marks").checked)) {
    const { x, y } = film.toCanvas(label.box);
    pen.beginPath();
    pen.arc(x, y, SPECK_PX, 0, 2 * Math.PI);
    pen.stroke();
  }
  if (gesture?.does === "mark") frame(gesture.from, gesture.to, 0);
};

const pointOf = (event) => ({ x: event.offsetX, y: event.offsetY });
const on = (target, name, action, options) => target.addEventListener(name, (event) => image && action(event), options);

function purposeOf(event) {
  if (event.button === 2) return "window";
  if (event.button === 1 || event.shiftKey || find("pans").checked) return "pan";
  return event.pointerType === "touch" && find("magnifier").checked ? "look" : "mark"; // a finger cannot hover
}

// One of two fingers has moved. What lies between them stays between them.
function pinch(id, to) {
  const from = fingers.get(id), [, other] = [...fingers].find(([each]) => each !== id);
  const apart = (point) => Math.hypot(point.x - other.x, point.y - other.y) || 1;
  film.pan((to.x - from.x) / 2, (to.y - from.y) / 2);
  film.zoom(apart(to) / apart(from), { x: (to.x + other.x) / 2, y: (to.y + other.y) / 2 });
}

on(canvas, "pointerdown", (event) => {
  const point = pointOf(event);
  canvas.setPointerCapture(event.pointerId);
  if (event.pointerType === "touch") fingers.set(event.pointerId, point);
  gesture = event.isPrimary ? { does: purposeOf(event), from: point, to: point } : null; // a second finger marks nothing
  film.lens = gesture?.does === "look" ? point : fingers.size ? null : film.lens;
  film.draw();
});
canvas.addEventListener("lostpointercapture", (event) => fingers.delete(event.pointerId));
on(canvas, "pointermove", (event) => {
  const point = pointOf(event), isFinger = fingers.has(event.pointerId);
  if (isFinger && fingers.size === 2) pinch(event.pointerId, point);
  if (isFinger) fingers.set(event.pointerId, point);
  if (isFinger && !gesture) return;
  if (!gesture && !find("magnifier").checked) return;
  film.lens = find("magnifier").checked ? point : null;
  if (gesture?.does === "pan") film.pan(point.x - gesture.to.x, point.y - gesture.to.y);
  if (gesture?.does === "window") film.setWindow(film.level + (point.y - gesture.to.y) * film.window / 400, film.window * Math.exp((point.x - gesture.to.x) / 200));
  if (gesture) gesture.to = point;
  film.draw();
});
on(canvas, "pointerup", () => {
  const { does, from, to } = gesture ?? {};
  gesture = null;
  if (does !== "mark") return;
  if (Math.hypot(to.x - from.x, to.y - from.y) < CLICK_PX) clickAt(from);
  else addCluster(from, to);
});
for (const name of ["pointercancel", "pointerleave"]) {
  on(canvas, name, (event) => {
    gesture = null;
    if (event.pointerType !== "touch") film.lens = null; // a finger hid what it magnified, so the magnifier stays
    film.draw();
  });
}
on(canvas, "contextmenu", (event) => event.preventDefault());
on(canvas, "wheel", (event) => {
  event.preventDefault();
  film.zoom(Math.exp(-event.deltaY * (event.deltaMode ? 0.05 : 0.002)), pointOf(event));
}, { passive: false });
on(canvas, "window", () => ([find("level").value, find("window").value] = [film.level, film.window]));

const actions = {
  previous: () => step(-1), next: () => step(1), read: declareRead, undo,
  clear: () => change(current ? { labels: image.judgement.labels.filter((label) => label !== verdictOn(current)) } : { is_fully_read: false }),
  "every-speck": () => change({ has_every_speck: find("every-speck").checked }),
  auto: () => film.autoWindow(), fit: () => goTo(null), closer: () => film.zoom(1.4), farther: () => film.zoom(1 / 1.4),
  invert: () => ((film.isInverted = find("invert").checked), film.setWindow(film.level, film.window)),
  magnifier: () => ((film.lens = null), film.draw()), marks: update, others: update,
};
for (const [id, action] of Object.entries(actions)) on(find(id), "click", action);
for (const button of kinds) on(button, "click", () => judge(button.dataset.kind));
for (const id of ["level", "window"]) on(find(id), "input", () => film.setWindow(+find("level").value, +find("window").value));
for (const choice of choices) choice.addEventListener("change", () => open(images[choice.value]));
// After a click, Enter must declare the image read, and not press that button again.
document.querySelector(".desk aside").addEventListener("click", (event) => event.detail && canvas.focus());

on(window, "keydown", (event) => {
  const isControls = event.target.matches(event.key === "Enter" ? "a, button" : event.key.startsWith("Arrow") ? "input" : ":not(*)");
  if ((event.ctrlKey || event.metaKey) && event.key === "z" && !event.shiftKey && !event.repeat) find("undo").click();
  if (event.ctrlKey || event.metaKey || event.altKey || isControls) return;
  const move = { ArrowLeft: [80, 0], ArrowRight: [-80, 0], ArrowUp: [0, 80], ArrowDown: [0, -80] }[event.key];
  const key = event.key === "=" ? "+" : event.key.toLowerCase();
  const control = [...document.querySelectorAll("[data-key]")].find((each) => each.dataset.key === key);
  if (move) film.pan(...move);
  else if (!control) return;
  else if (!event.repeat) control.click(); // a key that is held down judges one mark
  event.preventDefault();
});
addEventListener("online", saveUnanswered);
setInterval(saveUnanswered, RETRY_MS);
addEventListener("beforeunload", (event) => (unsaved || images.some((one) => one.hasFailed)) && event.preventDefault());

const doubt = (one) => Math.max(0, ...one.marks.map((mark) => 1 - Math.abs(2 * mark.score - 1)));
const unread = images.filter((one) => !one.judgement.is_fully_read);
open((start.uncertain ? unread.toSorted((a, b) => doubt(b) - doubt(a)) : unread)[0] ?? images[0]);
