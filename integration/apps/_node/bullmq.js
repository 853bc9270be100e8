// See integration/libraries/queues_test.go for the modes work and produce, and integration/bench for bench. Otherwise the arguments are three URLs.
import assert from "node:assert/strict";
import { appendFileSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { FlowProducer, Queue, QueueEvents, Worker } from "bullmq";
import Redis from "ioredis";

const ignore = () => {};
const through = (url) => ({ connection: new Redis(url, { maxRetriesPerRequest: null }).on("error", ignore) });
const [mode, ...args] = process.argv.slice(2);

function work(url, path) {
  const options = { ...through(url), lockDuration: 10_000, stalledInterval: 1000 };
  new Worker("jobs", async (job) => appendFileSync(path, `${job.data}\n`), options).on("error", console.log);
}

async function produce(url, prefix, path) {
  const queue = new Queue("jobs", through(url)).on("error", console.log);
  for (let n = 0; ; n++) {
    await queue.add("run", prefix + n).then(() => appendFileSync(path, `${prefix}${n}\n`), console.log);
    await setTimeout(20);
  }
}

// bench prints how many jobs it has added in a second, and how many it has run.
async function bench(url, jobs) {
  const concurrency = 50;
  const queue = new Queue("jobs", { ...through(url), defaultJobOptions: { removeOnComplete: true } });
  async function rate(work) {
    const began = performance.now();
    await work();
    return (1000 * jobs) / (performance.now() - began);
  }
  let unsent = jobs;
  let unfinished = jobs;
  async function add() {
    while (unsent-- > 0) await queue.add("run", { text: "v".repeat(64) });
  }
  const run = (done) => new Worker("jobs", async () => {}, { ...through(url), concurrency }).on("completed", () => --unfinished === 0 && done());
  console.log(await rate(() => Promise.all(Array.from({ length: concurrency }, add))), await rate(() => new Promise(run)));
  process.exit(0);
}

async function features([a, b, c]) {
  const queue = new Queue("jobs", through(a));
  const events = new QueueEvents("jobs", { ...through(c), lastEventId: "0" });
  const order = [];
  async function run(job) {
    order.push(job.name);
    if (job.name === "flaky" && job.attemptsMade === 0) throw new Error("as intended");
    await job.updateProgress(50);
    return job.name === "parent" ? Object.values(await job.getChildrenValues()).reduce((x, y) => x + y) : job.data.n * 2;
  }

  const jobs = [
    await queue.add("low", { n: 1 }, { priority: 9 }),
    await queue.add("high", { n: 2 }, { priority: 1 }),
    await queue.add("flaky", { n: 3 }, { attempts: 2, backoff: { type: "fixed", delay: 50 }, priority: 20 }),
    await queue.add("late", { n: 4 }, { delay: 300, priority: 30 }),
  ];
  await queue.add("twin", { n: 0 }, { jobId: jobs[0].id.padStart(3, "x"), priority: 40 });
  await new Queue("jobs", through(c)).add("twin", { n: 0 }, { jobId: jobs[0].id.padStart(3, "x"), priority: 40 });
  const first = new Worker("jobs", run, through(b));
  assert.deepEqual(await Promise.all(jobs.map((job) => job.waitUntilFinished(events))), [2, 4, 6, 8]);
  assert.deepEqual(order.slice(0, 3), ["high", "low", "flaky"]);

  const workers = [first, new Worker("jobs", run, through(a)), new Worker("jobs", run, through(c))];
  const children = [1, 2, 3, 4, 5, 6].map((n) => ({ name: "child", queueName: "jobs", data: { n } }));
  const flow = await new FlowProducer(through(b)).add({ name: "parent", queueName: "jobs", children });
  assert.equal(await flow.job.waitUntilFinished(events), 42);
  await Promise.all(workers.map((worker) => worker.close()));

  assert.equal(order.filter((name) => name === "twin").length, 1);
  assert.deepEqual(await queue.getJobCounts("completed", "failed", "active"), { completed: 12, failed: 0, active: 0 });
  assert.equal((await queue.clean(0, 5, "completed")).length, 5);
  await queue.obliterate();
  assert.equal(await queue.getCompletedCount(), 0);
  console.log("passed");
  process.exit(0);
}

if (mode === "work") work(...args);
else if (mode === "produce") await produce(...args);
else if (mode === "bench") await bench(args[0], Number(args[1]));
else await features([mode, ...args]);
