// The API key, which is asked for when the server wants one and kept until the tab closes.

import { byId, field, setText } from "./dom.js";

const STORAGE_KEY = "tictactoe-api-key";

export function storedKey() {
  return sessionStorage.getItem(STORAGE_KEY);
}

/** Stores the key from the host's `--share` link, and takes it out of the URL, which people copy. */
export function takeKeyFromAddress() {
  const key = new URLSearchParams(location.hash.slice(1)).get("key")?.trim();
  if (!key) return;
  history.replaceState(null, "", location.pathname);
  stopAskingForKey();
  // No header can carry other characters, so every call would fail with no way to try another key.
  if (/^[!-~]+$/.test(key)) sessionStorage.setItem(STORAGE_KEY, key);
}

export function stopAskingForKey() {
  /** @type {HTMLDialogElement} */ (byId("key-dialog")).close();
}

/** @returns {Promise<boolean>} Whether a key was given. */
export async function askForKey() {
  const dialog = /** @type {HTMLDialogElement} */ (byId("key-dialog"));
  if (!dialog.open) {
    const hint = storedKey()
      ? "That key was not accepted. Try again."
      : "It stays in this tab. If you were invited, or the server showed you a link, open that instead.";
    setText("key-hint", hint);
    sessionStorage.removeItem(STORAGE_KEY);
    field("key").value = "";
    dialog.returnValue = "";
    dialog.showModal();
  }
  await new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
  if (!dialog.returnValue) return false;
  sessionStorage.setItem(STORAGE_KEY, field("key").value.trim());
  return true;
}
