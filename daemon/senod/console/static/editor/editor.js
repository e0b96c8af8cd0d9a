// The landmark editor: its state, undo, and its talk with the daemon, which does all the measuring.

import { Canvas, title } from "./canvas.js";
import { dropDrafts, hasDrafts, readDraft, writeDraft } from "../drafts.js";
import { SIDES, UPRIGHT, mirrored, posedShape, spline, tilted, turned, unplaced } from "./geometry.js";
import { form, readOpinion, showAnswer, showError, showSummary, writeOpinion } from "./panel.js";

const $ = (selector) => document.querySelector(selector);
const start = JSON.parse($("#start").textContent);
const CASE = location.pathname.replace(/\/review\/.*/, "");
const POINT_COUNTS = [5, 7, 9, 13, 17, 25];
const PATIENCE_MS = 30_000; // for one answer
const RETRY_MS = 2000; // between tries to measure while the daemon does not answer

const template = (pose) => start.templates[Number(pose.turn.swaps_axes)];
const sortKeys = (_, value) => (value?.constructor === Object ? Object.fromEntries(Object.keys(value).sort().map((key) => [key, value[key]])) : value);
const isSame = (first, second) => JSON.stringify(first, sortKeys) === JSON.stringify(second, sortKeys);
const isDrafted = (path) => !isSame(readDraft(path), {});
const toSign = ({ pose, landmarks, isUnplaceable }) => ({ pose, landmarks: isUnplaceable ? null : landmarks });
const otherUnsignedViews = () => start.views.filter((view) => view !== location.pathname && isDrafted(view));

// What a picture starts from once it is turned so. As it came, it is levelled and has its automatic landmarks.
function fresh(pose) {
  const blank = { ...template(pose), scale_mark: null };
  return isSame(pose.turn, UPRIGHT.turn) ? { pose: start.level_pose, landmarks: start.automatic ?? blank } : { pose, landmarks: blank };
}

let past = [], future = [], futureBeforeGesture = [];
const opened = { pose: start.pose, landmarks: start.landmarks ?? { ...template(start.pose), scale_mark: null }, isUnplaceable: start.is_unplaceable };
const draft = { ...readDraft(CASE), ...readDraft(location.pathname) };
const draftVersion = draft.version ?? start.version; // the latest signature when the corrections were begun
let state = opened, lastGesture, knownVersion = start.version;
let filledIn = start.opinion; // what the daemon put into the form, as opposed to the reviewer
let soundState, retry, isMeasuring = false, isSending = false, isLeaving = false;

const canvas = new Canvas(start.shape, (landmarks, gesture) => change({ landmarks }, gesture), takeBack);
const shape = () => posedShape(start.shape, state.pose);
const waiting = () => [...unplaced(state.landmarks, template(state.pose)).keys()];

function change(changes, gesture = {}) {
  if (gesture !== lastGesture) [past, futureBeforeGesture] = [[...past, state], future];
  [state, lastGesture, future] = [{ ...state, ...changes }, gesture, []];
  update();
}

// Leave no trace of a gesture that has turned out to be no drag.
function takeBack(gesture) {
  if (gesture !== lastGesture) return;
  [state, lastGesture, future] = [past.pop(), undefined, futureBeforeGesture];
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
  $("#tilt").value = Math.round(100 * state.pose.tilt_degrees) / 100;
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
  if ($("#other-view")) $("#other-view").hidden = !state.isUnplaceable;
  const changed = changedAnswers();
  showSummary(opinion, filledIn === start.opinion && Object.keys(changed).every((name) => name === "own_grade"));
  if (!isLeaving) keepDraft(changed);
}

const changedAnswers = () => Object.fromEntries(Object.entries(readOpinion()).filter(([name, value]) => value !== filledIn[name]));

// Only what the reviewer has changed is kept. The treatment belongs to the visit, and all else to this photograph.
function keepDraft({ own_grade, ...treatment }) {
  writeDraft(CASE, treatment);
  writeDraft(location.pathname, { own_grade, ...(!isSame(toSign(state), toSign(opened)) && { state, version: draftVersion }) });
}

// Leave the page, done with this photograph and the treatment. Unsigned work on the visit's other views is kept.
function leaveFor(address) {
  isLeaving = true;
  for (const path of [CASE, location.pathname]) writeDraft(path, {});
  location.assign(address);
}

