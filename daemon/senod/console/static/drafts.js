// A reviewer's unsigned work. It is kept in this tab, by account and by the address of its visit or photograph.

const PREFIX = `unsigned ${document.querySelector("#logout").dataset.account} `;

const keysBelow = (path) => Object.keys(sessionStorage).filter((key) => key.startsWith(PREFIX + path));

export const readDraft = (path) => JSON.parse(sessionStorage.getItem(PREFIX + path)) ?? {};

// A draft that holds no change is not kept, so that it cannot hide what the daemon fills in later.
export function writeDraft(path, changes) {
  const text = JSON.stringify(changes);
  if (text === "{}") sessionStorage.removeItem(PREFIX + path);
  else sessionStorage.setItem(PREFIX + path, text);
}

export const hasDrafts = (path = "") => keysBelow(path).length > 0;

export function dropDrafts(path = "") {
  for (const key of keysBelow(path)) sessionStorage.removeItem(key);
}
