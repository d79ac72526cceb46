// @ts-check
// Keeps the key in the browser, and out of the address bar, so that a bookmark outlasts it.
"use strict";

/**
 * The page's address with what each request must carry.
 * @returns {URL}
 */
function withAccess() {
  const address = new URL(location.href);
  address.searchParams.set("key", localStorage.getItem("key") ?? "");
  address.searchParams.set("zone", Intl.DateTimeFormat().resolvedOptions().timeZone);
  return address;
}

{
  const address = new URL(location.href);
  const key = address.searchParams.get("key");
  const isLocked = document.currentScript?.hasAttribute("data-locked");
  const stored = localStorage.getItem("key");
  if (isLocked && stored !== null && stored !== key) {
    document.documentElement.hidden = true;
    location.replace(withAccess());
  } else if (key !== null) {
    if (!isLocked) localStorage.setItem("key", key);
    address.searchParams.delete("key");
    address.searchParams.delete("zone");
    history.replaceState(null, "", address);
  }
}
