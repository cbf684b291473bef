// Runs the program in a scratch folder, and opens its page in the browser that BROWSER names: chromium or firefox.

import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { setTimeout } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import puppeteer from "puppeteer-core";

assert(process.env.UNPLANT, "set UNPLANT to the program's path");
const UNPLANT = resolve(process.env.UNPLANT);
export const IS_FIREFOX = process.env.BROWSER === "firefox";

export class Folder {
  #root = mkdtempSync(join(tmpdir(), "unplant-browser-"));

  path(name) {
    return join(this.#root, name);
  }

  read(name) {
    return readFileSync(this.path(name), "utf8");
  }

  lines(name) {
    return this.read(name).trim().split("\n").map((line) => JSON.parse(line));
  }

  write(name, records) {
    writeFileSync(this.path(name), records.map((record) => `${JSON.stringify(record)}\n`).join(""));
  }

  /** Returns the exit code. The arguments are split at spaces. */
  run(args) {
    return spawnSync(UNPLANT, args.split(" "), { cwd: this.#root, stdio: "ignore" }).status;
  }

  /** Sanitizes the records as NAME.jsonl, and returns the URL of the page of all reports so far. */
  review(records, options = "--quiet", name = "chats") {
    this.write(`${name}.jsonl`, records);
    assert.notEqual(this.run(`sanitize ${name}.jsonl ${options}`), 2);
    assert.equal(this.run("review . --html review.html"), 0);
    return pathToFileURL(this.path("review.html")).href;
  }

  /** Moves a download here once it has arrived. */
  async receive(name) {
    for (let waited = 0; !statSync(downloads.path(name), { throwIfNoEntry: false })?.size; waited += 20) {
      assert(waited < 20_000, `${name} was not downloaded`);
      await setTimeout(20);
    }
    renameSync(downloads.path(name), this.path(name));
  }

  remove() {
    rmSync(this.#root, { recursive: true });
  }
}

const downloads = new Folder();
process.on("exit", () => downloads.remove());

export function launch() {
  const which = (name) => execFileSync("which", [name], { encoding: "utf8" }).trim();
  if (IS_FIREFOX) {
    const extraPrefsFirefox = {
      "network.dns.disabled": true,
      "browser.download.folderList": 2,
      "browser.download.dir": downloads.path(""),
      "browser.download.alwaysOpenPanel": false,
    };
    return puppeteer.launch({ browser: "firefox", executablePath: which(process.env.FIREFOX ?? "firefox-esr"), extraPrefsFirefox });
  }
  const args = ["--disable-component-update", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"];
  // Chromium's sandbox refuses root.
  if (process.getuid?.() === 0) args.push("--no-sandbox");
  return puppeteer.launch({ executablePath: which(process.env.CHROMIUM ?? "chromium"), args });
}

/** A profile with storage of its own. */
export function newProfile(browser) {
  return browser.createBrowserContext(IS_FIREFOX ? {} : { downloadBehavior: { policy: "allow", downloadPath: downloads.path("") } });
}

/** Opens a page, and adds its errors, policy violations, dialogs and requests to `faults`. */
export async function open(profile, url, faults = [], viewport = { width: 1440, height: 900 }) {
  const page = await profile.newPage();
  await page.setViewport(viewport);
  page.on("request", (request) => [url, "data:,"].includes(request.url()) || faults.push(`request: ${request.url()}`));
  page.on("console", (message) => faults.push(`console: ${message.text()}`));
  page.on("pageerror", (error) => faults.push(`error: ${error.stack}`));
  page.on("dialog", (dialog) => {
    if (dialog.type() !== "beforeunload") faults.push(`dialog: ${dialog.message()}`);
    dialog.accept().catch(() => {});
  });
  await page.goto(url, { timeout: 120_000 });
  return page;
}
