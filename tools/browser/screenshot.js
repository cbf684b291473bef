// Takes the manual's pictures. Usage: UNPLANT=PROGRAM node screenshot.js ../../docs/images
// `pngquant --force --ext .png FILE.png` then makes each a third of the size.

import { join } from "node:path";
import { INCIDENT, MIXED } from "./conversations.js";
import { Folder, launch, newProfile, open } from "./harness.js";

const [folder, browser] = [new Folder(), await launch()];
for (const [name, records, view, height] of [["campaigns.png", INCIDENT, "1", 760], ["review.png", MIXED, "2", 900]]) {
  const page = await open(await newProfile(browser), folder.review(records), [], { width: 1400, height });
  await page.keyboard.press(view);
  await page.evaluate(() => document.activeElement.blur());
  await page.screenshot({ path: join(process.argv[2], name) });
}
await browser.close();
folder.remove();
