// Drives the server as a host does, and prints what it saw.
import { pathToFileURL } from "node:url";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport, getDefaultEnvironment } from "@modelcontextprotocol/sdk/client/stdio.js";
import { ListRootsRequestSchema } from "@modelcontextprotocol/sdk/types.js";

const [command, project, baseUrl, rootStyle] = process.argv.slice(2);
const client = new Client({ name: "host", version: "1" }, { capabilities: { roots: {} } });
const uri = rootStyle === "bare" ? project : pathToFileURL(project).href;
client.setRequestHandler(ListRootsRequestSchema, () => ({ roots: [{ uri }] }));
const env = { ...getDefaultEnvironment(), XDG_STATE_HOME: process.env.XDG_STATE_HOME };
await client.connect(new StdioClientTransport({ command, args: ["-P", "-m", "api_mcp"], env }));

const progress = [];
const onprogress = (step) => progress.push(step.progress);
const call = { name: "qa_audit", arguments: { baseUrl, formats: ["md"] } };
const seen = {
  tools: (await client.listTools()).tools.map((tool) => tool.name),
  prompt: (await client.getPrompt({ name: "scan" })).messages[0].content.text,
  audit: await client.callTool(call, undefined, { onprogress }),
  progress,
};
await client.close();
console.log(JSON.stringify(seen));
