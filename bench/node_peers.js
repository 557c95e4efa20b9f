// graphile-worker and pg-boss, driven by node_racers.py. Reads a job as one line of JSON, connects, prints "ready",
// starts at the next line, prints "done", then prints what it handled.
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

import graphile from "graphile-worker";
import pg from "pg";
import PgBoss from "pg-boss";

const lines = createInterface({ input: process.stdin })[Symbol.asyncIterator]();
const job = JSON.parse((await lines.next()).value);
const ids = [];
const milliseconds = [];
const together = (count, work) => Promise.all(Array.from({ length: count }, work));

const pool = new pg.Pool({ connectionString: job.url, max: job.connections, idleTimeoutMillis: 0 });
pool.on("error", console.error).on("connect", (client) => client.on("error", console.error));
await together(job.connections, () => pool.query("SELECT pg_sleep(0.01)"));

const peers = {
  async "graphile-worker"() {
    const batching = { localQueue: { size: job.batch }, completeJobBatchDelay: 0, failJobBatchDelay: 0 };
    const options = {
      pgPool: pool,
      logger: new graphile.Logger(() => () => {}),
      noHandleSignals: true,
      crontab: "",
      preset: { worker: { concurrentJobs: job.robots, ...(job.batch > 1 && batching) } },
    };
    const utils = await graphile.makeWorkerUtils(options);
    await utils.migrate();
    const tasks = (handle) => ({ ...options, taskList: { bench: (_, helpers) => handle(helpers.job.id) } });
    return {
      add: async (data) => (await utils.addJob("bench", data)).id,
      drain: () => graphile.runOnce(tasks((id) => void ids.push(id))),
      listen: (handle) => graphile.run(tasks(handle)),
    };
  },

  async "pg-boss"() {
    const db = { executeSql: (text, values) => pool.query(text, values) };
    const boss = new PgBoss({ db, supervise: false, schedule: false });
    await boss.start();
    await boss.createQueue("bench");
    const fetch = () => boss.fetch("bench", { batchSize: job.batch, priority: false });
    return {
      add: (data) => boss.send("bench", data),
      drain: () =>
        together(job.robots, async () => {
          for (let jobs; (jobs = await fetch()).length; ) {
            const fetched = jobs.map(({ id }) => id);
            ids.push(...fetched);
            await boss.complete("bench", fetched);
          }
        }),
      listen: (handle) => boss.work("bench", { pollingIntervalSeconds: 0.5 }, async ([{ id }]) => handle(id)),
    };
  },
};
const peer = await peers[job.peer]();

const works = {
  install() {},
  drain: peer.drain,

  add() {
    const payloads = job.payloads.values();
    return together(job.robots, async () => {
      for (const data of payloads) ids.push(await peer.add(data));
    });
  },

  async pickup() {
    let picked;
    await peer.listen((id) => {
      ids.push(id);
      picked(performance.now());
    });
    for (const end = performance.now() + job.seconds * 1000; performance.now() < end; ) {
      // A peer that polls is met at evenly spread points of its cycle.
      await sleep((job.idle + job.poll * ((milliseconds.length * 0.618) % 1)) * 1000);
      const pickup = new Promise((resolve) => (picked = resolve));
      const started = performance.now();
      await peer.add(job.payloads[0]);
      milliseconds.push((await pickup) - started);
    }
  },
};

console.log("ready");
await lines.next();
await works[job.work]();
console.log("done");
process.stdout.write(JSON.stringify({ ids, milliseconds }), () => process.exit());
