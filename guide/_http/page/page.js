import { html, row, show } from "./dom.js";
import { bytes, plot } from "./plot.js";

const REFRESH_MS = 1000;
const byId = (id) => document.getElementById(id);
const form = byId("try");

// The token arrives in the fragment, which no server sees, and then leaves the address bar.
function takeToken() {
  if (!location.hash) return;
  sessionStorage.token = location.hash.slice(1);
  history.replaceState(null, "", location.pathname);
}

async function request(route, body) {
  const response = await fetch(`internals/${route}`, {
    method: body ? "POST" : "GET",
    headers: { Authorization: `Bearer ${sessionStorage.token}` },
    body: body && JSON.stringify(body),
  }).catch(() => null);
  if (!response) throw new Error('The daemon does not answer. Run "guide ui" again.');
  if (response.status === 401) throw new Error('This page has no token, or an old one. Open it with "guide ui".');
  if (!response.ok) throw new Error((await response.json()).error);
  return response;
}

const size = (count) => [count ? bytes(count) : "", "number"];
const warn = (messages) => show(byId("warnings"), messages.map((text) => html("li", {}, text)));

function targetRows(target) {
  const remark = (text, kind) =>
    html("tr", {}, html("td", { colspan: 9, class: `remark ${kind}` }, text));
  return [
    row(
      target.name,
      [target.state, target.state],
      target.version,
      target.executor,
      target.delegate,
      target.sandbox,
      [target.num_threads, "number"],
      size(target.memory_bytes),
      size(target.disk_bytes),
    ),
    ...(target.problem ? [remark(target.problem, "problem")] : []),
    ...(target.notes ?? []).map((note) => remark(note, "quiet")),
  ];
}

function deliveryRows({ name, deliveries }) {
  return deliveries.map(({ label, verdict, reason }) => row(name, label, [verdict, verdict], reason));
}

function settingRow({ section, key, value, source }) {
  const kind = source === "built-in" ? "quiet" : "";
  return row(`${section}.${key}`, value === null ? "" : JSON.stringify(value), [source, kind]);
}

function offerClassifiers(targets) {
  const select = form.elements.target;
  const chosen = select.value;
  const names = targets.filter((t) => t.tasks?.includes("classify")).map((t) => t.name);
  show(select, names.map((name) => html("option", { value: name }, name)));
  if (names.includes(chosen)) select.value = chosen;
}

async function refresh() {
  const { version, warnings, targets, executions, settings } = await (await request("overview")).json();
  byId("version").textContent = `version ${version}`;
  warn(warnings);
  show(byId("targets"), targets.flatMap(targetRows));
  show(byId("deliveries"), targets.flatMap(deliveryRows));
  show(byId("settings"), settings.map(settingRow));
  offerClassifiers(targets);
  plot(byId("plot"), byId("legend"), executions, targets.map((target) => target.name));
}

async function classify() {
  const response = await request("classify", Object.fromEntries(new FormData(form)));
  const { categories, version, truncated, unreliable } = await response.json();
  const rows = categories.map(({ label, score }) =>
    row(
      label,
      [html("progress", { value: score, "aria-hidden": true }), "bar"],
      [score.toFixed(4), "number"],
    ),
  );
  const remarks = [`Version ${version}`, truncated && "truncated", unreliable && "unreliable"];
  const footer = html("p", { class: "quiet" }, remarks.filter(Boolean).join(", "));
  return [html("table", {}, ...rows), footer];
}

async function downloadTrace() {
  const href = URL.createObjectURL(await (await request("trace")).blob());
  html("a", { href, download: "guide-trace.json" }).click();
  URL.revokeObjectURL(href);
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const usual = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  dataset.theme = localStorage.theme = (dataset.theme ?? usual) === "dark" ? "light" : "dark";
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const failure = (error) => [html("p", { class: "problem" }, error.message)];
  show(byId("answer"), await classify().catch(failure));
});
byId("download").addEventListener("click", () => downloadTrace().catch((e) => warn([e.message])));
byId("theme").addEventListener("click", switchTheme);
addEventListener("hashchange", takeToken);

if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;
takeToken();
for (;;) {
  if (!document.hidden) await refresh().catch((error) => warn([error.message]));
  await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
}
