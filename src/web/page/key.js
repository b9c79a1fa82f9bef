// The API key, which is asked for when the server wants one and kept until the tab closes.

import { byId, field, setText } from "./dom.js";

const STORED_AS = "tictactoe-api-key";

export function storedKey() {
  return sessionStorage.getItem(STORED_AS);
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
      : "It stays in this tab, and is never put in a link. If you were invited, open your link instead.";
    setText("key-hint", hint);
    sessionStorage.removeItem(STORED_AS);
    field("key").value = "";
    dialog.returnValue = "";
    dialog.showModal();
  }
  await new Promise((closed) => dialog.addEventListener("close", closed, { once: true }));
  if (!dialog.returnValue) return false;
  sessionStorage.setItem(STORED_AS, field("key").value.trim());
  return true;
}
