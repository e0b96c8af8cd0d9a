// Keep a page current while its <main> has data-refresh, in seconds. One that awaits a picture reloads when it is there.

async function refresh() {
  const main = document.querySelector("main");
  const isBeingRead = document.hidden || !getSelection().isCollapsed || main.querySelector(":focus-visible, a:active, button:active");
  if (isBeingRead && !("awaited" in main.dataset)) return;
  const response = await fetch(location.href, { headers: { "X-Refresh": "1" } });
  if (!response.ok) return location.reload();
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html").querySelector("main");
  if ("awaited" in main.dataset && !("awaited" in fresh.dataset)) return location.reload();
  if (fresh.outerHTML !== main.outerHTML) main.replaceWith(fresh);
}

function sayItIsStale() {
  const notice = Object.assign(document.createElement("p"), { className: "notice bad" });
  notice.textContent = "senod does not answer. It may have stopped.";
  document.querySelector("main").replaceChildren(notice);
}

for (let seconds; (seconds = document.querySelector("main").dataset.refresh); ) {
  await new Promise((resolve) => setTimeout(resolve, 1000 * seconds));
  await refresh().catch(sayItIsStale);
}
