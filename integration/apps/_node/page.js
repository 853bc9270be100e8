// Keeps a status page open in Chromium, and prints each new state of it as a line of JSON.
// A line on standard input names a file for a screenshot. The end of input ends the browser.
import { createInterface } from "node:readline";
import { chromium } from "playwright-core";

const [executablePath, url, password] = process.argv.slice(2);
const browser = await chromium.launch({ executablePath, chromiumSandbox: process.getuid() !== 0, args: ["--disable-gpu", "--disable-quic"] });
const page = await browser.newPage({ httpCredentials: { username: "default", password }, viewport: { width: 1200, height: 800 } });

const alarm = (what) => console.log(`ALARM ${what}`);
page.on("dialog", (dialog) => alarm(`a dialog: ${dialog.message()}`));
page.on("pageerror", (error) => alarm(error));
page.on("console", (message) => message.text().includes("Content Security Policy") && alarm(message.text()));
await page.route((address) => address.origin !== new URL(url).origin, (route) => {
  alarm(`a request for ${route.request().url()}`);
  return route.abort();
});
await page.goto(url);

let shown, open = true;
const input = createInterface({ input: process.stdin });
input.on("line", (path) => page.screenshot({ path, fullPage: true }).then(() => console.log(`saved ${path}`)));
input.on("close", () => (open = false));
while (open) {
  const state = await page.evaluate(() => JSON.stringify({
    title: document.title,
    text: document.body.innerText.replace(/\s+/g, " "),
    injected: document.querySelectorAll("body script, body img, body marquee").length,
    points: document.querySelector("polyline").points.length,
  }));
  if (state !== shown) console.log((shown = state));
  await page.waitForTimeout(100);
}
await browser.close();
