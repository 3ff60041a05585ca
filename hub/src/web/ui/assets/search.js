// Search as you type, and the arrow keys. Without it the page is a plain form.

const TYPING_PAUSE_MS = 140;
/** What browsers give as the key code while an input method has the key. */
const INPUT_METHOD_KEY = 229;

/**
 * @param {HTMLFormElement} form
 * @param {HTMLInputElement} field
 */
function enliven(form, field) {
  let timer = 0;
  let underway = new AbortController();

  function address() {
    const query = new URLSearchParams();
    for (const [name, value] of new FormData(form)) {
      if (typeof value === "string" && value !== "") query.append(name, value);
    }
    return query.size > 0 ? `${location.pathname}?${query}` : location.pathname;
  }

  /** @param {Document} page */
  function show(page) {
    const focused = document.activeElement?.id;
    for (const part of form.querySelectorAll("[data-swap]")) {
      part.replaceChildren(...(page.getElementById(part.id)?.childNodes ?? []));
    }
    if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
    document.title = page.title;
    const announcer = document.getElementById("announcer");
    if (announcer) announcer.textContent = form.querySelector("[data-summary]")?.getAttribute("data-summary") ?? "";
  }

  function showUnreachable() {
    const message = document.createElement("p");
    message.className = "notice bad";
    message.setAttribute("role", "alert");
    message.textContent = "The hub does not answer. Check that it is running, then press Enter to try again.";
    form.querySelector("#results > [role=alert]")?.remove();
    document.getElementById("results")?.prepend(message);
  }

  /** @param {"pushState" | "replaceState"} record Typing replaces its history entry; any other change adds one. */
  async function search(record) {
    clearTimeout(timer);
    underway.abort();
    underway = new AbortController();
    const { signal } = underway;
    const url = address();
    if (url !== location.pathname + location.search) history[record](null, "", url);
    form.setAttribute("aria-busy", "true");
    try {
      const page = new DOMParser().parseFromString(await (await fetch(url, { signal })).text(), "text/html");
      if (signal.aborted) return;
      // Signed out meanwhile: the whole page says what to do.
      if (!page.getElementById("results")) return location.reload();
      show(page);
    } catch {
      if (signal.aborted) return;
      showUnreachable();
    }
    form.removeAttribute("aria-busy");
  }

  function searchAfterPause() {
    clearTimeout(timer);
    timer = setTimeout(() => void search("replaceState"), TYPING_PAUSE_MS);
  }

  /** @param {KeyboardEvent} event */
  function move(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const stops = [field, ...form.querySelectorAll("[data-hit]")];
    const here = stops.findIndex((stop) => stop === document.activeElement);
    if (!step || (here < 0 && document.activeElement !== document.body)) return;
    const next = stops[Math.max(here, 0) + step];
    if (!(next instanceof HTMLElement)) return;
    event.preventDefault();
    next.focus();
  }

  // Half-composed text is not searched for, and the input method keeps its arrows and Enter.
  field.addEventListener("compositionstart", () => clearTimeout(timer));
  field.addEventListener("compositionend", searchAfterPause);
  field.addEventListener("input", (event) => {
    if (!(event instanceof InputEvent && event.isComposing)) searchAfterPause();
  });
  document.addEventListener("keydown", (event) => {
    if (!event.isComposing && event.keyCode !== INPUT_METHOD_KEY) move(event);
  });
  form.addEventListener("change", ({ target }) => {
    if (target !== field) void search("pushState");
  });
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    void search("pushState");
  });

  const shown = () => location.pathname + location.search;
  addEventListener("popstate", () => {
    if (shown() !== address()) location.reload();
  });
  if (matchMedia("(width < 52rem)").matches) form.querySelector(".facets")?.removeAttribute("open");
}

const searchForm = document.getElementById("search");
const searchField = searchForm?.querySelector("input[name=q]");
if (searchForm instanceof HTMLFormElement && searchField instanceof HTMLInputElement) enliven(searchForm, searchField);
