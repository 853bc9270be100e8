// Uses node-redis and ioredis as an application would. The arguments are the URLs of three nodes.
import assert from "node:assert/strict";
import IORedis from "ioredis";
import { createClient, WatchError } from "redis";

const urls = process.argv.slice(2);
const equal = assert.deepEqual;
const names = Array.from({ length: 300 }, (_, i) => `item:${i}`).sort();

async function collect(pages) {
  const all = [];
  for await (const page of pages) all.push(...page);
  return all.sort();
}

async function nodeRedis(RESP, database) {
  const [a, b, c] = await Promise.all(urls.map((url) => createClient({ url, RESP, database, name: "shop" }).connect()));
  const sync = () => a.sendCommand(["SYSTEM", "SYNC", "0"]);

  equal(await a.set("text", "héllo", { expiration: { type: "EX", value: 1000 }, condition: "NX" }), "OK");
  equal(await a.set("text", "other", { condition: "NX" }), null);
  await Promise.all([a, b, c].map((client) => client.incrBy("visits", 5)));
  await a.hSet("user", { name: "n", age: 1 });
  await b.sAdd("tags", names);
  await c.zAdd("board", [{ value: "x", score: 1.5 }, { value: "y", score: Infinity }]);
  await Promise.all(names.map((name) => a.set(name, "v"))); // one pipeline
  await sync();

  equal(await b.mGet(["text", "visits", "none"]), ["héllo", "15", null]);
  assert.ok((await c.ttl("text")) > 800);
  equal(await b.hIncrBy("user", "age", 2), 3);
  equal({ ...(await b.hGetAll("user")) }, { name: "n", age: "3" });
  equal(await a.zRangeWithScores("board", 0, -1), [{ value: "x", score: 1.5 }, { value: "y", score: Infinity }]);
  equal(await collect(c.scanIterator({ MATCH: "item:*", COUNT: 20 })), names);
  equal(await collect(c.sScanIterator("tags", { COUNT: 20 })), names);
  await assert.rejects(a.incr("user"), /WRONGTYPE/);

  await a.watch("visits");
  equal(await a.multi().incr("visits").zScore("board", "x").exec(), [16, 1.5]);
  await a.watch("visits");
  await b.incr("visits");
  await sync();
  await assert.rejects(a.multi().del("visits").exec(), WatchError);
  const { name, db, resp } = await a.clientInfo();
  equal([name, db, resp], ["shop", database, RESP]);
  await Promise.all([a, b, c].map((client) => client.close()));
}

async function ioredis(protocol, db) {
  const [a, b, c] = urls.map((url) => new IORedis(url, { protocol, db, connectionName: "shop" }));
  const sync = () => a.call("SYSTEM", "SYNC", 0);

  equal(await a.set("bytes", Buffer.from([0, 255]), "EX", 1000, "NX"), "OK");
  await Promise.all([a, b, c].map((client) => client.incrby("visits", 5)));
  await a.hset("user", { name: "n", age: 1 });
  await b.sadd("tags", names);
  await c.zadd("board", 2, "x", 1, "y");
  equal(await a.pipeline(names.map((name) => ["set", name, "v"])).exec(), names.map(() => [null, "OK"]));
  await sync();

  equal(await b.getBuffer("bytes"), Buffer.from([0, 255]));
  assert.ok((await c.ttl("bytes")) > 800);
  equal(await b.hgetall("user"), { name: "n", age: "1" });
  equal(await a.zrange("board", 0, "-1", "WITHSCORES"), ["y", "1", "x", "2"]);
  equal(await collect(c.scanStream({ match: "item:*", count: 20 })), names);
  equal(await collect(c.sscanStream("tags", { count: 20 })), names);

  await a.watch("visits");
  equal(await a.multi().incr("visits").scard("tags").exec(), [[null, 16], [null, 300]]);
  await a.watch("visits");
  await b.incr("visits");
  await sync();
  equal(await a.multi().del("visits").exec(), null);
  await Promise.all([a, b, c].map((client) => client.quit()));
}

await nodeRedis(2, 1);
await nodeRedis(3, 2);
await ioredis(2, 3);
await ioredis(3, 4);
console.log("passed");
