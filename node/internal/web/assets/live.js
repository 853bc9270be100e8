// Fetches the page again each second, and swaps in the parts that have changed.
"use strict";

let heard = new Date();

async function refresh() {
  const stale = document.getElementById("stale");
  try {
    // Without any login that the address holds, since fetch refuses those.
    const reply = await fetch(location.origin + location.pathname, { signal: AbortSignal.timeout(10000) });
    const text = await reply.text();
    if (!reply.ok) throw new Error(text);
    const fresh = new DOMParser().parseFromString(text, "text/html");
    const selection = getSelection();
    for (const part of fresh.querySelectorAll("main > [id]")) {
      const shown = document.getElementById(part.id);
      const copying = !selection.isCollapsed && selection.containsNode(shown, true);
      if (!copying && !shown.isEqualNode(part)) shown.replaceChildren(...part.childNodes);
    }
    document.title = fresh.title;
    heard = new Date();
    stale.hidden = true;
  } catch (error) {
    stale.textContent = `This node has not answered since ${heard.toLocaleTimeString()}, so what follows is out of date. (${error.message.trim()})`;
    stale.hidden = false;
  }
  setTimeout(refresh, 1000);
}

setTimeout(refresh, 1000);
