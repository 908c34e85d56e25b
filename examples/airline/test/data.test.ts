import { mkdtempSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { afterAll, expect, it } from "@effect/vitest"
import { DateTime, Effect } from "effect"
import { TestClock } from "effect/testing"
import { databases } from "../../../packages/store/test/databases.ts"
import * as Database from "../src/Database.ts"
import * as Flights from "../src/Flights.ts"
import * as Reservations from "../src/Reservations.ts"
import * as Sample from "../src/Sample.ts"
import * as Users from "../src/Users.ts"
import { quiet } from "./fixtures.ts"

const root = mkdtempSync(join(tmpdir(), "airline-data-"))
afterAll(() => rmSync(root, { recursive: true }))

const folderOf = (data: object) => {
  const folder = mkdtempSync(join(root, "set-"))
  for (const [name, records] of Object.entries(data))
    writeFileSync(join(folder, `${name}.json`), JSON.stringify(records))
  return folder
}

// More reservations than one batch holds, listed by their owner in another order than the file's.
const sample = Sample.dataSet(DateTime.makeUnsafe("2024-05-15"))
const ids = Array.from({ length: 600 }, (_, index) => String(index))
const imported = {
  ...sample,
  users: { ada: { ...sample.users[Sample.customerId]!, reservations: ids.toReversed() } },
  reservations: Object.fromEntries(
    ids.map((id) => [id, { ...sample.reservations.NQ4821!, reservation_id: id, user_id: "ada" }])
  )
}

for (const { name, client } of databases) {
  it.live(`${name}: a folder is imported whole or not at all, and once however many start together`, () =>
    Effect.gen(function* () {
      const fault = (data: object) =>
        Effect.map(Effect.flip(Database.prepare(folderOf(data))), (error) => error.message)
      expect(yield* fault({ airports: {} })).toContain("flights.json could not be read")
      expect(yield* fault({ ...imported, users: { ada: {} } })).toMatch(/users\.json could not be read[^]*ada/)
      expect(yield* fault({ ...imported, users: {} })).toContain("reservations_user_id_fkey")

      const folder = folderOf(imported)
      yield* Effect.replicateEffect(Database.prepare(folder), 3, { concurrency: "unbounded" })
      yield* Database.prepare(folderOf(sample))
      yield* Database.prepare()
      expect((yield* Users.find("ada"))?.reservations).toEqual(ids.toReversed())
      expect(yield* Reservations.find("599")).toMatchObject(imported.reservations["599"]!)
      expect(yield* Users.find(Sample.customerId)).toBeUndefined()
      expect(yield* Flights.findOffer("EA100", Sample.daysAfter(yield* DateTime.now, 7))).toBeUndefined()
    }).pipe(Effect.provide([client, quiet]))
  )

  it.effect(`${name}: the sample has flights to book a year later, and keeps what was changed`, () =>
    Effect.gen(function* () {
      yield* Database.prepare()
      yield* Reservations.update("NQ4821", { total_baggages: 2 })
      yield* TestClock.adjust("365 days")
      yield* Database.prepare()
      const offer = yield* Flights.findOffer("EA100", Sample.daysAfter(yield* DateTime.now, 7))
      expect(offer?.prices.economy).toBe(140)
      expect((yield* Reservations.find("NQ4821"))?.total_baggages).toBe(2)
    }).pipe(Effect.provide([client, quiet]))
  )
}
