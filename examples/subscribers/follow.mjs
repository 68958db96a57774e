// Prints one run's events in order, from its first, and exits when the run is delivered, ends or waits for a person.
// It knows nothing of Rebut but schemas/json/event.json and the names in schemas/asyncapi.yaml.
//
//   npm install && NATS_URL=nats://subscriber:PASSWORD@HOST:4222 node follow.mjs RUN ../../schemas/json/event.json
import { readFileSync } from "node:fs";
import { jetstream, jetstreamManager } from "@nats-io/jetstream";
import { connect } from "@nats-io/transport-node";
import Ajv from "ajv/dist/2020.js";

const [run, schema] = process.argv.slice(2);
const ajv = new Ajv({ validateFormats: false });
const isValid = ajv.compile(JSON.parse(readFileSync(schema, "utf8")));
const LAST = ["rebut.run-delivered", "rebut.run-ended", "rebut.run-escalated"];

const url = new URL(process.env.NATS_URL);
const nats = await connect({ servers: url.host, user: url.username, pass: decodeURIComponent(url.password) });
const manager = await jetstreamManager(nats, { checkAPI: false });
const { name } = await manager.consumers.add("rebut-events", {
  filter_subject: `rebut.events.${run}.>`,
  ack_policy: "none",
});
const consumer = await jetstream(nats).consumers.get("rebut-events", name);

// After a crash events may come twice or out of order, but their sequence numbers have no gap.
const arrived = new Map();
let next = 1;
following: for await (const message of await consumer.consume()) {
  arrived.set(message.json().sequence, message.json());
  for (; arrived.has(next); next++) {
    const event = arrived.get(next);
    if (!isValid(event)) console.error(`${event.type} is newer than this schema: ${ajv.errorsText(isValid.errors)}`);
    console.log(event.sequence, event.phase, event.type);
    if (LAST.includes(event.type)) break following;
  }
}
await nats.close();
