// Runs one Socket.IO server for each of three URLs, with a client on each.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { createAdapter, createShardedAdapter } from "@socket.io/redis-adapter";
import { createClient } from "redis";
import { Server } from "socket.io";
import { io as connect } from "socket.io-client";

async function start(url, adapter) {
  const [publisher, subscriber] = await Promise.all([createClient({ url }).connect(), createClient({ url }).connect()]);
  const http = createServer().listen(0, "127.0.0.1");
  const server = new Server(http, { adapter: adapter(publisher, subscriber, { requestsTimeout: 60_000 }) });
  server.on("connection", (socket) => socket.join("room"));
  server.on("census", (answer) => answer("here"));
  await once(http, "listening");
  const client = connect(`http://127.0.0.1:${http.address().port}`, { transports: ["websocket"] });
  client.on("question", (answer) => answer(client.id));
  await once(client, "connect");
  await subscriber.ping(); // the adapter does not wait for its subscriptions
  return { server, client };
}

for (const adapter of [createAdapter, createShardedAdapter]) {
  const apps = await Promise.all(process.argv.slice(2).map((url) => start(url, adapter)));
  const [a, b, c] = apps;
  const ids = apps.map(({ client }) => client.id).sort();

  const heard = Promise.all(apps.map(({ client }) => once(client, "news")));
  a.server.to("room").emit("news", "hello");
  assert.deepEqual(await heard, [["hello"], ["hello"], ["hello"]]);

  // These count the other servers with PUBSUB, and wait for that many answers.
  assert.deepEqual((await b.server.in("room").fetchSockets()).map((socket) => socket.id).sort(), ids);
  assert.deepEqual(await c.server.serverSideEmitWithAck("census"), ["here", "here"]);
  assert.deepEqual((await a.server.timeout(60_000).emitWithAck("question")).sort(), ids);
}
console.log("passed");
process.exit(0);
