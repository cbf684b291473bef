// The reviewer's decisions. Each is keyed by what it is about and not by this page, so it outlasts a rebuild.
// Local storage gets hashes and tools' names, and no conversation text.

const STORAGE_KEY = "unplant-marks-2";

// A fingerprint is the key of a false alarm, and an item's `key` that of a confirmation.
const toolKey = (tool) => `tool ${tool}`;
/** The passage of that finding is accepted in any string. */
const textKey = (flag) => `text ${flag.fingerprint}`;

class Marks {
  /** For each fingerprint, the items that have it. */
  #holders = new Map();
  /** What the reports accept. */
  #inBaseline = new Set();
  #decided = new Map();
  /** What was decided when the baseline was last saved. */
  #saved = new Map();
  /** For each change so far, the values that it replaced. */
  #history = [];
  #confirmable;

  constructor(items) {
    for (const item of items) {
      for (const { fingerprint, accepted } of item.flags) {
        if (!this.#holders.has(fingerprint)) this.#holders.set(fingerprint, new Set());
        this.#holders.get(fingerprint).add(item);
        if (accepted) this.#inBaseline.add(fingerprint);
      }
    }
    this.#confirmable = items.filter((item) => item.report).map((item) => item.key);
    this.restore();
  }

  has(key) {
    return this.#decided.get(key) ?? this.#inBaseline.has(key);
  }

  isAccepted(flag) {
    return this.has(flag.fingerprint);
  }

  status(item) {
    if (item.causes.length > 0 && item.causes.every((flag) => this.isAccepted(flag))) return "false alarm";
    return this.has(item.key) ? "confirmed" : "open";
  }

  get progress() {
    const [fingerprints, confirmable] = [[...this.#holders.keys()], this.#confirmable];
    const count = (keys) => keys.filter((key) => this.has(key)).length;
    const isSaved = (key) => this.has(key) === (this.#saved.get(key) ?? this.#inBaseline.has(key));
    return { accepted: count(fingerprints), confirmed: count(confirmable), isSaved: fingerprints.every(isSaved) && confirmable.every(isSaved) };
  }

  /** The items that have a finding with one of these fingerprints. */
  reach(fingerprints) {
    const items = new Set();
    for (const fingerprint of new Set(fingerprints)) for (const item of this.#holders.get(fingerprint) ?? []) items.add(item);
    return [...items];
  }

  /** `changes` are pairs of a key and its new value. */
  apply(changes) {
    const replaced = new Map();
    const set = (key, value) => {
      if (!replaced.has(key)) replaced.set(key, this.has(key));
      this.#decided.set(key, value);
    };
    for (const [key, value] of changes) set(key, value);
    for (const item of this.reach(replaced.keys())) if (this.has(item.key) && this.status(item) === "false alarm") set(item.key, false);
    this.#history.push(replaced);
    this.#store();
  }

  get canUndo() {
    return this.#history.length > 0;
  }

  undo() {
    for (const [key, value] of this.#history.pop()) this.#decided.set(key, value);
    this.#store();
  }

  noteSaved() {
    for (const key of [...this.#holders.keys(), ...this.#confirmable]) if (this.#decided.has(key)) this.#saved.set(key, this.has(key));
    this.#store();
  }

  restore() {
    try {
      [this.#decided, this.#saved] = JSON.parse(localStorage.getItem(STORAGE_KEY)).map((pairs) => new Map(pairs));
    } catch {
      // Without storage, marks last until the page closes.
    }
  }

  #store() {
    try {
      localStorage.setItem(STORAGE_KEY, JSON.stringify([[...this.#decided], [...this.#saved]]));
    } catch {
      // As above.
    }
  }
}

