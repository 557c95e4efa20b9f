// Makes a call with the npm client for each line of input, and prints what it gave.
const readline = require("node:readline");
const Orchestrator = require("uipath-orchestrator");

const { options, folder } = JSON.parse(process.argv[2]);
const client = new Orchestrator({ ...options, hostname: "127.0.0.1", isSecure: false });
client.switchOrganizationUnitId(folder);

readline.createInterface({ input: process.stdin }).on("line", (line) => {
  const [method, ...args] = JSON.parse(line);
  const call = method === "post" ? client.post.bind(client) : client.v2.odata[method];
  call(...args, (error, reply) => {
    const answer = error ? { error: `${error.message} ${JSON.stringify(reply)}` } : { reply: reply ?? null };
    console.log(JSON.stringify(answer));
  });
});