// Someone has signed meanwhile. Their answers fill each field that the reviewer has not touched.
function catchUp({ version, opinion, detail }) {
  const own = changedAnswers(), before = readOpinion();
  knownVersion = version;
  filledIn = start.is_blind ? { ...opinion, own_grade: null } : opinion;
  writeOpinion({ ...filledIn, ...own });
  showConflict(isSame(before, readOpinion()) ? detail : `${detail} Fields that you had not changed now follow that version.`);
}

function showConflict(message) {
  showError(message);
  $("#conflict").hidden = false;
}

async function post(action, body) {
  const headers = { "Content-Type": "application/json", "X-CSRF-Token": form.dataset.csrf };
  try {
    const request = { method: "POST", headers, body: JSON.stringify(body), signal: AbortSignal.timeout(PATIENCE_MS) };
    const response = await fetch(`${location.pathname}/${action}`, request);
    const answer = await response.json();
    if (response.status === 401) answer.detail = "Your session has ended. Reload the page to log in: your points are kept.";
    return { isOk: response.ok, mayPass: response.status >= 500, ...answer };
  } catch {
    return { isOk: false, mayPass: true, detail: "senod does not answer. Your points are kept: try again soon." };
  }
}

// One request is under way at a time, and the last is always of the present state.
async function measure() {
  if (isMeasuring || isLeaving) return;
  isMeasuring = true;
  for (let asked; asked !== state; ) {
    asked = state;
    const answer = await answerFor(asked);
    if (isLeaving) return;
    clearTimeout(retry);
    if (answer.mayPass) retry = setTimeout(measure, RETRY_MS);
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
    ...toSign(state),
    opinion: { ...opinion, was_blind: start.is_blind },
  }) : told;
  if (isLeaving) return;
  const [nextView] = otherUnsignedViews();
  if (answer.isOk) return leaveFor(nextView ? nextView + location.search : CASE);
  isSending = false;
  if ("version" in answer) catchUp(answer);
  else showError(answer.mayPass ? `${answer.detail} Trying again never signs twice.` : answer.detail);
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
  theirs: () => leaveFor(`${CASE}/review${location.search}`),
  discard: () => leaveFor(location.href),
  "shows-marks": (event) => canvas.conceal(!event.target.checked),
  mine: submit,
  unplaceable: (event) => change({ isUnplaceable: event.target.checked }),
  "has-scale": (event) => {
    change({ landmarks: { ...state.landmarks, scale_mark: event.target.checked ? template(state.pose).scale_mark : null } });
  },
};
for (const [id, act] of Object.entries(CLICKS)) $(`#${id}`).addEventListener("click", act);
// These buttons appear where Sign was, so the second half of a double click on Sign must not choose one.
$("#conflict").addEventListener("click", (event) => event.detail > 1 && event.stopPropagation(), { capture: true });

$("#tilt").addEventListener("change", ({ target }) => {
  const degrees = Math.max(-start.most_tilt, Math.min(start.most_tilt, target.valueAsNumber || 0));
  change(tilted(state, shape(), template(state.pose), degrees), target);
});
form.addEventListener("input", () => {
  if ($("#conflict").hidden) showError(null);
  updateForm();
});
$("#close").addEventListener("submit", (event) => {
  const loss = hasDrafts(CASE) ? "\n\nYour unsigned changes will be discarded." : "";
  if (!confirm(event.target.dataset.question + loss)) return event.preventDefault();
  isLeaving = true;
  dropDrafts(CASE);
});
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
addEventListener("cleared", () => (isLeaving = true));
const showsMarks = $("#shows-marks");
for (const name of ["keyup", "blur"]) addEventListener(name, () => canvas.conceal(!showsMarks.checked));

writeOpinion({ ...start.opinion, ...draft });
if (draft.state && !isSame(toSign(draft.state), toSign(opened))) {
  if (start.signed_version > draftVersion) showConflict(`Version ${start.signed_version} was signed after you began. These are your unsigned corrections.`);
  change(draft.state);
} else update();
$("#restored").hidden = ![CASE, location.pathname].some(isDrafted) || !$("#conflict").hidden;
const unsigned = otherUnsignedViews().map((view) => `View ${start.views.indexOf(view) + 1}`).join(" and ");
Object.assign($("#elsewhere"), { hidden: !unsigned, textContent: `Your work on ${unsigned} is not signed. It is kept, and opens when you have signed this view.` });
