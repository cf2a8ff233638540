"use strict";

const search = document.getElementById("search");
const rows = [...document.querySelectorAll("tbody tr")].map((row) => [row, row.textContent.toLowerCase()]);

search.addEventListener("input", () => {
  const words = search.value.toLowerCase().split(/\s+/);
  for (const [row, text] of rows) row.hidden = !words.every((word) => text.includes(word));
  const shown = rows.filter(([row]) => !row.hidden).length;
  document.getElementById("count").textContent = `${shown} of ${rows.length} shown`;
});
