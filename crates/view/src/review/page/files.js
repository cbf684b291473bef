// The marks as files: a baseline, which quotes nothing and can be loaded again, and lines for the config.

function download(name, lines) {
  const href = URL.createObjectURL(new Blob([lines.join("\n"), "\n"], { type: "application/octet-stream" }));
  element("a", { href, download: name }).click();
}

function trustedTools(items, marks) {
  const tools = new Set(items.flatMap(({ flags }) => flags.map((flag) => flag.tool)));
  return [...tools].filter((tool) => tool && marks.has(toolKey(tool)));
}

/** A line for each conversation with a mark, after one for the tools. */
function baselineLines(items, marks) {
  const lines = items.flatMap(({ report, flags, key }) => {
    const accepted = flags.filter((flag) => marks.isAccepted(flag));
    if (accepted.length === 0 && !marks.has(key)) return [];
    const { source, conversation, id } = report;
    const security_flags = accepted.map((flag) => {
      const { fingerprint, index, category, rule } = flag;
      return { fingerprint, index, category, rule, everywhere: marks.has(textKey(flag)) || undefined };
    });
    return [{ schema: 1, source, conversation, id, key, confirmed: marks.has(key), security_flags }];
  });
  return [{ schema: 1, trusted_tools: trustedTools(items, marks), security_flags: [] }, ...lines].map((line) => JSON.stringify(line));
}

/** The changes that a baseline's text stands for. Throws if it is none. */
function changesIn(baseline) {
  return baseline.trim().split("\n").flatMap((text) => {
    const { schema, error, key, confirmed, trusted_tools = [], security_flags } = JSON.parse(text);
    if (schema !== 1) throw new Error("not a baseline");
    const flags = error === undefined ? security_flags : [];
    const accepted = flags.flatMap((flag) => [flag.fingerprint, flag.everywhere && textKey(flag)]);
    return [...accepted, confirmed && key, ...trusted_tools.map(toolKey)].filter(Boolean).map((key) => [key, true]);
  });
}

/** A flag's passage as it was written, or null if the page lacks a part of it. */
function writtenPassage(item, flag) {
  const texts = (flag.index === null ? item.timeline?.outside : item.timeline?.turns[flag.index].texts) ?? [];
  const isOwn = (run) => run.flag !== undefined && item.flags[run.flag].pointer === flag.pointer
    && item.flags[run.flag].span[0] < flag.span[1] && flag.span[0] < item.flags[run.flag].span[1];
  const runs = texts.flatMap((text) => text.runs).filter(isOwn);
  if (runs.length === 0) return flag.evidence?.endsWith("…") ? null : flag.evidence;
  return runs.some((run) => run.gap !== undefined) ? null : runs.map((run) => run.text).join("");
}

function configLines(items, marks) {
  const passages = items.flatMap((item) => item.flags.filter((flag) => marks.has(textKey(flag))).map((flag) => writtenPassage(item, flag)));
  const texts = new Set(passages.filter(Boolean).map((text) => text.trim().replace(/\p{White_Space}+/gu, " ")));
  const globs = trustedTools(items, marks).map((tool) => tool.replace(/[*?[\]{}]/g, "[$&]").replaceAll("\\", "[\\]"));
  const escape = (character) => `\\U${character.codePointAt(0).toString(16).padStart(8, "0")}`;
  const quote = (text) => JSON.stringify(text.toWellFormed()).replace(/[\p{Cc}\p{Cf}]/gu, escape);
  const list = (key, values) => (values.length ? [`${key} = [`, ...values.map((value) => `  ${quote(value)},`), "]"] : []);
  const missing = passages.filter((text) => !text).length;
  return [
    "# From unplant review. Add these lines to the file that you pass with --config.",
    ...(missing ? [`# The page lacked the text of ${counted(missing, "accepted passage")}; the baseline covers those.`] : []),
    ...list("trust-tool", globs),
    ...list("accept-text", [...texts]),
  ];
}

