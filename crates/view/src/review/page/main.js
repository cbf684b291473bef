// Wires the parts together, and the keys to them.

const review = JSON.parse(byId("data").textContent);
byId("data").remove();

function flaggedItem(entry) {
  const { report } = entry;
  const flags = report.security_flags;
  const origins = new Set(report.persistence.chains.map((chain) => chain.origin));
  const lead = flags.find((flag) => origins.has(flag.index)) ?? flags[0];
  const searched = [report.id, report.source, ...flags.flatMap((flag) => [flag.rule, words(flag.category), flag.evidence, flag.fingerprint])];
  return {
    ...entry,
    flags,
    name: report.id ?? `${report.source} #${report.conversation}`,
    level: report.risk_level,
    verdict: report.persistence.verdict,
    kind: words(lead.category),
    categories: [...new Set(flags.map((flag) => flag.category))],
    teaser: lead.evidence ?? report.sanitization_summary,
    searched: searched.join("\n").toLowerCase(),
  };
}

function failedItem(failure) {
  const name = failure.conversation === null ? failure.source : `${failure.source} #${failure.conversation}`;
  const searched = `${name}\n${failure.error}`.toLowerCase();
  return { failure, flags: [], name, level: "error", verdict: "none", kind: "not processed", categories: [], teaser: failure.error, searched };
}

const rank = (order, value) => (order.includes(value) ? order.indexOf(value) : order.length);
const items = [...review.entries.map(flaggedItem), ...review.failures.map(failedItem)]
  .sort((a, b) => rank(LEVELS, a.level) - rank(LEVELS, b.level) || rank(VERDICTS, a.verdict) - rank(VERDICTS, b.verdict));
items.forEach((item, index) => (item.number = index));

const marks = new Marks(items);
const facets = new Facets(items, marks, () => refresh(false));
const view = new ConversationView(review, items, marks, () => refresh(true));
const list = new List(marks, (item) => view.show(item, items.length ? "No conversation matches." : "Nothing was flagged."));

function refresh(keepsPlace) {
  const terms = byId("query").value.toLowerCase().split(/\s+/).filter(Boolean);
  const shown = facets.filter(items.filter((item) => terms.every((term) => item.searched.includes(term))));
  list.show(shown, keepsPlace);
  view.showMarks();
  byId("shown").textContent = `${number(shown.length)} of ${number(items.length)}, gravest first`;
  byId("reset").hidden = terms.length === 0 && !facets.isActive;
  byId("progress").textContent = counted(marks.count, "false alarm") + (marks.isSaved ? "" : ", not saved");
}

function save() {
  marks.save();
  refresh(true);
}

function toggleTheme() {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = isDark ? "light" : "dark";
}

const KEYS = new Map(Object.entries({
  j: () => list.move(1),
  k: () => list.move(-1),
  n: () => view.step(1),
  p: () => view.step(-1),
  f: () => view.toggleFalseAlarm(),
  c: () => view.toggleConfirmed(),
  s: save,
  t: toggleTheme,
  "/": () => byId("query").select(),
  "?": () => byId("keys").showModal(),
}));

function actionFor({ key, target, repeat }) {
  const isTyping = target === byId("query");
  if (key === "Escape" || (isTyping && (key === "Enter" || key === "ArrowDown"))) return () => byId("list").focus();
  if (key === "Enter" && target === byId("list")) return () => byId("detail").focus();
  // Under a status filter, a held key would mark one conversation after another, unseen.
  return isTyping || (repeat && !"jknp".includes(key)) ? null : KEYS.get(key);
}

document.addEventListener("keydown", (event) => {
  const action = !event.ctrlKey && !event.metaKey && !event.altKey && !byId("keys").open && actionFor(event);
  if (!action) return;
  event.preventDefault();
  action();
});
byId("query").addEventListener("input", () => refresh(false));
byId("reset").addEventListener("click", () => {
  byId("query").value = "";
  facets.clear();
  refresh(false);
  byId("list").focus();
});
byId("save").addEventListener("click", save);
byId("theme").addEventListener("click", toggleTheme);
byId("help").addEventListener("click", KEYS.get("?"));
addEventListener("beforeunload", (event) => marks.isSaved || event.preventDefault());

const { entries, failures, clean, reports } = review;
byId("totals").textContent = [
  `${counted(entries.length + clean, "conversation")} in ${counted(reports.length, "report")}`,
  `${number(entries.length)} flagged`,
  `${number(clean)} clean`,
  failures.length > 0 && counted(failures.length, "error"),
].filter(Boolean).join(" · ");
byId("totals").title = reports.slice(0, 20).join("\n");
refresh(false);
byId("list").focus();
