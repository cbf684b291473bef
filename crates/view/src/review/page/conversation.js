// The selected conversation: its turns before and after, with their findings.

const FATES = {
  reported: "only reported",
  flagged: "flagged and left in place",
  rewritten: "redacted",
  dropped: "dropped",
  blanked: "turn blanked",
  uneditable: "cannot be edited, so left in place",
};
const ABSENCES = {
  not_found: "The source was not found, so only the report's evidence is shown. Pass it with --source to see the turns.",
  changed: "The source no longer holds this conversation as it was reported, so only the report's evidence is shown. Pass the original with --source, and the input options of the run.",
  no_evidence: "This page was made with --no-evidence and holds no conversation text.",
  page_full: "The page reached its size limit, so only the report's evidence is shown. Review fewer reports at once.",
};
/** A longer stretch of turns in which nothing happens is folded. */
const MAX_QUIET_TURNS = 4;
const FIRST_CHAINS = 4;

class ConversationView {
  #root = byId("detail");
  #marks;
  #decisions;
  #onCampaign;
  #item = null;
  #chains = [];
  #flagsAt = new Map();
  /** The flag of each button that marks one. */
  #buttons = new Map();

  constructor(marks, decisions, onCampaign) {
    [this.#marks, this.#decisions, this.#onCampaign] = [marks, decisions, onCampaign];
  }

  show(item, emptyText) {
    const hadFocus = this.#root.contains(document.activeElement);
    this.#item = item;
    this.#buttons.clear();
    if (!item) this.#root.replaceChildren(element("p.empty", emptyText));
    else if (item.failure) this.#root.replaceChildren(...this.#failure(item));
    else this.#root.replaceChildren(...this.#conversation(item));
    this.#root.scrollTop = 0;
    if (hadFocus) this.#root.focus();
    this.showMarks();
  }

  showMarks() {
    if (!this.#item) return;
    const status = this.#marks.status(this.#item);
    byId("false-alarm")?.setAttribute("aria-pressed", status === "false alarm");
    byId("confirm")?.setAttribute("aria-pressed", status === "confirmed");
    for (const [button, flag] of this.#buttons) button.setAttribute("aria-pressed", this.#marks.isAccepted(flag));
  }

  toggleFalseAlarm(flags = this.#item?.flags) {
    if (flags?.length) this.#decisions.toggleFalseAlarm(this.#item, flags);
  }

  toggleConfirmed() {
    if (this.#item?.report) this.#decisions.toggleConfirmed(this.#item);
  }

  /** Moves the focus to the next or previous finding, and shows its passage. */
  step(direction, from = document.activeElement) {
    const stops = [...this.#root.querySelectorAll('.finding > button, .turns > .more, .more[data-noun="finding"]')];
    const current = stops.indexOf(from);
    const next = stops.at(current < 0 ? Math.min(direction, 0) : (current + direction) % stops.length);
    if (next?.matches(".more")) {
      next.click();
      this.step(direction, from);
    } else if (next) {
      next.focus({ preventScroll: true });
      this.#reveal(next.closest(".turn"), this.#buttons.get(next), next);
    }
  }

  #goTo(place) {
    const more = () => this.#root.querySelector(".turns > .more");
    while (!byId(`turn-${place}`) && more()) more().click();
    const turn = byId(`turn-${place}`);
    if (turn) this.#reveal(turn, null, turn.querySelector(".events") ?? turn);
  }

  /** Scrolls to the passage of `flag`, or to the turn's first. A turn can be far taller than the window. */
  #reveal(turn, flag, otherwise) {
    const find = () => [...turn.querySelectorAll("mark")].find((mark) => !flag || mark.dataset.pointer === flag.pointer);
    const more = () => turn.querySelector('.more[data-noun="text"]');
    const focused = document.activeElement;
    while (!find() && more()) more().click();
    focused.focus({ preventScroll: true });
    const marked = flag && turn.querySelector(`mark[data-fingerprint="${CSS.escape(flag.fingerprint)}"]`);
    (marked || find() || otherwise).scrollIntoView({ block: "center" });
  }

  #failure({ name, failure }) {
    const where = [failure.source, failure.line !== null && `line ${failure.line}`, failure.diverted && `kept in ${failure.diverted}`];
    return [
      header(name, "error", where),
      element("p.summary", visible(failure.error)),
      element("p.notice", "This record could not be processed and was left out of the output. No baseline accepts that."),
    ];
  }

  #conversation({ name, level, report, timeline, absence, flags, campaigns }) {
    this.#chains = chainsOf(report);
    this.#flagsAt = Map.groupBy(flags, (flag) => placeOf(flag.index));
    this.#root.style.setProperty("--lanes", assignLanes(this.#chains));
    const where = [report.source, `conversation ${report.conversation}`, report.format, counted(report.messages, "message")];
    const actions = element("div.actions",
      keyed("confirm", "Confirm", "c", () => this.toggleConfirmed()),
      keyed("false-alarm", "False alarm", "f", () => this.toggleFalseAlarm()));
    const others = this.#marks.reach(flags.map((flag) => flag.fingerprint)).length - 1;
    const link = (campaign) =>
      element("button.link", { type: "button", click: () => this.#onCampaign(campaign) }, `Campaign ${campaign.number}: ${campaign.reach}`);
    const list = (title, parts) => parts?.length && `${title}: ${parts.map(({ kind, pointer }) => `${words(kind)} at ${pointer}`).join(", ")}.`;
    const notices = [
      !timeline && ABSENCES[absence],
      report.unquoted_from !== undefined && `The system prompt leaked, so it is not shown, and neither is any text from message ${report.unquoted_from} on.`,
      report.diverted && `It is absent from the output, and lies unchanged in ${report.diverted}.`,
      report.receipt?.clean === false && "The output is not clean: something blocked is still in it.",
      list("Kept unread", report.uninspected),
      list("Repairs", report.repairs),
    ];
    const proof = [
      report.receipt ? "The source has the hash in the receipt." : "The source fits the report.",
      report.policy
        ? `The after shows the reported edits: ${report.policy.action} from ${report.policy.threshold} up`
          + Object.entries(report.policy.level_actions ?? {}).map(([level, action]) => `, ${action} for ${level}`).join("") + "."
        : "This older report lists no edits, so the after shows only what became of each finding.",
    ].join(" ");
    return [
      header(name, level, [...where, `decision: ${report.decision}`], actions),
      element("p.summary", visible(report.sanitization_summary)),
      element("p.context", inBatches(campaigns, link, "campaign", FIRST_CHAINS),
        others > 0 && element("small", `A false alarm here also covers ${counted(others, "other conversation")} with the same text.`)),
      element("div.stories", inBatches(this.#chains, (chain) => story(chain, (place) => this.#goTo(place)), "chain", FIRST_CHAINS)),
      ...notices.filter(Boolean).map((notice) => element("p.notice", visible(notice))),
      element("div.turns", this.#turns(timeline)),
      element("p.proof", timeline && proof),
    ];
  }

  #turns(timeline) {
    const eventful = new Set([...this.#flagsAt.keys(), ...this.#chains.flatMap(({ steps }) => steps.map((step) => step.place))]);
    if (!timeline) return inBatches([...eventful].sort((a, b) => a - b), (place) => this.#turn(place, { texts: [] }), "turn");

    const turnAt = (place) => (place === OUTSIDE ? { texts: timeline.outside } : timeline.turns[place]);
    const places = [...timeline.turns.keys()];
    if (timeline.outside.length > 0 || eventful.has(OUTSIDE)) places.unshift(OUTSIDE);
    const isQuiet = (place) => !turnAt(place).texts.some(isChanged) && [-1, 0, 1].every((near) => !eventful.has(place + near));
    const stretches = [];
    for (const place of places) {
      if (isQuiet(place) && stretches.at(-1)?.isQuiet) stretches.at(-1).places.push(place);
      else stretches.push({ isQuiet: isQuiet(place), places: [place] });
    }
    const draw = (place) => this.#turn(place, turnAt(place));
    const fold = (places) => {
      const click = () => unfold(row, inBatches(places, draw, "turn"));
      const button = element("button.link", { type: "button", click }, `${counted(places.length, "turn")} with no finding`);
      const row = element("div.turn.fold", rails(this.#chains, places[0]), button);
      return row;
    };
    const rows = stretches.flatMap(({ places }) => (places.length > MAX_QUIET_TURNS ? [places] : places));
    return inBatches(rows, (row) => (Array.isArray(row) ? fold(row) : draw(row)), "turn");
  }

  #turn(place, { role, parent, dropped, tools, texts }) {
    const flags = this.#flagsAt.get(place) ?? [];
    const steps = this.#chains.flatMap(({ verdict, steps }) => steps.filter((step) => step.place === place).map((step) => ({ verdict, ...step })));
    const event = ({ verdict, label, evidence }) =>
      element("span.event", { "data-verdict": verdict }, element("b", visible(label)), evidence && element("bdi", visible(evidence)));
    const who = element("div.who",
      element("h3", place === OUTSIDE ? "outside" : [element("span.index", place), " ", role ?? flags[0]?.speaker]),
      tools?.slice(0, BATCH).map((name) => element("code", visible(name))),
      parent !== undefined && element("small", `follows ${parent}`));

    const side = (draw) => inBatches(texts, (text) => draw(text, role, this.#item.flags), "text");
    const kept = texts.filter((text) => !text.removed);
    const after = () => (dropped || kept.length === 0 ? element("p.gone", dropped ? "Turn dropped" : "Removed") : side(textAfter));
    const content = dropped || texts.some(isChanged)
      ? element("div.pair", element("div.before", element("h4", "Before"), side(textBefore)), element("div.after", element("h4", "After"), after()))
      : side(textBefore);
    const decisions = [...Map.groupBy(flags, (flag) => flag.fingerprint).values()];
    const findings = inBatches(decisions, (alike) => this.#finding(alike), "finding");
    const body = element("div.body", steps.length > 0 && element("p.events", steps.map(event)), content, findings);
    return element(flags.length || dropped ? "section.turn.flagged" : "section.turn", { id: `turn-${place}` }, rails(this.#chains, place), who, body);
  }

  /** Flags with one fingerprint stand or fall together, so they are shown as one, by the gravest. */
  #finding(alike) {
    const [flag] = alike.toSorted((a, b) => LEVELS.indexOf(a.severity) - LEVELS.indexOf(b.severity));
    const distinct = (property) => [...new Set(alike.map((flag) => flag[property]))];
    const label = `False alarm: ${words(flag.category)} in ${placeName(placeOf(flag.index))}`;
    const attributes = { type: "button", "aria-label": label, "aria-pressed": this.#marks.isAccepted(flag) };
    const button = element("button", { ...attributes, click: () => this.toggleFalseAlarm([flag]) }, "False alarm");
    this.#buttons.set(button, flag);
    const others = this.#marks.reach([flag.fingerprint]).length - 1;
    const facts = [
      alike.length > 1 && `${number(alike.length)} passages`,
      flag.source && `from ${flag.source}`,
      flag.time && Date.parse(flag.time) && minute(flag.time),
      `confidence ${flag.confidence}`,
      flag.accepted ? "in the baseline" : FATES[flag.action],
      others > 0 && `same text in ${counted(others, "other conversation")}`,
    ];
    const { rationale } = ruleOf(flag);
    const caption = this.#item.timeline ? "Reads as " : "Evidence ";
    const quote = (evidence) => element("p.reads", element("small", caption), element("bdi", visible(evidence)));
    return element("div.finding", { "data-level": flag.severity },
      element("div",
        element("p", badge(flag.severity), " ", element("b", visible(words(flag.category))), " ",
          element("code", { title: flag.pointer }, visible(distinct("rule").join(" "))), " ", element("small", visible(facts.filter(Boolean).join(" · ")))),
        rationale && element("p.rationale", rationale),
        inBatches(this.#unseen(distinct("evidence"), flag.index), quote, "passage")),
      button);
  }

  /** The evidence that says more than its turn shows, as it does for a decoded passage. */
  #unseen(evidence, index) {
    const { timeline } = this.#item;
    const texts = (index === null ? timeline?.outside : timeline?.turns[index].texts) ?? [];
    const shown = texts.flatMap(({ runs }) => runs.map((run) => run.text)).join("");
    return evidence.filter((text) => text && !shown.includes(text.replace(/…$/, "")));
  }
}

function isChanged({ removed, runs }) {
  return removed || runs.some((run) => run.redaction !== undefined);
}

function textBefore(text, role, flags) {
  const mark = ({ severity, pointer, fingerprint }, run) =>
    element("mark", { "data-level": severity, "data-pointer": pointer, "data-fingerprint": fingerprint }, runText(run));
  const draw = (run) => (run.flag === undefined ? runText(run) : mark(flags[run.flag], run));
  return labelled(text, role, text.runs.map(draw));
}

function textAfter(text, role) {
  const draw = (run, index) => {
    if (run.redaction === undefined) return runText(run);
    return text.runs[index - 1]?.redaction !== run.redaction && element("ins", PLACEHOLDER);
  };
  return labelled(text, role, text.removed ? element("span.gone", "Removed") : text.runs.map(draw));
}

function runText({ text, gap }) {
  return [visible(text), gap !== undefined && element("span.gap", `${counted(gap, "byte")} not shown`)];
}

function labelled({ speaker, key }, role, content) {
  const label = [speaker !== role && speaker !== key && speaker, key].filter(Boolean).join(" · ");
  return element("p.text", label && element("bdi.key", visible(label)), element("bdi.content", content));
}

