// Records a view and asks for a list. Run `npm install` once, then: [KEY=...] node main.js [127.0.0.1:50051]
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

import grpc from "@grpc/grpc-js";
import protoLoader from "@grpc/proto-loader";

// The client is generated from the protos at start. protobufjs carries google/api/annotations.proto.
const folder = (path) => fileURLToPath(new URL(path, import.meta.url));
const definition = protoLoader.loadSync("recascade/v1/recommender.proto", {
  includeDirs: [folder("../../protos"), folder("node_modules/protobufjs")],
  keepCase: true,
  enums: String,
  defaults: true,
});
const { Recommender } = grpc.loadPackageDefinition(definition).recascade.v1;
const client = new Recommender(process.argv[2] ?? "127.0.0.1:50051", grpc.credentials.createInsecure());

const metadata = new grpc.Metadata();
if (process.env.KEY) metadata.set("authorization", `Bearer ${process.env.KEY}`);
const call = (method, request) =>
  promisify(client[method]).call(client, request, metadata, { deadline: Date.now() + 5000 });

// The event id makes it safe to send this again.
await call("WriteEvents", { events: [{ user_id: "example", item_id: "tent", event_id: "view-1" }] });

const list = await call("Recommend", { user_id: "example", limit: 3 });
console.log("stage", list.stage);
for (const item of list.items) console.log(`${item.item_id}\t${item.score.toFixed(3)}`);
client.close();
