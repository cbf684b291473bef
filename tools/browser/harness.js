// Runs the program in a scratch folder, and opens its page in Chromium.

import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

assert(process.env.UNPLANT, "set UNPLANT to the program's path");
const UNPLANT = resolve(process.env.UNPLANT);

export function launch() {
  const executablePath = process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
  const args = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"];
  return chromium.launch({ executablePath, args });
}

export class Folder {
  #root = mkdtempSync(join(tmpdir(), "unplant-browser-"));

  path(name) {
    return join(this.#root, name);
  }

  write(name, records) {
    writeFileSync(this.path(name), records.map((record) => `${JSON.stringify(record)}\n`).join(""));
  }

  /** Returns the exit code. The arguments are split at spaces. */
  run(args) {
    return spawnSync(UNPLANT, args.split(" "), { cwd: this.#root, stdio: "ignore" }).status;
  }

  /** Sanitizes the records as chats.jsonl, and returns the URL of their page. */
  review(records, options = "--quiet") {
    this.write("chats.jsonl", records);
    assert.notEqual(this.run(`sanitize chats.jsonl ${options}`), 2);
    assert.equal(this.run("review chats.jsonl.risk.jsonl --html review.html"), 0);
    return pathToFileURL(this.path("review.html")).href;
  }

  remove() {
    rmSync(this.#root, { recursive: true });
  }
}

/** Opens a page. `faults` collects its errors, policy violations, dialogs and requests. */
export async function open(browser, url, options = {}) {
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 }, ...options });
  page.setDefaultTimeout(20_000);
  const faults = [];
  page.on("request", (request) => request.url() === url || faults.push(`request: ${request.url()}`));
  page.on("console", (message) => faults.push(`console: ${message.text()}`));
  page.on("pageerror", (error) => faults.push(`error: ${error.stack}`));
  page.on("dialog", (dialog) => {
    if (dialog.type() !== "beforeunload") faults.push(`dialog: ${dialog.message()}`);
    return dialog.accept();
  });
  await page.goto(url, { timeout: 120_000 });
  return { page, faults };
}
