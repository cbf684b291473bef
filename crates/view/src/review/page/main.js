// Wires the parts together, and the keys to them.

const marks = new Marks(items);
const decisions = new Decisions(marks, items, report);
const campaigns = Campaign.gather(review.campaigns, items);
const hits = campaigns.flatMap((campaign) => campaign.hits);
const picture = new Picture(hits);
/** The campaign to which the conversations are narrowed. */
let scope = null;

const facets = new Facets(items, marks, () => refresh(false));
const overview = { tab: byId("show-overview"), root: byId("overview"), box: byId("campaigns"), pane: byId("campaign") };
overview.view = new CampaignView(picture, marks, decisions, openConversations);
overview.list = new List(overview.box, (campaign) => overview.view.show(campaign), (campaign) =>
  ({ status: campaign.status(marks), kinds: campaign.reach, teaser: campaign.excerpt ?? "" }));
const details = { tab: byId("show-details"), root: byId("details"), box: byId("list"), pane: byId("detail") };
details.view = new ConversationView(marks, decisions, openCampaign);
details.list = new List(details.box, (item) => details.view.show(item, items.length ? "No conversation matches." : "Nothing was flagged."), (item) =>
  ({ status: marks.status(item), kinds: [item.kind, VERDICTS.includes(item.verdict) && item.verdict].filter(Boolean).join(" · "), teaser: item.teaser }));
let current;

function turnTo(part) {
  current = campaigns.length > 0 ? part : details;
  for (const { tab, root } of [overview, details]) {
    root.hidden = root !== current.root;
    tab.setAttribute("aria-pressed", !root.hidden);
  }
  current.list.move(0);
  current.box.focus({ preventScroll: true });
}

function narrowTo(campaign) {
  [scope, byId("query").value] = [campaign, ""];
  facets.clear();
  refresh(false);
  turnTo(details);
}

function openConversations(campaign, item = campaign.items[0]) {
  narrowTo(campaign);
  details.list.select(item);
  details.box.scrollIntoView({ block: "nearest" });
}

function openCampaign(campaign) {
  turnTo(overview);
  overview.list.select(campaign);
}

function refresh(keepsPlace) {
  const terms = searchable(byId("query").value).split(/\s+/).filter(Boolean);
  const candidates = scope?.items ?? items;
  const shown = facets.filter(candidates.filter((item) => terms.every((term) => searched(item).includes(term))));
  details.list.show(shown, keepsPlace);
  overview.list.show(campaigns, true);
  for (const { view } of [overview, details]) view.showMarks();
  const unsearched = terms.length > 0 && candidates.filter((item) => item.report && !item.timeline).length;
  byId("shown").textContent = [
    `${number(shown.length)} of ${number(candidates.length)}`,
    scope ? ` in campaign ${scope.number}` : ", gravest first",
    unsearched ? `; ${number(unsearched)} searched by evidence alone` : "",
  ].join("");
  byId("reset").hidden = terms.length === 0 && !facets.isActive && !scope;
  const { accepted, confirmed, isSaved } = marks.progress;
  byId("progress").textContent = [counted(accepted, "false alarm"), confirmed && `${number(confirmed)} confirmed`, !isSaved && "not saved"].filter(Boolean).join(", ");
  byId("undo").disabled = !marks.canUndo;
}

/** Says what just happened. */
function report(sentence) {
  byId("outcome").replaceChildren(visible(sentence));
  refresh(true);
}

function save() {
  download("baseline.jsonl", baselineLines(items, marks));
  marks.noteSaved();
  report("Saved baseline.jsonl. Pass it with --baseline.");
}

async function load({ target }) {
  const [file] = target.files;
  try {
    marks.apply(changesIn(await file.text()));
    report(`Loaded the marks of ${file.name}.`);
  } catch {
    report(`${file.name} is not a baseline. Nothing was changed.`);
  }
  target.value = "";
}

function toggleTheme() {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = isDark ? "light" : "dark";
}

const KEYS = new Map(Object.entries({
  1: () => turnTo(overview),
  2: () => turnTo(details),
  j: () => current.list.move(1),
  k: () => current.list.move(-1),
  n: () => current.view.step?.(1),
  p: () => current.view.step?.(-1),
  f: () => current.view.toggleFalseAlarm(),
  c: () => current.view.toggleConfirmed(),
  u: () => decisions.undo(),
  s: save,
  t: toggleTheme,
  "/": () => (turnTo(details), byId("query").focus(), byId("query").select()),
  "?": () => byId("keys").showModal(),
}));

function actionFor({ key, target, repeat }) {
  const isTyping = target === byId("query");
  if (key === "Escape" || (isTyping && (key === "Enter" || key === "ArrowDown"))) return () => current.box.focus();
  if (key === "Enter" && target === overview.box) return () => openConversations(overview.list.selected);
  if (key === "Enter" && target === details.box) return () => details.pane.focus();
  // Under a status filter, a held key would mark one conversation after another, unseen.
  return isTyping || (repeat && !"jknp".includes(key)) ? null : KEYS.get(key);
}

document.addEventListener("keydown", (event) => {
  const action = !event.ctrlKey && !event.metaKey && !event.altKey && !document.querySelector("dialog[open]") && actionFor(event);
  if (!action) return;
  event.preventDefault();
  action();
});
for (const [id, key] of Object.entries({ "show-overview": "1", "show-details": "2", undo: "u", save: "s", theme: "t", help: "?" })) {
  byId(id).addEventListener("click", KEYS.get(key));
}
byId("query").addEventListener("input", () => refresh(false));
byId("reset").addEventListener("click", () => narrowTo(null));
byId("save-config").addEventListener("click", () => download("review.toml", configLines(items, marks)));
byId("load").addEventListener("click", () => byId("file").click());
byId("file").addEventListener("change", load);
// Another tab has changed the marks.
addEventListener("storage", () => (marks.restore(), refresh(true)));
addEventListener("beforeunload", (event) => marks.progress.isSaved || event.preventDefault());

const { entries, failures, clean, reports } = review;
byId("totals").textContent = [
  `${counted(entries.length + clean, "conversation")} in ${counted(reports.length, "report")}`,
  `${number(entries.length)} flagged`,
  `${number(clean)} clean`,
  failures.length > 0 && counted(failures.length, "error"),
].filter(Boolean).join(" · ");
byId("totals").title = reports.slice(0, 20).join("\n");
const { reached, obeyed } = Picture.tally(hits);
byId("picture").append(
  element("h2", `${counted(campaigns.length, "campaign")} reached ${counted(reached, "conversation")}, and ${number(obeyed)} obeyed`),
  picture.draw(hits));
overview.tab.disabled = campaigns.length === 0;
refresh(false);
turnTo(overview);
