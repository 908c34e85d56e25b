import { execFile } from "node:child_process"
import { symlinkSync } from "node:fs"
import { join, resolve } from "node:path"
import { promisify } from "node:util"
import { PgClient } from "@effect/sql-pg"
import { expect, it } from "@effect/vitest"
import { Effect, Redacted } from "effect"
import { generated } from "../../prisma/test/generated.ts"
import { serverUrl, throwawayUrl } from "../../store/test/databases.ts"
import { built } from "../../testing/test/built.ts"
import { orms, tables } from "./orms.ts"

const [program, client] = ["packages/orm/test/dying.ts", "packages/prisma/test/client"]
const files = ["packages/orm/test/orms.ts", "packages/prisma/test/generated.ts"]
const { argsOf, folder } = await built(program, ...files, ...(generated ? [`${client}/generated/**/*.ts`] : []))
if (generated) symlinkSync(resolve(client, "node_modules"), join(folder, client, "node_modules"))

for (const { name } of orms) {
  it.live.skipIf(!serverUrl)(`${name} writes once, though the process is killed before the commit and after it`, () =>
    Effect.gen(function* () {
      const url = yield* throwawayUrl
      const call = (place: string) =>
        Effect.promise(() =>
          promisify(execFile)(process.execPath, [...argsOf(program), name, url, "ada", place]).then(
            ({ stdout }) => stdout.trim(),
            ({ signal, stderr }) => signal ?? stderr
          )
        )
      yield* Effect.gen(function* () {
        const sql = yield* PgClient.PgClient
        for (const statement of [...tables, "insert into accounts values ('ada', 0)"]) yield* sql.unsafe(statement)
        const credit = Effect.map(sql`select credit from accounts`, ([row]) => row.credit)
        expect([yield* call("after the write"), yield* credit]).toEqual(["SIGKILL", 0])
        expect([yield* call("after the commit"), yield* credit]).toEqual(["SIGKILL", 1])
        expect([yield* call("nowhere"), yield* credit]).toEqual(["1", 1])
      }).pipe(Effect.provide(PgClient.layer({ url: Redacted.make(url) })))
    })
  )
}
