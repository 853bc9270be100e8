// Keeps a status page open in Chromium, and prints each new state of it as a line of JSON.
// A line on standard input is an order: "width PIXELS", "select SELECTOR" or "shoot FILE".
// The end of input ends the browser.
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

let refusedLogins = 0;
page.on("response", (response) => (refusedLogins += response.status() === 401));
const orders = {
  width: (pixels) => page.setViewportSize({ width: Number(pixels), height: 800 }),
  select: (selector) => page.evaluate((s) => getSelection().selectAllChildren(document.querySelector(s)), selector),
  shoot: (path) => page.screenshot({ path, fullPage: true }),
};

let shown, open = true;
const input = createInterface({ input: process.stdin });
input.on("line", (line) => {
  const [order, ...argument] = line.split(" ");
  orders[order](argument.join(" ")).then(() => console.log(`done ${line}`));
});
input.on("close", () => (open = false));
while (open) {
  const state = await page.evaluate((refusedLogins) => JSON.stringify({
    title: document.title,
    text: document.body.innerText.replace(/\s+/g, " "),
    injected: document.querySelectorAll("body script, body img, body marquee").length,
    points: document.querySelector("polyline").points.length,
    selected: getSelection().toString(),
    width: innerWidth,
    // What is wider than its box is cut off, or needs a sideways swipe.
    clipped: [...document.querySelectorAll("html, section, td, th, code")].filter((e) => e.clientWidth > 0 && e.scrollWidth > e.clientWidth).length,
    refusedLogins,
  }), refusedLogins);
  if (state !== shown) console.log((shown = state));
  await page.waitForTimeout(100);
}
await browser.close();
