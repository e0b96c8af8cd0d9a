// The landmark editor: its state, undo, and its talk with the daemon, which does all the measuring.

import { Canvas, title } from "./canvas.js";
import { SIDES, UPRIGHT, mirrored, posedShape, spline, tilted, turned, unplaced } from "./geometry.js";
import { form, readOpinion, showAnswer, showError, writeOpinion } from "./panel.js";

const $ = (selector) => document.querySelector(selector);
const start = JSON.parse($("#start").textContent);
const CASE = location.pathname.replace(/\/review\/.*/, "");
const draftOf = (subject) => `draft ${start.account} ${subject} ${start.version}`;
const DRAFTS = { state: draftOf(location.pathname), opinion: draftOf(CASE) };
const POINT_COUNTS = [5, 7, 9, 13, 17, 25];

const template = (pose) => start.templates[Number(pose.turn.swaps_axes)];
const isUpright = (pose) => JSON.stringify(pose) === JSON.stringify(UPRIGHT);
const fresh = (pose) => ({ pose, landmarks: (isUpright(pose) && start.automatic) || { ...template(pose), scale_mark: null } });

const past = [], future = [];
let state = { ...fresh(start.pose), isUnplaceable: start.is_unplaceable, ...(start.landmarks && { landmarks: start.landmarks }) };
let lastGesture, knownVersion = start.version;
let soundState, isMeasuring = false, isSending = false;

const canvas = new Canvas(start.shape, (landmarks, gesture) => change({ landmarks }, gesture));
const shape = () => posedShape(start.shape, state.pose);
const waiting = () => [...unplaced(state.landmarks, template(state.pose)).keys()];

function change(changes, gesture = {}) {
  if (gesture !== lastGesture) past.push(state);
  [state, lastGesture, future.length] = [{ ...state, ...changes }, gesture, 0];
  update();
}

function travel(from, to) {
  if (!from.length) return;
  to.push(state);
  [state, lastGesture] = [from.pop(), undefined];
  update();
}

function update() {
  canvas.show(state, unplaced(state.landmarks, template(state.pose)));
  $("#tilt").value = state.pose.tilt_degrees;
  $("#has-scale").checked = Boolean(state.landmarks.scale_mark);
  $("#unplaceable").checked = state.isUnplaceable;
  $("#undo").disabled = !past.length;
  $("#redo").disabled = !future.length;
  $("#fewer").disabled = !nextCount(-1);
  $("#more").disabled = !nextCount(1);
  updateForm();
  measure();
}

// Only the landmarks whose grade is on the screen can be signed.
function updateForm() {
  const opinion = readOpinion(), needsOwnGrade = start.is_blind || state.isUnplaceable;
  const isRevealing = start.is_blind && !state.isUnplaceable;
  $("#optional").textContent = needsOwnGrade ? "needed" : "optional";
  $("#both").hidden = opinion.treated_side !== "both" || state.isUnplaceable;
  $("#sign").textContent = isRevealing ? "Give my grade, then show the machine's" : "Sign and send";
  $("#early").hidden = !(start.study_date && opinion.surgery_date > start.study_date);
  $("#mine").disabled = isSending || (needsOwnGrade ? !opinion.own_grade : soundState !== state);
  $("#sign").disabled = $("#mine").disabled || !$("#conflict").hidden; // it stays, so a second click hits nothing else
  sessionStorage.setItem(DRAFTS.state, JSON.stringify(state));
  sessionStorage.setItem(DRAFTS.opinion, JSON.stringify(opinion));
}

async function post(action, body) {
  const headers = { "Content-Type": "application/json", "X-CSRF-Token": form.dataset.csrf };
  const response = await fetch(`${location.pathname}/${action}`, { method: "POST", headers, body: JSON.stringify(body) })
    .catch(() => Response.json({ detail: "senod does not answer. Your points are kept: try again soon." }, { status: 503 }));
  const answer = await response.json();
  if (response.status === 401) answer.detail = "Your session has ended. Reload the page to log in: your points are kept.";
  return { isOk: response.ok, ...answer };
}

