// @ts-check
// Asks the dashboard for the page again every few seconds. The dashboard has it from watches, not from new lists.
"use strict";

/**
 * Makes a node like a fresh one, and leaves in place what has not changed: the focus, a selection, a scrolled table.
 * @param {ChildNode} old
 * @param {ChildNode} fresh
 */
function update(old, fresh) {
  if (old.isEqualNode(fresh) || old instanceof HTMLFormElement) return;
  if (!(old instanceof Element && fresh instanceof Element)) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const unclaimed = [...old.childNodes];
  const pairs = [...fresh.childNodes].map((child) => {
    const i = unclaimed.findIndex((candidate) => identify(candidate) === identify(child));
    return { child, twin: i < 0 ? undefined : unclaimed.splice(i, 1)[0] };
  });
  unclaimed.forEach((child) => child.remove());
  let next = old.firstChild;
  for (const { child, twin } of pairs) {
    if (twin === next) next = twin.nextSibling;
    else old.insertBefore(twin ?? child, next);
    if (twin) update(twin, child);
  }
}

/**
 * @param {Node} node
 * @returns {string}
 */
function identify(node) {
  return node instanceof Element ? `${node.nodeName}#${node.id}` : node.nodeName;
}

async function refresh() {
  const address = withAccess();
  address.searchParams.set("refresh", "");
  const reply = await fetch(address);
  const fresh = new DOMParser().parseFromString(await reply.text(), "text/html");
  if (!fresh.getElementById("notices")) throw new Error("Another program has the port, or a new dashboard.");
  document.title = fresh.title;
  update(document.body, fresh.body);
}

function sayStopped() {
  document.getElementById("stopped")?.removeAttribute("hidden");
  document.getElementById("live")?.remove();
}

// A page that is slow to compute is asked for less often, and a hidden one not at all.
async function keepLive() {
  for (let pause = 1000; ; ) {
    await new Promise((wake) => setTimeout(wake, pause));
    await new Promise(requestAnimationFrame);
    const began = performance.now();
    await refresh().catch(sayStopped);
    pause = Math.min(Math.max(2000, 10 * (performance.now() - began)), 15000);
  }
}

keepLive();
