// Keeps the page current. It fetches the page again each second and changes only the
// text that differs, so a selection elsewhere survives. It always shows how old the figures are.
"use strict";

const refreshMs = 1000;
const staleMs = 3000; // a node that waits for a silent peer takes half of this
const giveUpMs = 10000;

let heard = Date.now();
let title = document.title;
let trouble = null; // why the last fetch failed, in words
let needsLogin = false;

// morph makes the node that is shown equal to the fresh one.
function morph(shown, fresh) {
  if (shown.isEqualNode(fresh)) return;
  if (shown.nodeName !== fresh.nodeName) return shown.replaceWith(fresh);
  if (shown.nodeType !== Node.ELEMENT_NODE) return void (shown.data = fresh.data);
  for (const { name } of [...shown.attributes]) if (!fresh.hasAttribute(name)) shown.removeAttribute(name);
  for (const { name, value } of fresh.attributes) shown.setAttribute(name, value);

  // A child with a key is matched by it, so one problem keeps its place when another comes or goes.
  const key = (node) => node?.dataset?.key;
  const wanted = [...fresh.childNodes];
  for (const child of [...shown.children]) {
    if (key(child) && !wanted.some((other) => key(other) === key(child))) child.remove();
  }
  wanted.forEach((child, i) => {
    const there = shown.childNodes[i];
    if (there && key(there) === key(child)) morph(there, child);
    else shown.insertBefore(child, there ?? null);
  });
  while (shown.childNodes.length > wanted.length) shown.lastChild.remove();
}

function span(ms) {
  const seconds = Math.floor(ms / 1000);
  if (seconds < 120) return `${seconds} s`;
  return seconds < 7200 ? `${Math.floor(seconds / 60)} min` : `${Math.floor(seconds / 3600)} h`;
}

function write(id, text) {
  const element = document.getElementById(id);
  if (element.textContent !== text) element.textContent = text;
}

function showAge() {
  const age = Date.now() - heard;
  const stale = trouble !== null || age >= staleMs;
  document.body.classList.toggle("stale", stale);
  document.getElementById("banner").hidden = !stale;
  document.getElementById("login").hidden = !needsLogin;
  write("trouble", stale ? trouble ?? silence() : "");
  write("age", stale ? `What follows is ${span(age)} old.` : "");
  document.title = stale ? `${needsLogin ? "Log in" : "No answer"}, ${span(age)} old · ${title}` : title;
}

function silence() {
  return `This node has not answered since ${new Date(heard).toLocaleTimeString()}.`;
}

async function refresh() {
  const began = Date.now();
  try {
    // The address goes without any login that it holds, since fetch refuses those. The header
    // asks the node not to challenge a stale login, which would open the browser's own dialog.
    const reply = await fetch(location.origin + location.pathname, {
      headers: { "Sluice-Refresh": "1" },
      signal: AbortSignal.timeout(giveUpMs),
    });
    const text = await reply.text();
    if (reply.ok) {
      const fresh = new DOMParser().parseFromString(text, "text/html");
      morph(document.querySelector("main"), fresh.querySelector("main"));
      [title, heard, trouble] = [fresh.title, Date.now(), null];
    } else if (reply.status === 401) {
      [needsLogin, trouble] = [true, "This node is running, but needs you to log in again."];
    } else {
      trouble = `This node is running, but gives no status: ${text.trim().slice(0, 200)}.`;
    }
  } catch {
    trouble = silence();
  }
  showAge();
  // Each further try with a stale password would count as a failed login.
  if (!needsLogin) setTimeout(refresh, refreshMs - (Date.now() - began));
}

document.addEventListener("click", ({ target }) => {
  if (target.id === "login") location.reload();
  if (target.matches(".command button")) {
    getSelection().selectAllChildren(target.parentElement.querySelector("code"));
    document.execCommand("copy"); // navigator.clipboard exists only over HTTPS and on loopback
  }
});

setInterval(showAge, 250);
setTimeout(refresh, refreshMs);
