// Step through a study's marks, and save each verdict as it is given. Labels are in stored pixels.
// A *place* is what a verdict can be given to: one of the model's marks, which has a `centre`, or the reader's own box.

import { Film } from "./film.js";
import { FilmGestures } from "./film_gestures.js";
import { outbox } from "./outbox.js";
import { showScale } from "./scale_bar.js";

const SPECK_PX = 9; // the radius of a speck's ring
const LOOK_MS = 500; // what has been on the screen for less cannot be judged: this is the longest usual double click
const COLOURS = { strong: "#ffd23f", faint: "#f0e6c0", accepted: "#5be08f", benign: "#8fb8ff", rejected: "#ff9c8f", speck: "#5fd4f0" };

const main = document.querySelector("main"), find = (id) => main.querySelector(`#${id}`);
const start = JSON.parse(find("start").textContent), images = start.images;
const canvas = find("film"), film = new Film(canvas, start.top_level);
const tabs = [...main.querySelectorAll("[name=image]")], kinds = [...main.querySelectorAll("[data-kind]")];
const undoable = [];
let image = null, wanted = null; // the image on show, and the one that is being loaded
let current = null; // the place that a key would judge, or null for the whole image
let isSeen = false, look = null; // whether that has been on the screen for long enough, and the wait for it
let ownFault = null;

// What the reader has said

const isSame = (a, b) => String(a.box) === String(b.box);
const isAround = ({ box }, [row, column]) => box[0] <= row && row <= box[2] && box[1] <= column && column <= box[3];
const groups = () => image.judgement.labels.filter((label) => label.shape === "cluster");
const ownVerdictOn = (place) => groups().findLast((label) => isSame(label, place));

// A box around a mark is no verdict on it. But a fully read image answers for marks that came later, with a new model.
function verdictOn(place) {
  const isAnswered = place.needs_attention && image.judgement.is_fully_read;
  return ownVerdictOn(place) ?? (isAnswered ? groups().findLast((label) => isAround(label, place.centre)) : undefined);
}

// The marks on offer, and then the reader's own boxes, which may be from the days of another model.
function places() {
  const marks = image.marks.filter((mark) => mark.needs_attention || find("others").checked || verdictOn(mark));
  return [...marks, ...groups().filter((label) => !marks.some((mark) => isSame(mark, label)))];
}
const firstOpen = () => places().find((place) => !verdictOn(place));
const unjudgedMark = () => image.marks.find((mark) => mark.needs_attention && !verdictOn(mark));
const isExamRead = () => images.every((one) => one.judgement.is_fully_read);

// Going from image to image, and from place to place

// The unread image with the strongest mark, or for learning the one with the most uncertain mark.
function nextImage() {
  const weight = (mark) => (start.uncertain ? 1 - Math.abs(2 * mark.score - 1) : mark.needs_attention ? mark.score : 0);
  const urgency = (one) => Math.max(0, ...one.marks.map(weight));
  const firstNumber = (one) => one.marks[0]?.number ?? 0;
  const inOrder = images.toSorted((a, b) => urgency(b) - urgency(a) || firstNumber(a) - firstNumber(b));
  return inOrder.find((one) => one !== image && !one.judgement.is_fully_read) ?? (image ? null : inOrder[0]);
}

async function fetchLevels(one) {
  const response = await fetch(`${one.address}/levels`);
  if (!response.ok) throw new Error(response.statusText);
  return new Uint16Array(await response.arrayBuffer());
}

function levelsOf(one) {
  one.levels ??= fetchLevels(one).catch(() => (one.levels = null));
  return one.levels;
}

// No key can judge until the picture is there to be seen.
async function open(one) {
  [image, wanted] = [null, one];
  film.clear();
  setSeen(false);
  find("place").textContent = "Loading…";
  const levels = await levelsOf(one);
  if (wanted !== one) return;
  ownFault = levels ? null : `The picture of ${one.name} did not load. Reload the page.`;
  if (!levels) return showProgress();
  film.show((image = one), levels);
  goTo(firstOpen());
  if (nextImage()) levelsOf(nextImage());
}

function goTo(place) {
  current = place ?? null;
  if (current) film.closeIn(current.box);
  else film.fit();
  setSeen(false);
  const own = (look = {});
  requestAnimationFrame(() => setTimeout(() => look === own && setSeen(true), LOOK_MS));
  update();
}

function setSeen(isNowSeen) {
  [isSeen, look] = [isNowSeen, null];
  for (const button of [...kinds, find("read")]) button.ariaDisabled = !isSeen;
}

function step(by) {
  const stops = [...places(), null], at = stops.findIndex((place) => (place && current ? isSame(place, current) : place === current));
  goTo(stops.at((at + by) % stops.length));
}

// Changing the judgement

function change(parts) {
  ownFault = parts.labels?.length > start.most_labels ? `An image can have ${start.most_labels} labels at most.` : null;
  if (ownFault) return showProgress();
  undoable.push([image, image.judgement]);
  image.judgement = { ...image.judgement, ...parts };
  if (parts.labels) find("marks").checked = true; // nothing is saved that the reader cannot see
  outbox.put(image);
  update();
}

