// The server renders all HTML. This sends forms, loads the slow parts of a page, and keeps the live ones fresh.

const token = document.querySelector("meta[name=csrf-token]").content;
const one = (selector, root = document) => root.querySelector(selector);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const OFFLINE = '<p class="note bad" role="alert">The server does not answer. Check that it is running, and try again.</p>';

// `go` is a page to open, and `html` a part to show.
async function call(url, options = {}) {
  try {
    const reply = await fetch(url, { ...options, headers: { "X-CSRF-Token": token } });
    if (reply.status === 401 && one("#sign-out")) location.reload();
    const isHtml = reply.headers.get("Content-Type")?.startsWith("text/html");
    return { ok: reply.ok, go: reply.headers.get("Location"), html: isHtml ? await reply.text() : OFFLINE };
  } catch {
    return { ok: false, html: OFFLINE };
  }
}

function valueOf(field) {
  if (field.type === "checkbox" && !field.hasAttribute("value")) return field.checked;
  if (field.value === "" || (field.type === "checkbox" && !field.checked)) return null;
  if (field.type === "number") return field.valueAsNumber / (field.dataset.outOf ?? 1);
  if ("list" in field.dataset) return field.value.split(/[\s,]+/).filter(Boolean);
  if (!("json" in field.dataset)) return field.value;
  try {
    return JSON.parse(field.value);
  } catch {
    return field.value;
  }
}

// The name `a.b` nests, and `a[]` gathers a list. An empty field is left out, unless it has `data-null`.
function jsonOf(form, button) {
  const body = {};
  for (const field of form.elements) {
    if (!field.name || (field.type === "submit" && field !== button)) continue;
    if (field.dataset.needs && !form.elements[field.dataset.needs].value) continue;
    const value = valueOf(field);
    if (value === null && !("null" in field.dataset)) continue;
    const path = field.name.replace("[]", "").split(".");
    const name = path.pop();
    const parent = path.reduce((object, key) => (object[key] ??= {}), body);
    if (field.name.endsWith("[]")) (parent[name] ??= []).push(value);
    else parent[name] = value;
  }
  return body;
}

async function send(form, button, more = {}) {
  const about = { ...form.dataset, ...button?.dataset };
  if (form.ariaBusy || (about.confirm && !more.force && !confirm(about.confirm))) return;
  const outcome = one(about.into ?? ".outcome", about.into ? document : form) ?? one("#outcome");
  const hasFile = form.enctype === "multipart/form-data";
  const body = hasFile ? new FormData(form) : JSON.stringify({ ...jsonOf(form, button), ...more });
  form.ariaBusy = "true";
  const reply = await call(button?.getAttribute("formaction") ?? form.getAttribute("action"), { method: "POST", body });
  form.ariaBusy = null;
  if (reply.go) {
    if (about.done) sessionStorage.done = about.done;
    return location.assign(reply.go);
  }
  outcome.innerHTML = reply.html;
  outcome.scrollIntoView({ block: "nearest" });
  one("[data-force]", outcome)?.addEventListener("click", () => send(form, button, { force: true }));
  if (reply.ok && "refresh" in about) await refresh();
}

async function load(part, query = "") {
  const url = (part.wanted = part.dataset.load + query);
  part.ariaBusy = "true";
  const { html } = await call(url);
  if (part.wanted !== url) return;
  part.innerHTML = html;
  part.ariaBusy = null;
  for (const inner of all("[data-load]", part)) load(inner);
}

// Only the parts that changed are replaced, so that focus and selection stay where they are.
async function refresh() {
  const reply = await call(location.href);
  one("#stale").hidden = reply.ok;
  if (!reply.ok) return;
  const fresh = new DOMParser().parseFromString(reply.html, "text/html");
  for (const part of all("[data-fresh]", fresh)) {
    const old = document.getElementById(part.id);
    if (old.innerHTML !== part.innerHTML) old.innerHTML = part.innerHTML;
  }
  one("main").dataset.every = one("main", fresh).dataset.every;
}

async function keepFresh() {
  for (let seconds; (seconds = Number(one("main").dataset.every)); ) {
    await new Promise((wake) => setTimeout(wake, seconds * 1000));
    if (!document.hidden) await refresh();
  }
}

function toast(text) {
  one("#toast").textContent = text;
  setTimeout(() => (one("#toast").textContent = ""), 4000);
}

async function copy(source) {
  getSelection().selectAllChildren(source);
  // Browsers keep the clipboard from pages on plain HTTP.
  await navigator.clipboard?.writeText(source.textContent);
  toast(navigator.clipboard ? "Copied." : "Selected: now copy it.");
}

function openTarget() {
  const target = document.getElementById(decodeURIComponent(location.hash.slice(1)));
  if (target?.matches("details")) target.open = true;
}

document.addEventListener("submit", (event) => {
  if (event.target.getAttribute("method") !== "post") return;
  event.preventDefault();
  send(event.target, event.submitter);
});

document.addEventListener("change", ({ target }) => {
  if (target.dataset.loads) {
    load(one(target.dataset.loads), `?${new URLSearchParams({ [target.name]: valueOf(target) ?? "" })}`);
  }
  if ("fillsNext" in target.dataset && target.files.length) {
    const reader = new FileReader();
    reader.onload = () => {
      target.nextElementSibling.value = reader.result;
      target.form.requestSubmit();
    };
    reader.readAsDataURL(target.files[0]);
  } else if (target.type === "file" && target.files.length) {
    one(".chosen", target.form).textContent = target.files[0].name;
    if (!one("details[open]", target.form)) target.form.requestSubmit();
  }
});

document.addEventListener("click", ({ target }) => {
  if (target.type === "file") target.value = ""; // Or choosing the same file again, once mended, is no change.
  if (target.matches("[data-copy]")) copy(one("pre", target.parentElement));
  for (const menu of all(".menu[open]")) menu.open = menu.contains(target);
});

// A field that is folded away cannot show what is wrong with it.
document.addEventListener("invalid", ({ target }) => target.closest("details")?.setAttribute("open", ""), true);
addEventListener("hashchange", openTarget);

for (const part of all("[data-load]")) load(part);
for (const form of all("form[data-at-once]")) send(form);
if (sessionStorage.done) toast(sessionStorage.done);
sessionStorage.removeItem("done");
openTarget();
keepFresh();
