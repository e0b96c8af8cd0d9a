// Take the page off the screen as soon as its session has ended, and warn before Log out discards unsigned work.

import { dropDrafts, hasDrafts } from "./drafts.js";

const CHECK_MS = 5000;
const AFTER_LOGOUT_MS = 300; // for the other tab's request to reach the daemon

const logout = document.querySelector("#logout");
const tabs = new BroadcastChannel("session");
let endsAt = Date.now() + 1000 * logout.dataset.secondsLeft;
let wasUsed = false, isOver = false;

function clearScreen() {
  const link = Object.assign(document.createElement("a"), { href: location.href, textContent: "Log in again." });
  const notice = Object.assign(document.createElement("p"), { className: "notice" });
  notice.append("Your session has ended. ", link);
  for (const part of document.querySelectorAll("body > .notice")) part.remove();
  document.querySelector("main").replaceWith(Object.assign(document.createElement("main"), { hidden: true }));
  document.body.append(notice);
}

// Work on the page, such as zooming, counts as use of the session. The check itself does not.
async function check() {
  if (isOver) return;
  const headers = { "X-CSRF-Token": logout.elements.csrf.value, ...(!wasUsed && { "X-Refresh": "1" }) };
  wasUsed = false;
  const response = await fetch("/session", { headers, signal: AbortSignal.timeout(CHECK_MS) }).catch(() => null);
  const answer = response?.ok ? await response.json() : null;
  if (answer?.is_same) endsAt = Date.now() + 1000 * answer.seconds_left;
  const hasEnded = response?.status === 401 || answer?.is_same === false;
  if (isOver || !(hasEnded || Date.now() > endsAt)) return;
  isOver = true;
  clearScreen();
  if (hasEnded) location.replace(location.href); // the login form leads back here
}

logout.addEventListener("submit", (event) => {
  if (hasDrafts() && !confirm("You have changes to a review that are not signed. Log out, and discard them?")) return event.preventDefault();
  isOver = true;
  addEventListener("pagehide", () => dropDrafts());
  tabs.postMessage("logged out");
});
tabs.addEventListener("message", () => setTimeout(check, AFTER_LOGOUT_MS));
for (const name of ["pointerdown", "keydown", "wheel"]) addEventListener(name, () => (wasUsed = true), { capture: true, passive: true });
document.addEventListener("visibilitychange", () => document.hidden || check());
addEventListener("pageshow", (event) => event.persisted && location.reload());
setInterval(check, CHECK_MS);
