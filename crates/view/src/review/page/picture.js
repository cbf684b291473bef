// The spread of hits: a row for each way in, with a histogram over the time that the whole page spans.

const BINS = 48;
const CHANNELS = 5;
const SPEAKERS = { user: "users' messages", assistant: "the assistant's turns", tool: "documents", description: "tool descriptions" };

class Picture {
  #start = Infinity;
  #end = -Infinity;

  constructor(hits) {
    for (const { time } of hits) if (time) [this.#start, this.#end] = [Math.min(this.#start, time), Math.max(this.#end, time)];
  }

  /** How many conversations the hits are in, and in how many they were obeyed. */
  static tally(hits) {
    const count = (hits) => new Set(hits.map((hit) => hit.item)).size;
    return { reached: count(hits), obeyed: count(hits.filter((hit) => hit.obeyed)) };
  }

  draw(hits) {
    const channels = [...Map.groupBy(hits, ({ flag }) => flag.tool ?? SPEAKERS[flag.speaker] ?? flag.speaker)];
    channels.sort((a, b) => b[1].length - a[1].length);
    const rest = channels.splice(channels.length > CHANNELS ? CHANNELS - 1 : CHANNELS);
    if (rest.length > 0) channels.push([counted(rest.length, "other"), rest.flatMap(([, hits]) => hits)]);
    const rows = channels.map(([name, hits]) => ({ name, ...Picture.tally(hits), bins: this.#bins(hits) }));
    const [longest, tallest] = [rows, rows.flatMap((row) => row.bins)].map((all) => Math.max(1, ...all.map((it) => it.reached)));
    const undated = Picture.tally(hits.filter((hit) => !hit.time)).reached;
    const isDated = hits.some((hit) => hit.time);
    const row = (row) => element("div.lane",
      element("bdi.channel", visible(row.name)),
      isDated && element("div.histogram", { "aria-hidden": true }, row.bins.map((bin, at) => this.#column(bin, at, tallest))),
      element("div.total", bar(row, longest), element("span", element("b", number(row.reached)), row.obeyed > 0 && ` · ${number(row.obeyed)} obeyed`)));
    const axis = isDated && element("p.axis", [0, 0.5, 1].map((share) => element("span", this.#label(share))));
    const key = element("figcaption", element("i.swatch.obeyed"), "obeyed", element("i.swatch"), "not obeyed",
      undated > 0 && element("span", isDated ? `${number(undated)} with no time` : "The store has no times."));
    return element(isDated ? "figure.spread.dated" : "figure.spread", rows.map(row), axis, key);
  }

  #bins(hits) {
    const place = ({ time }) => Math.min(BINS - 1, Math.floor(((time - this.#start) / Math.max(1, this.#end - this.#start)) * BINS));
    const binned = Map.groupBy(hits.filter((hit) => hit.time), place);
    return Array.from({ length: BINS }, (_, at) => Picture.tally(binned.get(at) ?? []));
  }

  #column(bin, at, tallest) {
    const title = `From ${this.#label(at / BINS)}: ${counted(bin.reached, "conversation")}, obeyed in ${number(bin.obeyed)}`;
    const column = bin.reached > 0 && bar(bin, tallest, title);
    if (column) column.style.setProperty("grid-column", at + 1);
    return column;
  }

  #label(share) {
    const time = new Date(this.#start + share * (this.#end - this.#start));
    return this.#end - this.#start > 3 * 86_400_000 ? time.toISOString().slice(0, 10) : minute(time);
  }
}

const minute = (time) => new Date(time).toISOString().slice(0, 16).replace("T", " ");

function bar({ reached, obeyed }, most, title = null) {
  const node = element("i.bar", { title });
  node.style.setProperty("--size", reached / most);
  node.style.setProperty("--obeyed", obeyed / reached);
  return node;
}

