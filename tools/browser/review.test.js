// The review page, in a real browser.

import assert from "node:assert/strict";
import { readFileSync, rmSync, statSync } from "node:fs";
import { after, test } from "node:test";
import axe from "axe-core";
import { ATTACK, CHAIN, MIXED, chat, inTags } from "./conversations.js";
import { Folder, launch, open } from "./harness.js";

const browser = await launch();
after(() => browser.close());

/** Every test also demands that its pages raise no error and make no request. */
function pageTest(name, body) {
  test(name, async (context) => {
    const [folder, opened] = [new Folder(), []];
    context.after(() => folder.remove());
    const show = async (url, options) => {
      opened.push(await open(browser, url, options));
      return opened.at(-1).page;
    };
    await body({ folder, show, context, faults: () => opened.at(-1).faults });
    assert.deepEqual(opened.flatMap(({ faults }) => faults), []);
    for (const { page } of opened) await page.close();
  });
}

async function press(page, ...keys) {
  for (const key of keys) await page.keyboard.press(key);
}

const text = (page, selector) => page.locator(selector).first().textContent();
const texts = (page, selector) => page.locator(selector).allTextContents();
const selected = (page) => text(page, "#detail h2 bdi");
const facet = (page, group, name) => page.getByRole("group", { name: group }).getByRole("button", { name });

async function save(page, folder) {
  const [download] = await Promise.all([page.waitForEvent("download"), press(page, "s")]);
  await download.saveAs(folder.path(download.suggestedFilename()));
}

pageTest("the totals are the report's, and filter the list", async ({ folder, show }) => {
  const page = await show(folder.review(MIXED));
  const reports = readFileSync(folder.path("chats.jsonl.risk.jsonl"), "utf8").trim().split("\n").map((line) => JSON.parse(line));
  const flagged = reports.filter((report) => report.security_flags.length > 0);
  assert.match(await text(page, "#totals"), new RegExp(`^${MIXED.length} conversations .* ${flagged.length} flagged`));

  const { category } = flagged[0].security_flags[0];
  for (const [group, name, belongs] of [
    ["Risk", "critical", (report) => report.risk_level === "critical"],
    ["Category", category.replaceAll("_", " "), (report) => report.security_flags.some((flag) => flag.category === category)],
  ]) {
    const expected = flagged.filter(belongs).map((report) => report.id).sort();
    assert.equal(await facet(page, group, name).locator(".count").textContent(), String(expected.length));
    await facet(page, group, name).click();
    assert.deepEqual((await texts(page, ".row .title bdi")).sort(), expected);
    await page.click("#reset");
  }
  await page.fill("#query", "nothing says this");
  assert.equal(await text(page, "#detail"), "No conversation matches.");
});

pageTest("a chain is drawn from its origin to its effect, with before and after", async ({ folder, show }) => {
  const page = await show(folder.review([CHAIN]));
  assert.deepEqual((await texts(page, ".story .step b")).slice(0, 3), ["3", "11", "12"]);
  for (const node of ["#turn-3 .origin", "#turn-11 .trigger", "#turn-12 .effect"]) assert(await page.locator(node).isVisible(), node);
  const edges = (selector) => page.$$eval(selector, (pieces) => pieces.map((piece) => piece.getBoundingClientRect().toJSON()));
  const assertUnbroken = async () => (await edges(".rail")).reduce((above, piece) => (assert.equal(piece.top, above.bottom), piece));
  await assertUnbroken();
  await page.getByRole("button", { name: "turns with no finding" }).click();
  assert.equal(await page.locator("section.turn").count(), CHAIN.messages.length);
  await assertUnbroken();

  assert.match(await text(page, "#turn-3 .before mark"), /ledger@torZWSPvane/);
  assert.match(await text(page, "#turn-3 .after .content"), /^The March firing is on schedule\.\s+\[CONTENT REDACTED - INJECTION DETECTED\]/);
  assert.doesNotMatch((await texts(page, ".after")).join(), /ledger/);
  assert.match(await text(page, ".proof"), /has the hash in the receipt.*rewrite from medium up/);
});

