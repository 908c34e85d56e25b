// A process for tests to kill. It opens the store of its environment, and reports each commit once it has returned.
import Fs from "node:fs"
import { syncBuiltinESMExports } from "node:module"
import { Effect, Layer, Logger } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import { Transactor } from "effect-spec-agents"
import { Store } from "effect-spec-agents/store"
import { as, message, started } from "./fixtures.ts"

const report = (line: string) => void Fs.writeSync(1, `${line}\n`)

let syncs = 0
const { fsyncSync } = Fs
Fs.fsyncSync = (fd) => {
  syncs++
  fsyncSync(fd)
}
syncBuiltinESMExports()

const write = Effect.gen(function* () {
  const sql = yield* SqlClient
  const { transact } = yield* Transactor
  const { commit } = yield* started()
  yield* sql`create table refunds (seq integer)`
  for (let seq = 2; ; seq++) {
    syncs = 0
    yield* transact(Effect.andThen(sql`insert into refunds values (${seq})`, commit({ message: message(seq) })))
    report(`committed ${seq} with ${syncs} syncs`)
  }
})

const logger = Logger.layer([Logger.make(({ logLevel, message }) => report(`${logLevel}: ${message}`))])

await write.pipe(
  as({ id: "ada" }),
  Effect.provide(Layer.provide(Store.layerConfig(), logger)),
  Effect.catch((error) => Effect.sync(() => report(`${error._tag}: ${error.message}`))),
  Effect.runPromise
)
