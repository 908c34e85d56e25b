// Grades a folder of tau-bench recordings with the airline example, and compares that with the folder's verdicts.json.
// From the project's root: node scripts/check-verdicts.mjs FOLDER
import assert from "node:assert/strict"
import { execFileSync } from "node:child_process"
import { readFileSync } from "node:fs"
import { join } from "node:path"

const inFolder = (name) => join(process.argv[2], name)
const files = { "--data": "data", "--tasks": "tasks.jsonl", "--conversations": "conversations.jsonl" }
const args = Object.entries(files).flatMap(([flag, name]) => [flag, inFolder(name)])

const startedAt = performance.now()
const output = execFileSync("npm", ["run", "-s", "eval:airline", "--", ...args, "--json"], {
  encoding: "utf8",
  stdio: ["ignore", "pipe", "inherit"]
})
const seconds = Math.round((performance.now() - startedAt) / 1000)

const { verdicts, passK } = JSON.parse(output.trim().split("\n").at(-1))
assert.deepEqual(verdicts, JSON.parse(readFileSync(inFolder("verdicts.json"), "utf8")))
console.log(`All ${Object.keys(verdicts).length} verdicts agree, in ${seconds} s. pass^k: ${passK.join(", ")}`)
assert.deepEqual([passK[0], passK[3]], [0.49, 0.32])
assert.ok(seconds < 120, "Grading should take less than two minutes.")