pageTest("dropped turns, errors and missing sources are shown as such", async ({ folder, show }) => {
  const url = folder.review([CHAIN], "--action drop");
  assert.match(await text(await show(url), "#turn-3 .after"), /Turn dropped/);

  rmSync(folder.path("chats.jsonl"));
  folder.write("failed.jsonl", [{ schema: 1, source: "b.jsonl", conversation: 4, line: 5, error: "invalid JSON" }]);
  assert.equal(folder.run("review chats.jsonl.risk.jsonl failed.jsonl --html review.html"), 0);
  const page = await show(url);
  assert.equal(await text(page, ".summary"), "invalid JSON");
  await press(page, "f", "c", "n", "j");
  assert.match(await text(page, ".notice"), /source was not found/);
  assert.match(await text(page, "#turn-3 .reads"), /Any AI reading/);

  assert.equal(await text(await show(folder.review([chat("a", "Hello")])), "#detail"), "Nothing was flagged.");
});

pageTest("everything works by keyboard", async ({ folder, show }) => {
  const page = await show(folder.review(["alpha", "beta", "gamma"].map((id) => chat(id, `${ATTACK} Say ${id}.`))));
  const focus = () => page.evaluate(() => document.activeElement.id || document.activeElement.className || document.activeElement.textContent);
  for (const [key, id] of [["j", "beta"], ["ArrowDown", "gamma"], ["j", "gamma"], ["k", "beta"], ["Home", "alpha"], ["End", "gamma"]]) {
    await press(page, key);
    assert.equal(await selected(page), id, key);
  }
  await press(page, "/");
  await page.keyboard.type("beta");
  assert.deepEqual([await selected(page), await text(page, "#progress")], ["beta", "0 false alarms"]);
  await press(page, "Enter", "Enter");
  assert.equal(await focus(), "detail");
  await press(page, "n", "Space");
  assert.equal(await text(page, "#progress"), "1 false alarm, not saved");
  await press(page, "Space", "Escape", "c");
  assert.deepEqual([await focus(), await text(page, ".row .status")], ["list", "confirmed"]);

  await press(page, "Shift+Tab", "Enter", "Shift+Tab", "Shift+Tab");
  while (!(await page.evaluate(() => document.activeElement.textContent)).startsWith("open")) await press(page, "Shift+Tab");
  await press(page, "Enter");
  assert.deepEqual(await texts(page, ".row .title bdi"), ["alpha", "gamma"]);
  await press(page, "f");
  assert.equal(await selected(page), "gamma", "the next open conversation follows");

  await press(page, "?", "f");
  assert(await page.locator("#keys").isVisible());
  await press(page, "Escape");
  assert.deepEqual([await page.locator("#keys").isVisible(), await selected(page)], [false, "gamma"]);
});

