// The campaigns, and the selected one.

class Campaign {
  hits = [];

  constructor(totals, place) {
    Object.assign(this, totals, { number: place + 1, level: totals.severity });
    this.name = this.indicators[0] ?? words(this.category);
  }

  /** Gives each of the reported campaigns its hits. */
  static gather(reported, items) {
    const campaigns = reported.map((totals, place) => new Campaign(totals, place));
    for (const item of items) {
      item.campaigns = [...new Set(item.hits.map((hit) => campaigns[hit.campaign]))];
      for (const { campaign, findings, obeyed } of item.hits) {
        const origins = findings.map((at) => item.flags[at]);
        campaigns[campaign].hits.push({ item, origins, flag: origins[0], obeyed, time: Date.parse(origins[0].time) });
      }
    }
    for (const campaign of campaigns) {
      const byItem = Map.groupBy(campaign.hits, (hit) => hit.item);
      campaign.items = [...byItem.keys()];
      // A duplicate of the passage starts no chain while the first is blocked, and would once that is accepted.
      campaign.flags = [...byItem].flatMap(([item, hits]) => {
        const origins = new Set(hits.flatMap((hit) => hit.origins));
        const passages = new Set([...origins].map((flag) => flag.evidence).filter(Boolean));
        const others = new Set(item.hits.flatMap((hit) => hit.findings));
        return item.flags.filter((flag, at) => origins.has(flag) || (passages.has(flag.evidence) && !others.has(at)));
      });
    }
    return campaigns;
  }

  status(marks) {
    if (this.flags.every((flag) => marks.isAccepted(flag))) return "false alarm";
    return this.items.every((item) => marks.has(item.key)) ? "confirmed" : "open";
  }

  get reach() {
    return `${counted(this.conversations, "conversation")}, obeyed in ${number(this.obeyed)}`;
  }
}

class CampaignView {
  #root = byId("campaign");
  #picture;
  #marks;
  #decisions;
  #onOpen;
  #campaign = null;
  /** For each button that is a mark, whether it is set. */
  #buttons = new Map();

  constructor(picture, marks, decisions, onOpen) {
    [this.#picture, this.#marks, this.#decisions, this.#onOpen] = [picture, marks, decisions, onOpen];
  }

  show(campaign) {
    const hadFocus = this.#root.contains(document.activeElement);
    this.#campaign = campaign;
    this.#buttons.clear();
    this.#root.replaceChildren(...(campaign ? this.#parts(campaign) : []));
    this.#root.scrollTop = 0;
    if (hadFocus) this.#root.focus();
    this.showMarks();
  }

  showMarks() {
    for (const [button, isSet] of this.#buttons) button.setAttribute("aria-pressed", isSet());
  }

  toggleFalseAlarm() {
    this.#decisions.toggleEverywhere(this.#campaign);
  }

  toggleConfirmed() {
    this.#decisions.toggleCampaignConfirmed(this.#campaign);
  }

  #mark(button, isSet) {
    this.#buttons.set(button, isSet);
    return button;
  }

  #parts(campaign) {
    const { excerpt, first_seen, last_seen, indicators, items } = campaign;
    const is = (status) => () => campaign.status(this.#marks) === status;
    const seen = first_seen && `${[...new Set([first_seen, last_seen].map(minute))].join(" to ")} UTC`;
    const actions = element("div.actions",
      this.#mark(keyed("confirm-all", "Confirm all", "c", () => this.toggleConfirmed()), is("confirmed")),
      this.#mark(keyed("everywhere", "Accept everywhere", "f", () => this.toggleFalseAlarm()), is("false alarm")));

    const ranked = (counts, draw) => Object.entries(counts).sort((a, b) => b[1] - a[1]).map(([name, count]) => draw(name, element("small", number(count))));
    const code = (text) => element("code", element("bdi", visible(text)));
    const trust = (tool) => this.#mark(
      element("button.trust", { type: "button", "aria-label": `Trust ${tool}`, click: () => this.#decisions.toggleTrust(tool) }, "Trust"),
      () => this.#marks.has(toolKey(tool)));
    const section = (title, rows) => rows.length > 0 && element("section", element("h3", title), inBatches(rows, (row) => element("p", row), "row", NAMED_ITEMS));
    const examples = campaign.hits.toSorted((a, b) => b.obeyed - a.obeyed).slice(0, NAMED_ITEMS);
    const example = ([item, [{ obeyed }]]) => [
      element("button.link", { type: "button", click: () => this.#onOpen(campaign, item) }, element("bdi", visible(item.name))),
      obeyed && element("small", "obeyed"),
    ];
    return [
      header(campaign.name, campaign.level, [`campaign ${campaign.number}`, words(campaign.category), campaign.reach, seen], actions),
      element("blockquote", element("bdi", excerpt ? visible(excerpt) : "The reports do not quote this passage.")),
      this.#picture.draw(campaign.hits),
      element("div.particulars",
        section("Indicators", indicators.map(code)),
        section("Tools", ranked(campaign.tools, (tool, count) => [code(tool), count, trust(tool)])),
        section("Sources", ranked(campaign.sources, (source, count) => [code(source), count])),
        section("What was done", ranked(campaign.actions, (action, count) => [FATES[action] ?? "only checked", count])),
        section("Examples", [...Map.groupBy(examples, (hit) => hit.item)].map(example))),
      element("button.primary", { id: "open", type: "button", click: () => this.#onOpen(campaign) }, `Open ${counted(items.length, "conversation")} `, element("kbd", "Enter")),
    ];
  }
}

