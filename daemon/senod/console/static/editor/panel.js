// The editor's side panel: the machine's grade and measures, and the reviewer's own answers.

const $ = (selector) => document.querySelector(selector);
const percent = (share) => `${Math.round(100 * share)}%`;

export const form = $("#review");

// `answer` is the daemon's, or just a problem. Nothing of an earlier answer stays.
export function showAnswer({ problem, grade, words, probabilities, explanation, measures = {} }) {
  Object.assign($("#problem"), { hidden: !problem, textContent: problem ?? "" });
  for (const cell of document.querySelectorAll("[data-measure]")) {
    const value = measures[cell.dataset.measure], { unit } = cell.dataset;
    cell.textContent = value === undefined ? "–" : unit ? `${value.toFixed(1)} ${unit}` : `${(100 * value).toFixed(1)}%`;
  }
  Object.assign($("#glance"), { hidden: !(problem || grade), textContent: problem ?? `Machine's grade: ${words}` });
  if (!$("#graded")) return;
  $("#graded").hidden = !grade;
  if (!grade) return;
  Object.assign($("#grade"), { className: `grade ${grade.toLowerCase()}`, textContent: words[0].toUpperCase() + words.slice(1) });
  document.querySelectorAll(".chances label").forEach((row, index) => {
    row.querySelector("progress").value = probabilities[index];
    row.querySelector("output").value = percent(probabilities[index]);
  });
  $("#explanation").replaceChildren(...explanation.map((line) => Object.assign(document.createElement("li"), { textContent: line })));
}

export function showError(message) {
  Object.assign($("#error"), { hidden: !message, textContent: message ?? "" });
}

const QUESTIONS = ["own_grade", "treated_side", "surgery_date", "radiotherapy"];

export function readOpinion() {
  const opinion = Object.fromEntries(QUESTIONS.map((name) => [name, form.elements[name].value || null]));
  return { ...opinion, radiotherapy: JSON.parse(opinion.radiotherapy) };
}

// The answers stand in words beside the Sign button, since their fields may be scrolled out of sight.
export function showSummary({ own_grade, treated_side, surgery_date, radiotherapy }, isCarriedOver) {
  const known = [
    treated_side && (treated_side === "both" ? "both sides" : `${treated_side} side`),
    surgery_date && `surgery ${surgery_date}`,
    { true: "radiotherapy", false: "no radiotherapy" }[radiotherapy],
  ].filter(Boolean);
  $("#own-grade").textContent = own_grade ? `Your grade: ${own_grade.toLowerCase()}.` : "";
  $("#treatment").textContent = `Treatment: ${known.join(", ") || "unknown"}`;
  if ($("#carried")) $("#carried").hidden = !(isCarriedOver && known.length);
}

export function writeOpinion(opinion) {
  for (const name of QUESTIONS) form.elements[name].value = `${opinion[name] ?? ""}`;
  for (const none of form.querySelectorAll('[type=radio][value=""]')) none.checked = !opinion[none.name];
}
