// The totals, each of which is also a filter.

class Facets {
  #facets;

  constructor(items, marks, onChange) {
    const present = (order, values) => {
      const counts = Facets.#count(items, values);
      return order?.filter((value) => counts.has(value)) ?? [...counts.keys()].sort((a, b) => counts.get(b) - counts.get(a));
    };
    const facet = (title, values, order, all = present(order, values)) => ({ title, values, all, chosen: new Set() });
    this.#facets = [
      facet("Risk", (item) => [item.level], LEVELS),
      facet("Spread", (item) => [item.verdict], VERDICTS),
      facet("Status", (item) => [marks.status(item)], null, ["open", "confirmed", "false alarm"]),
      facet("Category", (item) => item.categories),
    ].filter(({ all }) => all.length > 0);

    for (const facet of this.#facets) {
      const toggle = (value) => () => {
        if (!facet.chosen.delete(value)) facet.chosen.add(value);
        onChange();
      };
      const button = (value) => {
        const level = facet.title === "Risk" ? value : null;
        const parts = [element("span.name", visible(words(value))), element("span.count"), element("span.meter")];
        return element("button.facet", { type: "button", title: words(value), "data-level": level, click: toggle(value) }, parts);
      };
      facet.buttons = facet.all.map(button);
      byId("facets").append(element("div", { role: "group", "aria-label": facet.title }, element("h2", facet.title), facet.buttons));
    }
  }

  get isActive() {
    return this.#facets.some(({ chosen }) => chosen.size > 0);
  }

  clear() {
    for (const { chosen } of this.#facets) chosen.clear();
  }

  /** The items that pass. Each facet counts those that pass all the others. */
  filter(items) {
    const passes = (item, { chosen, values }) => chosen.size === 0 || values(item).some((value) => chosen.has(value));
    for (const facet of this.#facets) {
      const others = this.#facets.filter((other) => other !== facet);
      const candidates = items.filter((item) => others.every((other) => passes(item, other)));
      const counts = Facets.#count(candidates, facet.values);
      facet.all.forEach((value, index) => {
        const [button, count] = [facet.buttons[index], counts.get(value) ?? 0];
        button.setAttribute("aria-pressed", facet.chosen.has(value));
        button.querySelector(".count").textContent = number(count);
        button.classList.toggle("unused", count === 0);
        button.style.setProperty("--share", count / Math.max(candidates.length, 1));
      });
    }
    return items.filter((item) => this.#facets.every((facet) => passes(item, facet)));
  }

  static #count(items, values) {
    const counts = new Map();
    for (const item of items) for (const value of values(item)) counts.set(value, (counts.get(value) ?? 0) + 1);
    return counts;
  }
}

