// Keeps a form's choices in the browser, for the next visit.

/**
 * Restores a form's named fields, and stores them whenever one changes.
 * @param {HTMLFormElement} form
 * @param {string} storageKey
 * @param {string[]} except The names of the fields that are new each time.
 */
export function rememberChoices(form, storageKey, except) {
  const allNames = [...form.querySelectorAll("[name]")].map((it) => it.getAttribute("name") ?? "");
  const names = allNames.filter((name) => !except.includes(name));
  const stored = JSON.parse(localStorage.getItem(storageKey) ?? "{}");
  for (const name of names) form[name].value = stored[name] ?? form[name].value;
  form.addEventListener("input", () => {
    const choices = Object.fromEntries(names.map((name) => [name, form[name].value]));
    localStorage.setItem(storageKey, JSON.stringify(choices));
  });
}
