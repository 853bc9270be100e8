// The nodes are one Redis, so each Redlock gets one of the three URLs. They are not the independent servers of its algorithm.
import assert from "node:assert/strict";
import Redis from "ioredis";
import Redlock from "redlock";

const clients = process.argv.slice(2).map((url) => new Redis(url));
let holders = 0;

await Promise.all(clients.map(async (client) => {
  const redlock = new Redlock([client], { retryCount: -1, retryDelay: 5, retryJitter: 5 });
  for (let turn = 0; turn < 10; turn++) {
    const lock = await redlock.lock(["one", "two"], 600_000);
    assert.equal(++holders, 1);
    await client.set("guarded", Number(await client.get("guarded")) + 1);
    await lock.extend(600_000);
    holders--;
    await lock.unlock();
  }
}));
assert.equal(await clients[0].get("guarded"), "30");
console.log("passed");
process.exit(0);
