// Takes the manual's picture. Usage: UNPLANT=PROGRAM node screenshot.js FILE.png
// `pngquant --force --ext .png FILE.png` then makes it a third of the size.

import { MIXED } from "./conversations.js";
import { Folder, launch, open } from "./harness.js";

const [folder, browser] = [new Folder(), await launch()];
const { page } = await open(browser, folder.review(MIXED), { viewport: { width: 1400, height: 838 } });
await page.evaluate(() => document.activeElement.blur());
await page.screenshot({ path: process.argv[2] });
await browser.close();
folder.remove();
