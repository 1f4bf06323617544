const filters = document.getElementById("filters");
if (filters) {
  const rows = [...document.querySelectorAll(".matrix tbody tr")];
  const apply = () => {
    const { text, area, level, show, count } = filters.elements;
    for (const row of rows) {
      const words = (row.cells[0].textContent + " " + row.cells[0].title).toLowerCase();
      row.hidden = !(
        words.includes(text.value.toLowerCase()) &&
        ["", row.dataset.area].includes(area.value) &&
        ["", row.dataset.level].includes(level.value) &&
        (show.value === "" || show.value in row.dataset)
      );
    }
    count.value = rows.filter((row) => !row.hidden).length + " of " + rows.length;
  };
  filters.addEventListener("input", apply);
  filters.addEventListener("submit", (event) => event.preventDefault());
  filters.hidden = false;
  apply();
}
const reveal = () => {
  const target = document.getElementById(location.hash.slice(1));
  if (target instanceof HTMLDetailsElement) target.open = true;
};
addEventListener("hashchange", reveal);
reveal();
