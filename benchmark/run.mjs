import { availableParallelism, cpus, loadavg } from "node:os"
import { resolve } from "node:path"
import { parseArgs } from "node:util"
import { cases } from "./cases.mjs"
import { installLibrary, installPeers, root } from "./harness/install.mjs"
import { measure, profile } from "./harness/measure.mjs"
import { printCase, printProfile, printSummary } from "./harness/report.mjs"

const usage = `Usage: npm run bench -- [options]

  --only CASE     Measure this case alone. Repeat it, or use commas, for several
  --runs N        Give each ratio as the median of this many runs, in place of 3
  --profile CASE  Write a CPU profile of ours, and print its top frames
  --json          End with one line that maps each case with peers to ours divided by the fastest
  --library DIR   Measure another checkout of the library
  --no-build      Use its dist as it is

Cases: ${Object.keys(cases).join(", ")}
Those on PostgreSQL need DATABASE_URL, where they make and drop databases of their own.`

const stop = (message) => {
  console.error(`${message}\n\n${usage}`)
  process.exit(2)
}

const readOptions = () => {
  try {
    return parseArgs({
      options: {
        only: { type: "string", multiple: true },
        runs: { type: "string", default: "3" },
        profile: { type: "string" },
        json: { type: "boolean" },
        library: { type: "string", default: root },
        "no-build": { type: "boolean" },
        help: { type: "boolean" }
      }
    }).values
  } catch (error) {
    stop(error.message)
  }
}

const options = readOptions()
if (options.help) {
  console.log(usage)
  process.exit()
}

const runs = Number(options.runs)
if (!Number.isInteger(runs) || runs < 1) stop(`--runs takes a whole number from 1, not "${options.runs}".`)

const lacksDatabase = (name) => cases[name].database && !process.env.DATABASE_URL
const asked = options.profile ? [options.profile] : options.only?.flatMap((list) => list.split(","))
for (const name of asked ?? []) {
  if (!Object.hasOwn(cases, name)) stop(`There is no case "${name}".`)
  if (lacksDatabase(name)) stop(`The case "${name}" needs PostgreSQL. Set DATABASE_URL.`)
}
if (options.profile === "typecheck") stop("The compiler is not JavaScript, so typecheck has no CPU profile.")

installPeers()
installLibrary(resolve(options.library), { build: !options["no-build"] })
console.log(`Node ${process.version}, ${availableParallelism()} cores of ${cpus()[0].model}, load ${loadavg()[0]}`)

if (options.profile) {
  printProfile(await profile(options.profile))
} else {
  const results = []
  for (const name of asked ?? Object.keys(cases)) {
    const result = lacksDatabase(name) ? { name, skipped: "DATABASE_URL is not set" } : await measure(name, runs)
    printCase(result)
    results.push(result)
  }
  printSummary(results)
  // A missed target is a figure. A wrong answer or a crash is a failure.
  if (results.some(({ entries = [] }) => entries.some(({ failed }) => failed))) process.exitCode = 1
  if (options.json) {
    const compared = results.filter(({ name, skipped }) => !skipped && cases[name].target)
    const ratios = compared.map(({ name, ratio }) => [name, ratio === undefined ? null : Number(ratio.toFixed(3))])
    console.log(JSON.stringify(Object.fromEntries(ratios)))
  }
}
