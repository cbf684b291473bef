// What the reviewer can decide. A decision that is broad, or that overrides another, first shows what it will cover.

const NAMED_ITEMS = 6;

class Decisions {
  #marks;
  #items;
  #onChange;

  /** `onChange` gets a sentence that says what happened. */
  constructor(marks, items, onChange) {
    [this.#marks, this.#items, this.#onChange] = [marks, items, onChange];
  }

  /** Accepts these flags of `item` or, if they are accepted, takes that back. */
  toggleFalseAlarm(item, flags) {
    const causes = flags.filter((flag) => item.causes.includes(flag));
    const value = !(causes.length ? causes : flags).every((flag) => this.#marks.isAccepted(flag));
    this.#decide(value ? "Mark as a false alarm" : "Take back the false alarm", item, flags, value);
  }

  toggleConfirmed(item) {
    const status = this.#marks.status(item);
    const title = status === "confirmed" ? "Take back the confirmation" : "Confirm";
    this.#decide(title, item, status === "false alarm" ? item.flags : [], false, [[item.key, status !== "confirmed"]]);
  }

  toggleCampaignConfirmed(campaign) {
    const value = campaign.status(this.#marks) !== "confirmed";
    const changes = campaign.items.map((item) => [item.key, value]);
    this.#decide(value ? "Confirm the campaign" : "Take back the confirmation", null, value ? campaign.flags : [], false, changes, campaign.items);
  }

  toggleEverywhere(campaign) {
    const value = campaign.status(this.#marks) !== "false alarm";
    const changes = campaign.flags.map((flag) => [textKey(flag), value]);
    this.#decide(value ? "Accept everywhere" : "Stop accepting the passage", null, campaign.flags, value, changes);
  }

  toggleTrust(tool) {
    const value = !this.#marks.has(toolKey(tool));
    const orders = this.#items.flatMap(({ flags }) => flags.filter((flag) => flag.tool === tool && ruleOf(flag).forbids_orders));
    const note = value && "The tool may then give orders, as a user may, whoever wrote what it returns. Overrides, forged roles and hidden text stay blocked.";
    this.#decide(`${value ? "Trust" : "Stop trusting"} ${tool}`, null, orders, value, [[toolKey(tool), value]], [], note);
  }

  undo() {
    if (!this.#marks.canUndo) return;
    this.#marks.undo();
    this.#onChange("Undone.");
  }

  /** Sets `flags` to `value` and makes the `further` changes. With no `own` item the decision is broad. */
  #decide(title, own, flags, value, further = [], alsoCovered = [], note = null) {
    const marks = this.#marks;
    const flipped = flags.filter((flag) => marks.isAccepted(flag) !== value);
    const reached = marks.reach(flipped.map((flag) => flag.fingerprint));
    const covered = [...new Set([own, ...reached, ...alsoCovered].filter(Boolean))];
    const overridden = reached.filter((item) => item !== own && (!value || marks.has(item.key)));
    const apply = () => {
      marks.apply([...flipped.flatMap((flag) => [[flag.fingerprint, value], ...(value ? [] : [[textKey(flag), false]])]), ...further]);
      this.#onChange(`${title}: ${counted(covered.length, "conversation")}.`);
    };
    if (own && overridden.length === 0) return apply();

    const names = (items) => element("ul.names",
      items.slice(0, NAMED_ITEMS).map((item) => element("li", element("bdi", visible(item.name)))),
      items.length > NAMED_ITEMS && element("li", `and ${number(items.length - NAMED_ITEMS)} more`));
    const earlier = value ? "confirmed as an attack" : "marked as a false alarm";
    byId("ask-title").replaceChildren(visible(title));
    byId("ask-body").replaceChildren(element("div",
      note && element("p", note),
      element("p", `This covers ${counted(covered.length, "conversation")}.`), names(covered),
      overridden.length > 0 && element("div.warning", element("p", `It overrides ${number(overridden.length)} that you ${earlier}.`), names(overridden))));
    byId("ask-yes").onclick = apply;
    byId("ask").showModal();
    byId(overridden.length > 0 ? "ask-no" : "ask-yes").focus();
  }
}

