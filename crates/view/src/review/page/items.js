// The page's data, as the rows of the list of conversations.

const review = JSON.parse(byId("data").textContent);
byId("data").remove();

const LEVELS = ["error", "critical", "high", "medium", "low", "none"];
const VERDICTS = ["activated", "propagated", "dormant", "contained"];

const ruleOf = (flag) => (Object.hasOwn(review.rules, flag.rule) ? review.rules[flag.rule] : {});

function flaggedItem(entry) {
  const { report } = entry;
  const flags = report.security_flags;
  const lead = flags[entry.hits[0]?.findings[0] ?? 0];
  const causes = flags.filter((flag) => !ruleOf(flag).is_effect && (flag.action !== "reported" || flag.accepted));
  return {
    ...entry,
    flags,
    /** Once these are accepted, nothing in the conversation is blocked. */
    causes: causes.length > 0 ? causes : flags,
    name: report.id ?? `${report.source} #${report.conversation}`,
    level: report.risk_level,
    verdict: report.persistence.verdict,
    kind: words(lead.category),
    categories: [...new Set(flags.map((flag) => flag.category))],
    teaser: lead.evidence ?? report.sanitization_summary,
  };
}

function failedItem(failure) {
  const name = failure.conversation === null ? failure.source : `${failure.source} #${failure.conversation}`;
  return { failure, flags: [], causes: [], hits: [], name, level: "error", verdict: "none", kind: "not processed", categories: [], teaser: failure.error };
}

const searchable = (text) => text.replace(/\p{Cf}/gu, "").toLowerCase();

/** All that the search looks at. It is put together on first use. */
function searched(item) {
  if (item.searched !== undefined) return item.searched;
  const { report, timeline, flags } = item;
  const turns = timeline ? [{ texts: timeline.outside }, ...timeline.turns] : [];
  const parts = [
    item.name, item.teaser, report?.source, timeline?.unshown,
    report?.persistence.chains.map((chain) => chain.passage),
    flags.map((flag) => [flag.rule, words(flag.category), flag.evidence, flag.fingerprint, flag.tool, flag.source]),
    turns.map(({ tools, texts }) => [tools, texts.map(({ key, runs }) => [key, runs.map((run) => run.text + (run.gap ? "\n" : "")).join("")])]),
  ];
  return (item.searched = searchable(parts.flat(Infinity).join("\n")));
}

const rank = (order, value) => (order.includes(value) ? order.indexOf(value) : order.length);
const items = [...review.entries.map(flaggedItem), ...review.failures.map(failedItem)]
  .sort((a, b) => rank(LEVELS, a.level) - rank(LEVELS, b.level) || rank(VERDICTS, a.verdict) - rank(VERDICTS, b.verdict));
items.forEach((item, index) => (item.number = index));

