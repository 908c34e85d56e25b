// Measures one server process under load, on a PostgreSQL of its own. Times are reported, and fail nothing.
import { parseArgs } from "node:util"
import { startPostgres } from "../chaos/postgres.ts"
import { bundle, machine } from "../chaos/workspace.ts"
import { stalled } from "./stalled.ts"
import { streaming } from "./streaming.ts"
import { waiting } from "./waiting.ts"

const { values, positionals } = parseArgs({
  options: { short: { type: "boolean", default: false } },
  allowPositionals: true
})

// `waiting` copies every run in the database, so it comes first.
const parts = { waiting, streaming, stalled }
const unknown = positionals.find((name) => !Object.hasOwn(parts, name))
if (unknown) throw new Error(`There is no part "${unknown}". Name any of ${Object.keys(parts).join(", ")}, or none.`)

let failures = 0
const setting = {
  program: await bundle(new URL("desk.ts", import.meta.url)),
  databaseUrl: (await startPostgres("-c shared_preload_libraries=pg_stat_statements")).url,
  isShort: values.short,
  check: (holds: boolean, finding: string) => {
    if (!holds) failures++
    console.log(`${holds ? "ok    " : "FAILED"}  ${finding}`)
  }
}

for (const [name, part] of Object.entries(parts)) {
  if (positionals.length > 0 && !positionals.includes(name)) continue
  console.log(`== ${name}, with a scripted model`)
  await part(setting)
  console.log(`        ${machine()}`)
}
process.exit(failures === 0 ? 0 : 1)
