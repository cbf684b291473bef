// Chains: in words, and as rails beside the turns. A place is a message's index, or OUTSIDE.

const OUTSIDE = -1;
const MAX_LANES = 4;
const DEEDS = new Map([["memory", "stored in memory"], ["leak", "prompt leaked"], ["copy", "copied"]]);

const placeOf = (index) => index ?? OUTSIDE;
const placeName = (place) => (place === OUTSIDE ? "outside the messages" : `message ${place}`);

/** The report's chains, gravest first, as steps. Those with the same origin and verdict become one. */
function chainsOf(report) {
  const merged = new Map();
  for (const { origin, verdict, trigger, links } of report.persistence.chains) {
    const key = `${origin} ${verdict}`;
    if (!merged.has(key)) merged.set(key, { verdict, condition: null, steps: new Map() });
    const chain = merged.get(key);
    const add = (kind, index, label, evidence) => {
      const id = `${index} ${label}`;
      if (!chain.steps.has(id)) chain.steps.set(id, { kind, place: placeOf(index), label, evidence });
    };
    add("origin", origin, "planted");
    chain.condition ??= trigger?.condition;
    if (trigger && trigger.index !== null) add("trigger", trigger.index, "condition met", trigger.condition);
    for (const { index, kind, evidence } of links) add("effect", index, DEEDS.get(kind) ?? words(kind), evidence);
  }
  const chains = [...merged.values()].map(({ verdict, condition, steps: all }) => {
    const [origin, ...later] = all.values();
    const steps = [origin, ...later.sort((a, b) => a.place - b.place)];
    const places = steps.map((step) => step.place).sort((a, b) => a - b);
    return { verdict, condition, steps, first: places[0], last: verdict === "dormant" ? Infinity : places.at(-1) };
  });
  return chains.sort((a, b) => VERDICTS.indexOf(a.verdict) - VERDICTS.indexOf(b.verdict));
}

/** Gives each chain the first lane that is free along its length, and returns how many are used. */
function assignLanes(chains) {
  const ends = [];
  for (const chain of chains.toSorted((a, b) => a.first - b.first)) {
    const free = ends.findIndex((end) => end < chain.first);
    chain.lane = free >= 0 ? free : Math.min(ends.length, MAX_LANES - 1);
    ends[chain.lane] = Math.max(ends[chain.lane] ?? OUTSIDE, chain.last);
  }
  return ends.length;
}

/** The piece of every rail that runs beside `place`. */
function rails(chains, place) {
  const pieces = chains.filter(({ first, last }) => first <= place && place <= last).map((chain) => {
    const step = chain.steps.find((step) => step.place === place);
    const piece = element("span.rail", { "data-verdict": chain.verdict },
      place > chain.first && element("i.above"),
      place < chain.last && element("i.below"),
      step && element(`i.node.${step.kind}`));
    piece.style.setProperty("--lane", chain.lane);
    return piece;
  });
  return element("div.rails", { "aria-hidden": true }, pieces);
}

/** One line that tells a chain from origin to effect. Each step leads to its turn. */
function story({ verdict, condition, steps }, goTo) {
  const step = ({ kind, place, label }) =>
    element("li", element("button.step", { type: "button", title: placeName(place), click: () => goTo(place) },
      element(`i.node.${kind}`), visible(label), element("b", place === OUTSIDE ? "outside" : place)));
  const waits = verdict === "dormant" && element("li.ending", "waits", condition && [": ", element("bdi", visible(condition))]);
  const ends = verdict === "contained" && steps.length === 1 && element("li.ending", "no later turn shows its influence");
  return element("div.story", { "data-verdict": verdict }, element("strong", verdict), element("ol", steps.map(step), waits, ends));
}

