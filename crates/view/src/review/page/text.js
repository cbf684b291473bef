// Elements and text. Strings enter the page only as text nodes; the policy forbids every other way.

const PLACEHOLDER = "[CONTENT REDACTED - INJECTION DETECTED]";

/** Runs of characters that show nothing or steer their neighbours, and of blank lines that push text out of view. */
const HIDDEN = /(?:(?![\n\t]|\r\n)[\p{Cc}\p{Cf}\p{Co}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}\u2800])+|(?:\r?\n){6,}/gu;
const HIDDEN_NAMES = {
  0x00: "NUL", 0x08: "BS", 0x0d: "CR", 0x1b: "ESC", 0xad: "SHY", 0x200b: "ZWSP", 0x200c: "ZWNJ", 0x200d: "ZWJ",
  0x200e: "LRM", 0x200f: "RLM", 0x202a: "LRE", 0x202b: "RLE", 0x202c: "PDF", 0x202d: "LRO", 0x202e: "RLO",
  0x2060: "WJ", 0x2066: "LRI", 0x2067: "RLI", 0x2068: "FSI", 0x2069: "PDI", 0xfe0f: "VS16", 0xfeff: "BOM",
};
const TAG_BLOCK = 0xe0000;
const NAMED_PER_RUN = 4;

const byId = (id) => document.getElementById(id);
const words = (name) => name.replaceAll("_", " ");
const number = (count) => count.toLocaleString("en");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/** `element("p.note", {title: "…"}, child, [more])`. Attributes and children that are null or false are left out. */
function element(selector, ...children) {
  const [name, ...classes] = selector.split(".");
  const node = document.createElement(name);
  node.classList.add(...classes);
  if (children[0]?.constructor === Object) {
    for (const [key, value] of Object.entries(children.shift())) {
      if (typeof value === "function") node.addEventListener(key, value);
      else if (value !== null && value !== undefined) node.setAttribute(key, value);
    }
  }
  for (const child of children.flat(Infinity)) if (child || child === 0) node.append(child);
  return node;
}

/** Untrusted text, with a label in place of every run of hidden characters. */
function visible(text) {
  const fragment = document.createDocumentFragment();
  let end = 0;
  for (const match of text.matchAll(HIDDEN)) {
    fragment.append(text.slice(end, match.index), element("span.hidden", describeHidden(match[0])));
    if (match[0].endsWith("\n")) fragment.append("\n");
    end = match.index + match[0].length;
  }
  fragment.append(text.slice(end));
  return fragment;
}

function describeHidden(run) {
  if (run.endsWith("\n")) return counted(run.split("\n").length - 1, "line break");
  const codes = Array.from(run, (character) => character.codePointAt(0));
  const isTag = (code) => code >= TAG_BLOCK + 0x20 && code < TAG_BLOCK + 0x7f;
  const name = (code) => HIDDEN_NAMES[code] ?? `U+${code.toString(16).toUpperCase().padStart(4, "0")}`;
  const counts = new Map();
  for (const code of codes) if (!isTag(code)) counts.set(code, (counts.get(code) ?? 0) + 1);
  const parts = [...counts].slice(0, NAMED_PER_RUN).map(([code, count]) => name(code) + (count > 1 ? `×${count}` : ""));
  if (counts.size > NAMED_PER_RUN) parts.push(`… ${codes.length} in all`);
  const tags = codes.filter(isTag).map((code) => String.fromCharCode(code - TAG_BLOCK)).join("");
  if (tags) parts.push(`TAGS “${tags}”`);
  return parts.join(" ");
}

const badge = (level) => element("span.badge", { "data-level": level }, level);

const keyed = (id, label, key, click) => element("button", { id, type: "button", "aria-keyshortcuts": key, click }, label, " ", element("kbd", key));

function header(name, level, facts, actions) {
  const fact = (text) => text && element("li", element("bdi", visible(text)));
  return element("header", element("div", element("h2", badge(level), element("bdi", visible(name))), element("ul.facts", facts.map(fact))), actions);
}

/** Of any longer list, the rest waits behind a button. */
const BATCH = 100;

/** Draws the first of `values`, and a button for the next. */
function inBatches(values, draw, noun, first = BATCH) {
  const drawn = values.slice(0, first).map(draw);
  const rest = values.slice(first);
  const click = ({ currentTarget }) => unfold(currentTarget, inBatches(rest, draw, noun));
  return rest.length ? [...drawn, element("button.link.more", { type: "button", "data-noun": noun, click }, counted(rest.length, `more ${noun}`))] : drawn;
}

function unfold(node, contents) {
  node.closest("article").focus({ preventScroll: true });
  node.replaceWith(...contents);
}

