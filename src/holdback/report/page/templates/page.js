// Without this script the page shows every group and every step, one below the other.
"use strict";
const all = (selector) => [...document.querySelectorAll(selector)];
const byId = (id) => document.getElementById(id);
document.documentElement.classList.add("js");

// In a notebook's frame, a plain link to a section would load the notebook.
for (const link of all("nav a")) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    document.querySelector(link.getAttribute("href")).scrollIntoView();
  });
}

function searchGroups() {
  const PAGE = 10;
  const groups = all(".group");
  const texts = groups.map((group) => group.textContent.toLowerCase());
  let most = PAGE;
  function show() {
    const words = byId("search").value.toLowerCase().split(/\s+/);
    let found = 0;
    groups.forEach((group, index) => {
      const matches = words.every((word) => texts[index].includes(word));
      group.hidden = !matches;
      group.classList.toggle("folded", matches && ++found > most);
    });
    byId("more").hidden = found <= most;
    byId("more").textContent = `Show more (${found - most} to go)`;
    const share = found < groups.length ? `${found} of ` : "";
    byId("found").value = `${share}${groups.length} ${groups.length === 1 ? "group" : "groups"}`;
  }
  byId("search").addEventListener("input", () => {
    most = PAGE;
    show();
  });
  byId("more").addEventListener("click", () => {
    most *= 3;
    show();
  });
  show();
}

function replayLoop() {
  const moments = all(".moment");
  const stops = all(".timeline button");
  let current = 0;
  function go(index) {
    current = Math.max(0, Math.min(moments.length - 1, index));
    const { ran, parked } = moments[current].dataset;
    moments.forEach((moment, at) => moment.classList.toggle("folded", at !== current));
    stops.forEach((stop, at) => (stop.ariaCurrent = at === current ? "step" : null));
    for (const node of all("#loop .node")) node.classList.toggle("running", ran.split(" ").includes(node.dataset.step));
    for (const edge of all("#loop .edge")) edge.classList.toggle("parked", parked.split(" ").includes(edge.dataset.port));
    byId("back").disabled = current === 0;
    byId("next").disabled = current === moments.length - 1;
  }
  byId("back").addEventListener("click", () => go(current - 1));
  byId("next").addEventListener("click", () => go(current + 1));
  stops.forEach((stop, at) => stop.addEventListener("click", () => go(at)));
  document.addEventListener("keydown", (event) => {
    const move = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const { top, bottom } = byId("loop").getBoundingClientRect();
    const meant = !event.target.matches("input") && !(event.altKey || event.ctrlKey || event.metaKey);
    if (!move || !meant) return;
    event.preventDefault();
    if (top > innerHeight || bottom < 0) byId("loop").scrollIntoView();
    go(current + move);
  });
  go(0);
}

if (byId("groups")) searchGroups();
if (all(".moment").length) replayLoop();
