const all = (selector) => [...document.querySelectorAll(selector)];
const byId = (id) => document.getElementById(id);
const mark = (name, chosen) => {
  all("#graph ." + name).forEach((node) => node.classList.remove(name));
  chosen.forEach((node) => node.classList.add(name));
};
const reveal = (node) => node?.scrollIntoView({ block: "center", inline: "center" });

// The parts of a large page are gzipped HTML, each unpacked when it comes into view or is searched.
function unpack(part) {
  return (part.unpacking ??= (async () => {
    const bytes = Uint8Array.from(atob(part.dataset.packed), (character) => character.charCodeAt(0));
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
    part.innerHTML = await new Response(stream).text();
    part.style.minHeight = "";
    delete part.dataset.packed;
  })());
}
const watcher = new IntersectionObserver((parts) => parts.forEach((x) => x.isIntersecting && unpack(x.target)));
all("[data-packed]").forEach((part) => watcher.observe(part));
const wholeGraph = () => Promise.all(all("#graph [data-packed]").map(unpack));

function showTab(name) {
  for (const tab of all("#tabs button")) {
    tab.setAttribute("aria-pressed", tab.value === name);
    byId(tab.value).hidden = tab.value !== name;
  }
}

function openKernel(id) {
  showTab("kernels");
  all("#kernels details").forEach((kernel) => (kernel.open = kernel.id === id));
  byId(id).scrollIntoView();
}

async function outlineGroupsOf(id) {
  await wholeGraph();
  const groups = all(`.group[data-kernel="${id}"]`);
  mark("chosen", groups);
  return groups;
}

const describe = (group) => (byId("about").textContent = group.firstChild.textContent);

document.onclick = async (event) => {
  const hit = (selector) => event.target.closest(selector);
  if (hit("#tabs button")) {
    showTab(hit("button").value);
  } else if (hit("[data-group]")) {
    event.preventDefault();
    await wholeGraph();
    const group = byId("group" + hit("[data-group]").dataset.group);
    mark("chosen", [group]);
    describe(group);
    reveal(group);
  } else if (hit(".group")) {
    const group = hit(".group");
    describe(group);
    if (!group.dataset.kernel) return mark("chosen", [group]);
    openKernel(group.dataset.kernel);
    outlineGroupsOf(group.dataset.kernel);
  } else if (hit("[data-open]")) {
    openKernel(hit("[data-open]").dataset.open);
    reveal((await outlineGroupsOf(hit("[data-open]").dataset.open))[0]);
  } else if (hit("summary.kernel")) {
    if (hit("details").open) mark("chosen", []);
    else reveal((await outlineGroupsOf(hit("details").id))[0]);
  }
};

let found = [], place = 0;
function showFound() {
  byId("count").value = !byId("find").value ? "" : found.length ? place + 1 + "/" + found.length : "none";
  mark("current", found.slice(place, place + 1));
  reveal(found[place]);
}
byId("find").oninput = async ({ target }) => {
  await wholeGraph();
  const wanted = target.value.toLowerCase();
  mark("found", (found = all("[data-name]").filter((x) => wanted && x.dataset.name.toLowerCase().includes(wanted))));
  place = 0;
  showFound();
};
byId("find").onkeydown = (event) => {
  if (event.key !== "Enter" || !found.length) return;
  place = (place + (event.shiftKey ? found.length - 1 : 1)) % found.length;
  showFound();
};

const drawing = byId("drawing"), pane = byId("graph");
const width = () => parseFloat(drawing.style.width); // A notebook may load the page while it is hidden.
function zoom(factor) {
  const middle = (pane.scrollTop + pane.clientHeight / 2) * factor;
  drawing.style.width = width() * factor + "px";
  pane.scrollTo((pane.scrollWidth - pane.clientWidth) / 2, middle - pane.clientHeight / 2);
}
if (drawing) {
  byId("smaller").onclick = () => zoom(1 / 1.4);
  byId("larger").onclick = () => zoom(1.4);
  // Start by fitting the width, as far as the labels stay legible.
  zoom(Math.max(0.8, Math.min(1, (pane.clientWidth - 32) / width())));
  pane.scrollTop = 0;
}
