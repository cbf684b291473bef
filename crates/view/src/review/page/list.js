// A list of campaigns or conversations. Only the rows in view exist, so its length costs nothing.

const ROW_HEIGHT = 72;
const SPARE_ROWS = 4;

class List {
  items = [];
  selected = null;
  #box;
  #rows;
  #onSelect;
  #describe;

  /** `describe` gives an item's status and the two lines below its name. */
  constructor(box, onSelect, describe) {
    [this.#box, this.#rows, this.#describe] = [box, box.firstElementChild, describe];
    this.#onSelect = onSelect;
    this.#rows.style.setProperty("--row-height", `${ROW_HEIGHT}px`);
    this.#box.addEventListener("scroll", () => this.draw());
    new ResizeObserver(() => this.draw()).observe(this.#box);
    this.#box.addEventListener("keydown", (event) => {
      const page = Math.max(1, Math.floor(this.#box.clientHeight / ROW_HEIGHT));
      const step = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, End: Infinity, Home: -Infinity }[event.key];
      if (!step) return;
      event.preventDefault();
      this.move(step);
    });
  }

  /** If the selected item is gone, `keepsPlace` selects the one that took its place, and not the first. */
  show(items, keepsPlace) {
    const place = keepsPlace ? this.items.indexOf(this.selected) : 0;
    this.items = items;
    this.#rows.style.height = `${items.length * ROW_HEIGHT}px`;
    const kept = items.indexOf(this.selected);
    this.#select(kept >= 0 ? kept : place);
  }

  select(item) {
    this.#select(this.items.indexOf(item));
  }

  move(step) {
    this.#select(this.items.indexOf(this.selected) + step);
  }

  draw() {
    const first = Math.max(0, Math.floor(this.#box.scrollTop / ROW_HEIGHT) - SPARE_ROWS);
    const count = Math.ceil(this.#box.clientHeight / ROW_HEIGHT) + 2 * SPARE_ROWS;
    this.#rows.replaceChildren(...this.items.slice(first, first + count).map((item, at) => this.#row(item, first + at)));
  }

  #select(wanted) {
    const index = Math.max(0, Math.min(wanted, this.items.length - 1));
    const [item, top] = [this.items[index] ?? null, index * ROW_HEIGHT];
    const isNew = item !== this.selected || item === null;
    this.selected = item;
    this.#box.scrollTop = Math.min(top, Math.max(this.#box.scrollTop, top + ROW_HEIGHT - this.#box.clientHeight));
    this.#box.setAttribute("aria-activedescendant", item ? `${this.#box.id}-${item.number}` : "");
    this.draw();
    if (isNew) this.#onSelect(item);
  }

  #row(item, index) {
    const { status, kinds, teaser } = this.#describe(item);
    const attributes = {
      id: `${this.#box.id}-${item.number}`,
      role: "option",
      "aria-selected": item === this.selected,
      "aria-posinset": index + 1,
      "aria-setsize": this.items.length,
      "data-level": item.level,
      "data-status": status,
      click: () => this.#select(index),
    };
    const row = element("div.row", attributes,
      element("p.title", element("bdi", visible(item.name)), status !== "open" && element("span.status", status), badge(item.level)),
      element("p.kinds", visible(kinds)),
      element("p.teaser", element("bdi", visible(teaser))));
    row.style.top = `${index * ROW_HEIGHT}px`;
    return row;
  }
}

