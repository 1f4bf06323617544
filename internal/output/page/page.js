const filters = document.getElementById("filters");
if (filters) {
  const matrix = document.querySelector(".matrix");
  const [heading, ...rows] = matrix.querySelectorAll("tr");
  const { text, area, level, show, count } = filters.elements;
  const fields = [text, area, level, show];
  const runs = [...filters.querySelectorAll("[name=run]")];

  const apply = () => {
    for (const row of [heading, ...rows]) runs.forEach((run, i) => (row.cells[i + 1].hidden = !run.checked));
    const leftOut = runs.filter((run) => !run.checked).map((run) => run.value);
    for (const part of document.querySelectorAll("[data-run]")) part.hidden = leftOut.includes(part.dataset.run);
    for (const row of rows) {
      const cells = [...row.cells].slice(1).filter((cell) => !cell.hidden);
      const is = {
        "": true,
        failed: cells.some((cell) => "failed" in cell.dataset),
        differs: new Set(cells.map((cell) => cell.dataset.result).filter(Boolean)).size > 1,
      };
      row.hidden = !(
        row.cells[0].textContent.toLowerCase().includes(text.value.toLowerCase()) &&
        ["", row.dataset.area].includes(area.value) &&
        ["", row.dataset.level].includes(level.value) &&
        is[show.value]
      );
    }
    count.value = rows.filter((row) => !row.hidden).length + " of " + rows.length;
  };

  // The address is the filters' only state, so a link, a reload and Back all show the same rows.
  const readAddress = () => {
    const query = new URLSearchParams(location.search);
    for (const field of fields) field.value = query.get(field.name) ?? "";
    for (const run of runs) run.checked = !query.has("run") || query.getAll("run").includes(run.value);
    apply();
  };
  filters.addEventListener("input", (event) => {
    const query = new URLSearchParams(fields.filter((field) => field.value).map((field) => [field.name, field.value]));
    const chosen = runs.filter((run) => run.checked).map((run) => run.value);
    if (chosen.length < runs.length) for (const key of chosen.length ? chosen : [""]) query.append("run", key);
    const address = new URL(location);
    [address.search, address.hash] = [query, "specs"];
    apply();
    history[event.target === text ? "replaceState" : "pushState"](null, "", address);
  });
  filters.addEventListener("submit", (event) => event.preventDefault());
  addEventListener("popstate", readAddress);
  addEventListener("pageshow", readAddress);
  filters.hidden = false;
  readAddress();

  // The heading and the names stay in view, so they must not cover what has the focus.
  const corner = heading.cells[0];
  new ResizeObserver(() => (matrix.style.scrollPadding = `${corner.offsetHeight + 4}px 0 0 ${corner.offsetWidth + 4}px`)).observe(corner);
  matrix.addEventListener("focusin", (event) => event.target.scrollIntoView({ block: "nearest", inline: "nearest" }));
}
const reveal = () => {
  const target = document.querySelector(":target") ?? document.getElementById(location.hash.slice(1));
  if (target instanceof HTMLDetailsElement) target.open = true;
};
addEventListener("hashchange", reveal);
addEventListener("load", reveal);