const labelsBesides = (place) => image.judgement.labels.filter((label) => !isSame(label, place));

function judge(kind) {
  if (!isSeen) return;
  change({ labels: [...labelsBesides(current), { shape: "cluster", box: current.box, kind }] });
  goTo(firstOpen());
}

// Take back the chosen place's verdict, or on the whole image "fully read". An unjudged mark takes that back too.
function clear() {
  if (!current) return change({ is_fully_read: false });
  change({ labels: labelsBesides(current), is_fully_read: image.judgement.is_fully_read && !current.needs_attention });
}

// A click adds a speck, or removes the one whose ring it is in.
function clickAt(point) {
  const isNear = ({ x, y }) => Math.hypot(x - point.x, y - point.y) <= SPECK_PX;
  const labels = image.judgement.labels, centre = film.toStored(point);
  const speck = find("marks").checked && labels.find((label) => label.shape === "speck" && isNear(film.toCanvas(label.box)));
  change({ labels: speck ? labels.filter((label) => label !== speck) : [...labels, { shape: "speck", box: [...centre, ...centre], kind: "fine" }] });
}

function addCluster(from, to) {
  const [a, b] = [from, to].map((point) => film.toStored(point));
  const box = [Math.min(a[0], b[0]), Math.min(a[1], b[1]), Math.max(a[0], b[0]), Math.max(a[1], b[1])];
  if (box[0] === box[2] || box[1] === box[3]) return film.draw(); // beside the image
  current = { shape: "cluster", box, kind: "fine" };
  find("finger-draws").checked = false;
  change({ labels: [...image.judgement.labels, current] });
}

// From a place, this leads first to the whole image, or a missed cluster could pass unseen.
function declareRead() {
  if (!isSeen) return;
  if (current || unjudgedMark()) return goTo(unjudgedMark());
  if (!image.judgement.is_fully_read) change({ is_fully_read: true });
  if (nextImage()) open(nextImage());
  else setTimeout(() => isExamRead() && find("onward").focus(), LOOK_MS);
}

async function undo() {
  const [one, judgement] = undoable.pop();
  one.judgement = judgement;
  outbox.put(one);
  if (one === image) goTo(firstOpen());
  else await open(one);
}

// Showing it

function showProgress() {
  const fault = outbox.fault ?? ownFault, isTouched = undoable.length || images.some((one) => one.version || one.wasWaiting);
  Object.assign(find("fault"), { textContent: fault, hidden: !fault });
  const saved = isExamRead() ? "Exam read and saved" : isTouched ? "Saved" : "";
  find("saving").textContent = outbox.fault ? "Not saved" : outbox.hasUnsaved ? "Saving…" : saved;
  find("onward").ariaDisabled = outbox.hasUnsaved;
  find("onward").classList.toggle("primary", isExamRead());
  tabs.forEach((tab, index) => (tab.nextElementSibling.textContent = images[index].judgement.is_fully_read ? "✓" : ""));
}

function nameOf(place) {
  if (!place.centre) return "Your cluster";
  if (!place.needs_attention) return `Other group, score ${place.score.toFixed(2)}`;
  return `Finding ${place.number}, ${place.is_strong ? "strong" : "faint"}, score ${place.score.toFixed(2)}`;
}

function update() {
  const all = places(), at = all.findIndex((place) => current && isSame(place, current));
  current = all[at] ?? null;
  const verdict = current && verdictOn(current), isRead = image.judgement.is_fully_read;
  const whole = isRead ? "Whole image: fully read" : `Whole image${all.length ? "" : ", no mark"}: is a cluster missed?`;
  find("place").textContent = current ? `${nameOf(current)} (${at + 1} of ${all.length} here)` : whole;
  find("view").textContent = canvas.ariaLabel = image.name;
  tabs[images.indexOf(image)].checked = true;
  for (const button of kinds) Object.assign(button, { disabled: !current, ariaPressed: verdict?.kind === button.dataset.kind });
  find("clear").disabled = current ? !ownVerdictOn(current) : !isRead;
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
  pen.fillRect(x, y - 21, pen.measureText(words).width + 8, 18);
  pen.fillStyle = pen.strokeStyle;
  pen.fillText(words, x + 4, y - 7);
}

// Draw a box with these corners, and return its top left corner.
function frame(pen, a, b, gap = 0) {
  const [x, y] = [Math.min(a.x, b.x) - gap, Math.min(a.y, b.y) - gap];
  pen.strokeRect(x, y, Math.abs(a.x - b.x) + 2 * gap, Math.abs(a.y - b.y) + 2 * gap);
  return [x, y];
}

function verdictInWords(kind) {
  if (kind === "fine") return ["accepted", "Needs attention"];
  return kind === "benign_fine" ? ["benign", "Real but benign"] : ["rejected", `Rejected: ${kind.replace("_", " ")}`];
}

