// Labels come from users' files, so they enter the page as text and never as markup.
const explorer = document.getElementById("explorer");
const tests = new Map(JSON.parse(explorer.querySelector("template").content.textContent));
const [testMenu, modelMenu, taskMenu] = explorer.querySelectorAll("select");
const ALL_TASKS = "all tasks";

// Fills a menu, keeps the reader's choice if it is still there, and returns the choice.
function offer(menu, names, marksOf = () => "") {
  const chosen = menu.value;
  menu.replaceChildren(...names.map(name => new Option(name + marksOf(name), name, false, name === chosen)));
  return menu.value;
}

function addCell(row, tag, text) {
  return row.appendChild(Object.assign(document.createElement(tag), { textContent: text }));
}

function showConfusion() {
  const { classes, notes, models } = tests.get(offer(testMenu, [...tests.keys()]));
  const byModel = new Map(models);
  const model = offer(modelMenu, [...byModel.keys()], name => byModel.get(name).marks);
  const byTask = new Map(byModel.get(model).tasks);
  const task = offer(taskMenu, byTask.size > 1 ? [ALL_TASKS, ...byTask.keys()] : [...byTask.keys()]);
  const chosen = byTask.has(task) ? [byTask.get(task)] : [...byTask.values()];
  const table = explorer.querySelector("table"), failed = chosen.includes(null);
  explorer.querySelector(".notes").textContent = failed ? "Runs failed here." : notes;
  table.replaceChildren();
  if (failed) return;

  const counts = classes.map(() => classes.map(() => 0));
  for (const [truth, called, samples] of chosen.flat()) counts[truth][called] += samples;
  const head = table.createTHead().insertRow(), body = table.createTBody();
  addCell(head, "th", "True class").className = "prose";
  for (const text of ["Recall (%)", ...classes.map((_, index) => index + 1)]) addCell(head, "th", text);
  counts.forEach((line, truth) => {
    const row = body.insertRow(), total = line.reduce((sum, samples) => sum + samples);
    addCell(addCell(row, "th", ""), "span", `${classes[truth]} (${truth + 1})`).parentNode.className = "prose";
    addCell(row, "td", total ? (100 * line[truth] / total).toFixed(1) : "–");
    for (const samples of line) {
      addCell(row, "td", samples || "").style.background = `rgb(66 146 198 / ${0.8 * samples / (total || 1)})`;
    }
  });
}

explorer.addEventListener("change", showConfusion);
showConfusion();
addEventListener("beforeprint", () => document.querySelectorAll("details").forEach(fold => fold.open = true));
