// What every page does: the time zone, the theme, the `/` key, copying, and live parts.

const LIVE_EVERY_MS = 4000;
const TOAST_MS = 1800;

/**
 * @param {string} name
 * @param {string} value
 */
function remember(name, value) {
  document.cookie = `${name}=${value}; Path=/; SameSite=Lax; Max-Age=31536000`;
}

/** The hub writes times, so a page that was made for another zone is fetched again, once. */
function tellZone() {
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const isKnown = () => document.cookie.split("; ").includes(`relic_zone=${zone}`);
  if (isKnown()) return;
  remember("relic_zone", zone);
  if (isKnown() && zone !== "UTC" && document.querySelector("time")) location.reload();
}

function switchTheme() {
  const root = document.documentElement;
  const shown = root.dataset.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
  root.dataset.theme = shown === "dark" ? "light" : "dark";
  remember("relic_theme", root.dataset.theme);
}

/** @param {string} message */
function toast(message) {
  const announcer = document.getElementById("announcer");
  if (!announcer) return;
  announcer.textContent = message;
  announcer.classList.add("shown");
  setTimeout(() => announcer.classList.remove("shown"), TOAST_MS);
}

/** @param {HTMLElement} button */
async function copy(button) {
  try {
    await navigator.clipboard.writeText(button.dataset.copy ?? "");
    toast("Copied");
  } catch {
    // A page on plain HTTP has no clipboard.
    if (button.previousElementSibling) getSelection()?.selectAllChildren(button.previousElementSibling);
    toast("Selected: press Ctrl-C or ⌘C to copy");
  }
}

/** @param {HTMLElement} part */
async function refresh(part) {
  const response = await fetch(part.dataset.live ?? "");
  if (response.status === 401) return location.reload();
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html").getElementById(part.id);
  if (!fresh) throw new Error(`the hub answered ${response.status}`);
  // Replacing it would take the keyboard's place or a selection away.
  const selection = getSelection();
  const isInUse = part.matches(":has(:focus-visible)") || (selection?.type === "Range" && selection.containsNode(part, true));
  if (isInUse) return;
  const keys = new Set([...part.querySelectorAll("[data-key]")].map((item) => item.getAttribute("data-key")));
  for (const item of fresh.querySelectorAll("[data-key]")) {
    item.classList.toggle("arrived", !keys.has(item.getAttribute("data-key")));
  }
  if (fresh.textContent !== part.textContent) part.replaceChildren(...fresh.childNodes);
}

/** @param {HTMLElement} part */
async function keepLive(part) {
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, LIVE_EVERY_MS));
    if (document.hidden) continue;
    const failed = await refresh(part).then(() => false, () => true);
    part.classList.toggle("offline", failed);
  }
}

document.addEventListener("click", ({ target }) => {
  if (!(target instanceof HTMLElement)) return;
  if ("themeSwitch" in target.dataset) switchTheme();
  if ("copy" in target.dataset) void copy(target);
});

document.addEventListener("change", ({ target }) => {
  // A date field reports each digit of a year as it is typed.
  if (target instanceof HTMLInputElement && target.type === "date" && target.value.startsWith("0")) return;
  const form = target instanceof Element ? target.closest("form[data-submit-on-change]") : null;
  if (form instanceof HTMLFormElement) form.requestSubmit();
});

document.addEventListener("keydown", (event) => {
  const isTyping = event.target instanceof Element && event.target.matches("input:not([type=checkbox]), select, textarea");
  // On a Thai layout the key in that place types a letter.
  const isSlash = event.key === "/" || (event.code === "Slash" && event.key === "ฝ");
  if (!isSlash || isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  const field = document.querySelector("input[name=q]");
  if (!(field instanceof HTMLInputElement)) return;
  event.preventDefault();
  if (field.offsetParent) field.select();
  else location.assign("/ui/search");
});

tellZone();
for (const part of document.querySelectorAll("[data-live]")) {
  if (part instanceof HTMLElement) void keepLive(part);
}
for (const form of document.forms) {
  if ("submitAtOnce" in form.dataset) form.submit();
}
