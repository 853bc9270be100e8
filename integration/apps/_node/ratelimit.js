// Runs one Express application with rate-limit-redis for each of three URLs. They share one limit.
import assert from "node:assert/strict";
import { once } from "node:events";
import express from "express";
import { rateLimit } from "express-rate-limit";
import { RedisStore } from "rate-limit-redis";
import { createClient } from "redis";

async function start(url) {
  const client = await createClient({ url }).connect();
  const limiter = rateLimit({ windowMs: 600_000, limit: 20, store: new RedisStore({ sendCommand: (...words) => client.sendCommand(words) }) });
  const server = express().use(limiter).get("/", (_, res) => res.end()).listen(0, "127.0.0.1");
  await once(server, "listening");
  return { limiter, visit: async () => (await fetch(`http://127.0.0.1:${server.address().port}/`)).status };
}

const apps = await Promise.all(process.argv.slice(2).map(start));
const statuses = await Promise.all(Array.from({ length: 60 }, (_, i) => apps[i % 3].visit()));
assert.deepEqual(statuses.sort(), [...Array(20).fill(200), ...Array(40).fill(429)]);
await apps[1].limiter.resetKey("127.0.0.1");
assert.equal(await apps[2].visit(), 200);
console.log("passed");
process.exit(0);
