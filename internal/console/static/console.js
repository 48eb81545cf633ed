// @ts-check
// Conveniences. Every page works without them.

/**
 * Moves the focus to the first link of another row.
 * @param {1 | -1} step
 */
function moveRow(step) {
  const rows = [...document.querySelectorAll("table.rows tbody tr")].filter((row) => row.querySelector("a"));
  const current = rows.findIndex((row) => row.contains(document.activeElement));
  rows[current < 0 ? 0 : current + step]?.querySelector("a")?.focus();
}

/** @type {Record<string, (() => void) | undefined>} */
const keys = {
  "/": () => document.getElementById("search")?.focus(),
  j: () => moveRow(1),
  k: () => moveRow(-1),
};

document.addEventListener("keydown", (event) => {
  const target = event.target;
  if (target instanceof HTMLInputElement || target instanceof HTMLTextAreaElement) {
    if (event.key === "Escape") target.blur();
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && target.form?.id === "correct") {
      event.preventDefault();
      document.getElementById("preview")?.click();
    }
    return;
  }
  const action = keys[event.key];
  if (action && !event.ctrlKey && !event.metaKey && !event.altKey) {
    event.preventDefault();
    action();
  }
});

// On a phone the sections scroll sideways.
const section = document.querySelector(".bar [aria-current]");
if (section instanceof HTMLElement) section.parentElement?.scrollTo(section.offsetLeft - innerWidth / 2, 0);

// The server refuses to replay what was edited after its preview. This says so sooner.
document.querySelector("#correct textarea")?.addEventListener("input", () => {
  document.getElementById("replay")?.setAttribute("disabled", "");
  document.getElementById("stale")?.removeAttribute("hidden");
});

// A page that answers a form becomes a plain page in the history, so that Back and Reload do not send the form again.
// The history also keeps a correction and its note, which that plain page would lack.
const typed = /** @type {HTMLInputElement[]} */ ([...document.querySelectorAll("#correct textarea, #correct [name=note]")]);
function remember() {
  history.replaceState(typed.map((field) => field.value), "", location.href);
}
typed.forEach((field, i) => {
  field.value = history.state?.[i] ?? field.value;
  field.addEventListener("change", remember);
});
remember();
