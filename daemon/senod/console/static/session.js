// Take the page off the screen as soon as its session has ended, or a patient whom it names is withdrawn or renamed.

import { dropDrafts, hasDrafts } from "./drafts.js";

const CHECK_MS = 5000;
const COOKIE_MS = 300; // for a cookie that another tab has set to reach this one
const LOGGED_OUT_WORDS = "You are logged out. The login form comes as soon as senod answers.";

const logout = document.querySelector("#logout");
const tabs = new BroadcastChannel("session");
// A script cannot delete the session's cookie. This one, beside it, ends the session with the next request that arrives.
const LOGGED_OUT = `${logout.dataset.cookie}=1`;
const isLoggedOut = () => document.cookie.split("; ").includes(LOGGED_OUT);
let endsAt = Date.now() + 1000 * logout.dataset.secondsLeft;
let wasUsed = false, isCleared = false, isLeaving = false, onward = null;

function clearScreen(words) {
  isCleared = true;
  dispatchEvent(new Event("cleared"));
  const notice = Object.assign(document.createElement("p"), { className: "notice", role: "status", textContent: words });
  for (const part of document.querySelectorAll("body > .notice")) part.remove();
  document.querySelector("main").replaceWith(Object.assign(document.createElement("main"), { hidden: true }));
  document.body.append(notice);
}

// Return the daemon's view of the session, or null if it does not answer.
// Work on the page, such as zooming, counts as use of the session. The check itself does not.
async function ask() {
  const stamps = new Set([...document.querySelectorAll("[data-patient]")].map((name) => name.dataset.patient));
  const headers = { "X-CSRF-Token": logout.elements.csrf.value, "X-Patients": [...stamps].join(" "), ...(!wasUsed && { "X-Refresh": "1" }) };
  wasUsed = false;
  try {
    const response = await fetch("/session", { headers, signal: AbortSignal.timeout(CHECK_MS) });
    return response.status === 401 ? { is_same: false } : response.ok ? await response.json() : null;
  } catch {
    return null;
  }
}

async function check() {
  if (isLeaving) return;
  if (isLoggedOut() && !isCleared) clearScreen(LOGGED_OUT_WORDS);
  const answer = await ask();
  if (isLeaving) return;
  if (!answer) {
    if (Date.now() > endsAt && !isCleared) clearScreen("Your session has ended. The login form comes as soon as senod answers.");
  } else if (answer.is_same && answer.is_current && !isCleared) {
    endsAt = Date.now() + 1000 * answer.seconds_left;
  } else {
    isLeaving = true;
    clearScreen(answer.is_same ? "This page is out of date, and is loaded again." : "Your session has ended.");
    onward ? location.assign(onward) : location.replace(location.pathname + location.search); // the login form leads back here
  }
}

logout.addEventListener("submit", (event) => {
  event.preventDefault();
  if (hasDrafts() && !confirm("You have work that is not signed or saved. Log out, and discard it?")) return;
  document.cookie = `${LOGGED_OUT}; path=/; samesite=lax`;
  onward = "/login";
  tabs.postMessage("logged out");
  check();
  dropDrafts();
});
tabs.addEventListener("message", () => {
  clearScreen(LOGGED_OUT_WORDS);
  setTimeout(check, COOKIE_MS);
});
for (const name of ["pointerdown", "keydown", "wheel"]) addEventListener(name, () => (wasUsed = true), { capture: true, passive: true });
document.addEventListener("visibilitychange", () => document.hidden || check());
addEventListener("online", check);
addEventListener("pageshow", (event) => event.persisted && location.reload());
setInterval(check, CHECK_MS);
