// Reads a list of UI messages per line. Answers each with null, or with the SDK's error.
import { createInterface } from "node:readline";
import { convertToModelMessages, validateUIMessages } from "ai";

for await (const line of createInterface({ input: process.stdin })) {
  try {
    await convertToModelMessages(await validateUIMessages({ messages: JSON.parse(line) }));
    console.log("null");
  } catch (error) {
    console.log(JSON.stringify(String(error.message)));
  }
}
