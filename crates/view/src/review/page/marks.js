// The reviewer's decisions. They outlast a reload in local storage, which gets no conversation text.

class Marks {
  #storageKey = `unplant-review-1-${document.documentElement.dataset.digest}`;
  #items;
  /** Fingerprints of false alarms. One stands for the same text wherever it occurs. */
  #accepted = new Set();
  /** The numbers of the items confirmed as attacks. */
  #confirmed = new Set();
  /** What the reports or the last saved file accept. */
  #saved;

  constructor(items) {
    this.#items = items;
    for (const { flags } of items) for (const flag of flags) if (flag.accepted) this.#accepted.add(flag.fingerprint);
    this.#saved = new Set(this.#accepted);
    try {
      const stored = JSON.parse(localStorage.getItem(this.#storageKey));
      if (stored) [this.#accepted, this.#confirmed, this.#saved] = stored.map((list) => new Set(list));
    } catch {
      // Without storage, marks last until the page closes.
    }
  }

  get count() {
    return this.#accepted.size;
  }

  get isSaved() {
    return this.#saved.size === this.count && [...this.#accepted].every((known) => this.#saved.has(known));
  }

  isAccepted(flag) {
    return this.#accepted.has(flag.fingerprint);
  }

  status(item) {
    if (item.flags.length > 0 && item.flags.every((flag) => this.isAccepted(flag))) return "false alarm";
    return this.#confirmed.has(item.number) ? "confirmed" : "open";
  }

  /** Accepts the flags or, if all of them are accepted, takes that back. */
  toggleFalseAlarm(flags) {
    const isUndo = flags.every((flag) => this.isAccepted(flag));
    for (const { fingerprint } of flags) this.#accepted[isUndo ? "delete" : "add"](fingerprint);
    this.#store();
  }

  toggleConfirmed(item) {
    const status = this.status(item);
    if (status === "false alarm") for (const { fingerprint } of item.flags) this.#accepted.delete(fingerprint);
    this.#confirmed[status === "confirmed" ? "delete" : "add"](item.number);
    this.#store();
  }

  /** Downloads a line for each conversation with a false alarm. It names the findings and quotes nothing. */
  save() {
    const lines = this.#items.flatMap(({ report, flags }) => {
      const accepted = flags.filter((flag) => this.isAccepted(flag));
      if (accepted.length === 0) return [];
      const { source, conversation, id } = report;
      const security_flags = accepted.map(({ fingerprint, index, category, rule }) => ({ fingerprint, index, category, rule }));
      return [JSON.stringify({ schema: 1, source, conversation, id, security_flags })];
    });
    if (lines.length === 0) lines.push(JSON.stringify({ schema: 1, security_flags: [] }));
    const href = URL.createObjectURL(new Blob([lines.join("\n"), "\n"], { type: "application/x-ndjson" }));
    element("a", { href, download: "baseline.jsonl" }).click();
    this.#saved = new Set(this.#accepted);
    this.#store();
  }

  #store() {
    try {
      const lists = [this.#accepted, this.#confirmed, this.#saved].map((set) => [...set]);
      localStorage.setItem(this.#storageKey, JSON.stringify(lists));
    } catch {
      // As above.
    }
  }
}

