// Verdicts on their way to the daemon. Each waits in this tab until it is saved, so it outlives a restart and a login.

import { readDraft, writeDraft } from "../drafts.js";

const RETRY_MS = 3000, PATIENCE_MS = 15_000; // for a save that got no answer
const NEEDS_LOGIN = [401, 403];

const isEqual = (a, b) => JSON.stringify(a) === JSON.stringify(b);

class Outbox {
  #path = `verdicts ${location.pathname}`;
  #csrf = document.querySelector("#logout").elements.csrf.value;
  // By image address: its `name`, the `version` that the daemon has, the latest `judgement`, and the `unanswered` one.
  #waiting = readDraft(this.#path);
  #refused = new Map(); // by image address: the entry that the daemon will not take, with `why`
  #versions = new Map();
  #delay = null; // why the waiting ones could not be sent
  #isClosed = false;
  #isSending = false;
  onChange = null; // stays null on a page that only awaits its pictures, and will reload

  constructor() {
    addEventListener("online", () => this.#sendAll());
    setInterval(() => this.#sendAll(), RETRY_MS);
    addEventListener("cleared", () => (this.#isClosed = true)); // the login form leads back here, and the rest goes then
    addEventListener("beforeunload", (event) => this.hasUnsaved && this.onChange && !this.#isClosed && event.preventDefault());
    this.#sendAll();
  }

  get hasUnsaved() {
    return Object.keys(this.#waiting).length > 0 || this.#refused.size > 0;
  }

  // What to tell the reader, or null if nothing is amiss.
  get fault() {
    const [refused] = this.#refused.values(), names = Object.values(this.#waiting).map((entry) => entry.name);
    if (refused) return `Your verdicts on ${refused.name} are not saved. ${refused.why}`;
    return this.#delay && `Your verdicts on ${names.join(", ")} are not saved yet. ${this.#delay}`;
  }

  // Return the judgement that this tab still held when the page was loaded, if any.
  waitingFor(image) {
    return this.#waiting[image.address]?.judgement;
  }

  put({ address, name, version, judgement }) {
    this.#refused.delete(address);
    this.#waiting[address] ??= { name, version: this.#versions.get(address) ?? version };
    this.#waiting[address].judgement = judgement;
    this.#keep();
    this.#sendAll();
  }

  #keep() {
    if (!this.#isClosed) writeDraft(this.#path, this.#waiting);
  }

  async #sendAll() {
    const first = () => Object.keys(this.#waiting)[0];
    if (this.#isSending || this.#isClosed || !first()) return;
    this.#isSending = true;
    this.onChange?.();
    do this.#delay = await this.#send(first());
    while (first() && !this.#delay);
    this.#isSending = false;
    if (!this.#isClosed) this.onChange?.();
  }

  // Send an image's whole judgement, and return why it must be sent again, or null.
  // One that got no answer may have arrived, so it first goes again as it was.
  async #send(address) {
    const entry = this.#waiting[address];
    entry.unanswered ??= entry.judgement;
    this.#keep();
    const response = await fetch(`${address}/judgement`, {
      method: "POST",
      headers: { "Content-Type": "application/json", "X-CSRF-Token": this.#csrf },
      body: JSON.stringify({ version: entry.version, judgement: entry.unanswered }),
      signal: AbortSignal.timeout(PATIENCE_MS),
    }).catch(() => null);
    const answer = await response?.json().catch(() => null);
    if (NEEDS_LOGIN.includes(response?.status)) return "Log in again in this tab, and they are saved then.";
    if (!answer || response.status >= 500) return `${answer?.detail ?? "senod does not answer."} This tab keeps them, and keeps trying.`;
    if (!response.ok && !this.onChange) return answer.detail; // it waits for a page that can tell the reader

    if (response.ok) this.#versions.set(address, (entry.version = answer.version));
    else this.#refused.set(address, { ...entry, why: answer.detail });
    if (!response.ok || isEqual(entry.unanswered, entry.judgement)) delete this.#waiting[address];
    entry.unanswered = null;
    this.#keep();
    return null;
  }
}

export const outbox = new Outbox();