// One request is under way at a time, and the last is always of the present state.
async function measure() {
  if (isMeasuring) return;
  isMeasuring = true;
  for (let asked; asked !== state; ) {
    asked = state;
    const answer = await answerFor(asked);
    showAnswer(answer);
    canvas.blame(answer.point);
    soundState = answer.isOk && !answer.problem ? asked : undefined;
  }
  isMeasuring = false;
  updateForm();
}

async function answerFor({ pose, landmarks, isUnplaceable }) {
  if (isUnplaceable) return { problem: "None: only your own grade will be reported." };
  if (waiting().length) return { problem: `Drag each pink point into place: ${waiting().map(title).join(", ")}.` };
  const answer = await post(`measure?blind=${start.is_blind}`, { pose, landmarks });
  return { problem: answer.detail, ...answer };
}

async function submit() {
  isSending = true;
  updateForm();
  showError(null);
  const opinion = readOpinion();
  const told = start.is_blind ? await post("reveal", { own_grade: opinion.own_grade }) : { isOk: true };
  if (told.isOk && start.is_blind && !state.isUnplaceable) return location.replace(location.pathname);
  const answer = told.isOk ? await post("sign", {
    version: knownVersion,
    last_image_id: start.last_image_id,
    pose: state.pose,
    landmarks: state.isUnplaceable ? null : state.landmarks,
    opinion,
  }) : told;
  if (answer.isOk) {
    Object.values(DRAFTS).forEach((key) => sessionStorage.removeItem(key));
    return location.assign(CASE);
  }
  isSending = false;
  showError(answer.detail);
  if ("version" in answer) $("#conflict").hidden = false;
  knownVersion = answer.version ?? knownVersion;
  updateForm();
}

function nextCount(direction) {
  if (waiting().some((name) => name.endsWith("contour"))) return undefined;
  const now = Math.max(...SIDES.map((side) => state.landmarks[side].contour.length));
  return direction > 0 ? POINT_COUNTS.find((count) => count > now) : POINT_COUNTS.findLast((count) => count < now);
}

function resample(direction) {
  const count = nextCount(direction), { landmarks } = state;
  const breasts = SIDES.map((side) => [side, { ...landmarks[side], contour: spline(landmarks[side].contour, count) }]);
  change({ landmarks: { ...landmarks, ...Object.fromEntries(breasts) } });
}

const CLICKS = {
  undo: () => travel(past, future),
  redo: () => travel(future, past),
  reset: () => change({ ...fresh(UPRIGHT), isUnplaceable: false }),
  turn: () => change(fresh(turned(state.pose))),
  mirror: () => change(mirrored(state, shape(), template(state.pose))),
  fewer: () => resample(-1),
  more: () => resample(1),
  fit: () => canvas.zoom.fit(),
  theirs: () => location.assign(`${CASE}/review${location.search}`),
  mine: submit,
  unplaceable: (event) => change({ isUnplaceable: event.target.checked }),
  "has-scale": (event) => {
    change({ landmarks: { ...state.landmarks, scale_mark: event.target.checked ? template(state.pose).scale_mark : null } });
  },
};
for (const [id, act] of Object.entries(CLICKS)) $(`#${id}`).addEventListener("click", act);

$("#tilt").addEventListener("change", ({ target }) => {
  const degrees = Math.max(-start.most_tilt, Math.min(start.most_tilt, target.valueAsNumber || 0));
  change(tilted(state, shape(), template(state.pose), degrees), target);
});
form.addEventListener("change", updateForm);
form.addEventListener("submit", (event) => {
  event.preventDefault();
  submit();
});
form.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && event.target.matches("input")) event.preventDefault(); // signing takes the button
});
addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  if (event.target.matches("[type=date], [type=number]")) return;
  if ((event.ctrlKey || event.metaKey) && ["z", "y"].includes(key)) {
    event.preventDefault();
    CLICKS[key === "y" || event.shiftKey ? "redo" : "undo"]();
  } else if (key === "h") canvas.conceal(true);
  else if (key === "0" && !event.ctrlKey) canvas.zoom.fit();
});
for (const name of ["keyup", "blur"]) addEventListener(name, () => canvas.conceal(false));

const draft = sessionStorage.getItem(DRAFTS.state);
writeOpinion(JSON.parse(sessionStorage.getItem(DRAFTS.opinion)) ?? start.opinion);
if (draft && draft !== JSON.stringify(state)) change(JSON.parse(draft));
else update();
