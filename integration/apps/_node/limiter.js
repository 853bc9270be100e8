// rate-limiter-flexible, through three URLs at once.
import assert from "node:assert/strict";
import Redis from "ioredis";
import { RateLimiterRedis } from "rate-limiter-flexible";
import { createClient } from "redis";

const urls = process.argv.slice(2);
const stores = {
  ioredis: urls.map((url) => ({ storeClient: new Redis(url) })),
  "node-redis": await Promise.all(urls.map(async (url) => ({ storeClient: await createClient({ url }).connect(), useRedisPackage: true }))),
};

for (const [keyPrefix, options] of Object.entries(stores)) {
  const limiters = options.map((store) => new RateLimiterRedis({ ...store, keyPrefix, points: 25, duration: 600 }));
  const tries = await Promise.allSettled(Array.from({ length: 90 }, (_, i) => limiters[i % 3].consume("user")));
  const allowed = tries.filter(({ status }) => status === "fulfilled").map(({ value }) => value.remainingPoints);
  assert.deepEqual(allowed.sort((x, y) => x - y), [...Array(25).keys()]);
  assert.equal((await limiters[1].get("user")).consumedPoints, 90);
  await limiters[2].delete("user");
  assert.equal((await limiters[0].consume("user")).remainingPoints, 24);
}
console.log("passed");
process.exit(0);
