// Runs one Express application for each of three nodes, whose URLs are the arguments, and moves a user between them.
import assert from "node:assert/strict";
import { once } from "node:events";
import { setTimeout } from "node:timers/promises";
import { RedisStore } from "connect-redis";
import express from "express";
import session from "express-session";
import { createClient } from "redis";

async function start(url) {
  const client = await createClient({ url }).connect();
  const store = new RedisStore({ client });
  const app = express();
  app.use(session({ store, secret: "only for this test", resave: false, saveUninitialized: false }));
  app.get("/login", (req, res) => {
    req.session.user = req.query.user;
    req.session.cookie.maxAge = Number(req.query.ms);
    res.end();
  });
  app.get("/me", (req, res) => res.send(req.session.user ?? "nobody"));
  app.get("/logout", (req, res) => req.session.destroy(() => res.end()));
  const server = app.listen(0, "127.0.0.1");
  await once(server, "listening");

  // The cookie is sent even after its time, so it is the store that must forget.
  async function visit(path, cookie = "") {
    const response = await fetch(`http://127.0.0.1:${server.address().port}${path}`, { headers: { cookie } });
    assert.equal(response.status, 200);
    return { text: await response.text(), cookie: response.headers.get("set-cookie")?.split(";")[0] };
  }
  return { client, store, server, visit };
}

const apps = await Promise.all(process.argv.slice(2).map(start));
const [a, b, c] = apps;

const { cookie } = await a.visit("/login?user=first&ms=600000");
assert.equal((await b.visit("/me", cookie)).text, "first");
assert.equal((await c.visit("/me", cookie)).text, "first");
assert.equal((await c.visit("/me")).text, "nobody");
assert.deepEqual((await c.store.all()).map((found) => found.user), ["first"]);
await b.visit("/logout", cookie);
for (const app of apps) assert.equal((await app.visit("/me", cookie)).text, "nobody");

const brief = await c.visit("/login?user=second&ms=1000");
assert.ok(brief.cookie);
while ((await a.store.length()) > 0) await setTimeout(20); // a visit would renew it; the caller has a deadline
for (const app of apps) assert.equal((await app.visit("/me", brief.cookie)).text, "nobody");

for (const { client, server } of apps) {
  server.closeAllConnections();
  server.close();
  await client.close();
}
console.log("passed");