// A strong mark has a thick line, a faint one is dashed, and any other group is dotted. A verdict gives the colour.
function drawPlace(pen, place) {
  const kind = verdictOn(place)?.kind, isStrong = place.needs_attention && place.is_strong;
  const [colour, words] = kind ? verdictInWords(kind) : [isStrong ? "strong" : "faint", null];
  const edges = [film.toCanvas(place.box), film.toCanvas(place.box.slice(2)), place.centre ? 8 : 0], lineWidth = isStrong ? 3 : 1.5;
  pen.setLineDash(isStrong || !place.centre ? [] : place.needs_attention ? [8, 5] : [2, 4]);
  Object.assign(pen, { strokeStyle: "#000a", lineWidth: lineWidth + 2 }); // a dark edge, for dense tissue
  frame(pen, ...edges);
  Object.assign(pen, { strokeStyle: COLOURS[colour], lineWidth });
  const corner = frame(pen, ...edges);
  pen.setLineDash([]);
  // Only the chosen box has words, which would hide tissue in the search for a missed cluster.
  const said = place === current ? [place.number, words ?? nameOf(place).replace(/^Finding \d+, /, "")] : [place.number];
  if (said.some(Boolean)) caption(pen, said.filter(Boolean).join(": "), ...corner);
}

film.overlay = (pen) => {
  showScale(find("scale"), film.pxPerMm);
  const isShown = find("marks").checked;
  for (const place of isShown ? places() : []) drawPlace(pen, place);
  Object.assign(pen, { strokeStyle: COLOURS.speck, lineWidth: 1.5 });
  for (const speck of image.judgement.labels.filter((label) => isShown && label.shape === "speck")) {
    const { x, y } = film.toCanvas(speck.box);
    pen.beginPath();
    pen.arc(x, y, SPECK_PX, 0, 2 * Math.PI);
    pen.stroke();
  }
  if (gestures.corners) frame(pen, ...gestures.corners);
};

// The controls

const gestures = new FilmGestures(canvas, film, {
  isReady: () => image !== null,
  isMagnifying: () => find("magnifier").checked,
  draws: (event) => (event.pointerType === "touch" ? find("finger-draws").checked : !find("pans").checked),
  click: clickAt,
  box: addCluster,
});
const on = (target, name, action) => target.addEventListener(name, (event) => image && action(event));
const actions = {
  previous: () => step(-1),
  next: () => step(1),
  read: declareRead,
  undo,
  clear,
  "every-speck": () => change({ has_every_speck: find("every-speck").checked }),
  auto: () => film.autoWindow(),
  fit: () => goTo(null),
  closer: () => film.zoom(1.4),
  farther: () => film.zoom(1 / 1.4),
  invert: () => ((film.isInverted = find("invert").checked), film.setWindow(film.level, film.window)),
  magnifier: () => ((film.lens = null), film.draw()),
  marks: update,
  others: update,
};
for (const [id, action] of Object.entries(actions)) on(find(id), "click", action);
for (const button of kinds) on(button, "click", () => judge(button.dataset.kind));
for (const id of ["level", "window"]) on(find(id), "input", () => film.setWindow(+find("level").value, +find("window").value));
on(canvas, "window", () => ([find("level").value, find("window").value] = [film.level, film.window]));
for (const tab of tabs) tab.addEventListener("change", () => open(images[tab.value]));
// After a click, Enter must declare the image read, and not press that button again.
main.querySelector(".desk").addEventListener("click", (event) => event.detail && canvas.focus());
find("onward").addEventListener("click", (event) => (outbox.hasUnsaved || event.detail > 1) && event.preventDefault());

on(window, "keydown", (event) => {
  if (event.key === "Enter" && event.repeat) return event.preventDefault(); // held down, it must not go on to the next exam
  if ((event.ctrlKey || event.metaKey) && event.key === "z" && !event.shiftKey && !event.repeat) find("undo").click();
  const move = { ArrowLeft: [80, 0], ArrowRight: [-80, 0], ArrowUp: [0, 80], ArrowDown: [0, -80] }[event.key];
  const isForControl = (event.key === "Enter" && event.target.matches("a, button")) || (move && event.target.matches("input"));
  if (event.ctrlKey || event.metaKey || event.altKey || isForControl) return;
  const key = event.key === "=" ? "+" : event.key.toLowerCase();
  const control = [...main.querySelectorAll("[data-key]")].find((each) => each.dataset.key === key);
  if (move) film.pan(...move);
  else if (!control) return;
  else if (!event.repeat) control.click(); // a key that is held down judges one mark
  event.preventDefault();
});
addEventListener("cleared", () => {
  [image, wanted] = [null, null];
  film.clear();
});

for (const one of images.filter((each) => outbox.waitingFor(each))) {
  Object.assign(one, { judgement: outbox.waitingFor(one), wasWaiting: true });
}
outbox.onChange = showProgress;
showProgress();
open(nextImage());