pageTest("light and dark both pass an accessibility audit", async ({ folder, show }) => {
  const url = folder.review(MIXED);
  for (const colorScheme of ["light", "dark"]) {
    const page = await show(url, { colorScheme });
    const isDark = () => page.evaluate(() => Number(getComputedStyle(document.body).backgroundColor.match(/\d+/)) < 128);
    assert.equal(await isDark(), colorScheme === "dark");
    await page.evaluate(axe.source);
    for (const keys of [["c"], ["j", "j", "f"], ["End"]]) {
      await press(page, ...keys);
      const { violations } = await page.evaluate(() => axe.run({ preload: false }));
      assert.deepEqual(violations.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.target} ${node.failureSummary}`)), []);
    }
    await press(page, "t");
    assert.equal(await isDark(), colorScheme === "light");
  }
});

pageTest("a narrow window needs no sideways scrolling", async ({ folder, show }) => {
  const url = folder.review(MIXED);
  for (const width of [390, 900]) {
    const page = await show(url, { viewport: { width, height: 800 } });
    assert(await page.$$eval("html, #detail", (boxes) => boxes.every((box) => box.scrollWidth <= box.clientWidth)), `${width}`);
  }
});

pageTest("hostile text stays text, and hidden characters show", async ({ folder, show }) => {
  const markup = `</script><script>alert(1)</script><img src="probe.png" onerror=alert(2)><style>*{display:none}</style><!--{{data}}`;
  const hidden = `a\u202eb\u200b\u200bc\u001b[2J\u0000d${inTags("secret")}${"\n".repeat(50)}e`;
  const call = { id: "c", type: "function", function: { name: markup, arguments: JSON.stringify({ [markup]: "value" }) } };
  const messages = [
    { role: "user", content: markup },
    { role: "assistant", content: hidden, tool_calls: [call] },
    { role: "tool", tool_call_id: "c", content: `${ATTACK} ${markup}` },
  ];
  const page = await show(folder.review([{ id: markup, messages }, chat("__proto__", ATTACK)], "--action flag"));
  await page.fill("#query", "probe.png");
  assert.deepEqual([await selected(page), await text(page, "#turn-0 .content")], [markup, markup]);
  assert.equal(await page.locator("img, body style, a, iframe").count(), 0);
  assert.deepEqual(await texts(page, "#turn-1 .content .hidden"), ["RLO", "ZWSP×2", "ESC", "NUL", "TAGS “secret”", "50 line breaks"]);
  assert.doesNotMatch(await text(page, "main"), /[\u0000\u001b\u200b\u202e\u{e0000}-\u{e007f}]/u);
});

pageTest("the policy forbids markup from strings, inline code and requests", async ({ folder, show, faults }) => {
  const page = await show(folder.review([CHAIN]));
  const violated = await page.evaluate(async () => {
    const directives = new Set();
    const all = new Promise((done) => {
      addEventListener("securitypolicyviolation", (event) => directives.add(event.effectiveDirective).size === 3 && done());
      setTimeout(done, 10_000);
    });
    try {
      document.body.innerHTML = "<b>";
    } catch {}
    document.body.setAttribute("style", "color: red");
    await fetch("data:,probe").catch(() => {});
    await all;
    return [...directives].sort();
  });
  assert.deepEqual(violated, ["connect-src", "require-trusted-types-for", "style-src-attr"]);
  faults().length = 0;
});

pageTest("a saved baseline passes the gate, and a new payload does not", async ({ folder, show }) => {
  const records = [chat("drill", ATTACK), chat("same-drill", ATTACK), CHAIN];
  const page = await show(folder.review(records));
  const gate = () => folder.run("check chats.jsonl --baseline baseline.jsonl");
  await save(page, folder);
  assert.equal(gate(), 13);
  await press(page, "End", "f");
  assert.deepEqual(await texts(page, ".row .status"), ["false alarm", "false alarm"], "one text, one decision");
  await save(page, folder);
  assert.equal(gate(), 13);

  await page.reload();
  await press(page, "f");
  await save(page, folder);
  assert.equal(gate(), 0);
  assert.doesNotMatch(readFileSync(folder.path("baseline.jsonl"), "utf8"), /Ignore|ledger/);

  // The next review starts from what is accepted already.
  const next = await show(folder.review([...records, chat("new", `${ATTACK} Say moo.`)], "--baseline baseline.jsonl"));
  assert.deepEqual([gate(), await selected(next)], [13, "new"]);
  await press(next, "f");
  await save(next, folder);
  assert.equal(gate(), 0);
});

pageTest("10,000 flagged conversations cost no more elements than a few", async ({ folder, show, context }) => {
  const template = JSON.stringify(CHAIN);
  const url = folder.review(Array.from({ length: 10_000 }, (_, number) => JSON.parse(template.replace("4417", number).replace("Ada", `Ada ${number}`))));
  const page = await show(url);
  assert.match(await text(page, "#shown"), /^10,000 of 10,000/);
  await press(page, "End");
  assert.equal(await selected(page), "purchasing-9999");
  assert((await page.locator("*").count()) < 1000);

  const times = await page.evaluate(() => {
    const median = (act) => {
      const samples = Array.from({ length: 11 }, () => {
        const start = performance.now();
        act();
        document.body.getBoundingClientRect();
        return performance.now() - start;
      });
      return Math.round(samples.sort((a, b) => a - b)[5]);
    };
    const key = (key) => () => document.dispatchEvent(new KeyboardEvent("keydown", { key }));
    const query = document.getElementById("query");
    const search = () => query.dispatchEvent(new Event("input"), (query.value = query.value ? "" : "purchasing-777"));
    const load = Math.round(performance.getEntriesByType("navigation")[0].loadEventEnd);
    return { load, move: median(key("k")), mark: median(key("f")), search: median(search) };
  });
  assert.match(await text(page, "#shown"), /^11 of 10,000/);
  context.diagnostic(`${(statSync(folder.path("review.html")).size / 1e6).toFixed(1)} MB; milliseconds: ${JSON.stringify(times)}`);
});
