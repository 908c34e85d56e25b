import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { SqlClient } from "effect/sql/SqlClient"
import { Offer, type OfferRepository } from "#agent"
import { reader } from "../query/reader.ts"
import { standalone, sweep } from "../query/statements.ts"

type OffersRow = { readonly body: string }

const offerRows = reader(Schema.Array(Offer), {
  table: "spec_agents_offers",
  key: ["key"],
  columns: "body",
  toRecord: (row: OffersRow) => JSON.parse(row.body)
})

export const makeOffers = (sql: SqlClient): OfferRepository => ({
  announce: (server, offers, until) =>
    Effect.flatMap(Clock.currentTimeMillis, (now) =>
      standalone(sql`
        with swept as (${sweep(sql, "spec_agents_offers", sql`expires_at <= ${now} and key <> ${server}`)})
        insert into spec_agents_offers ${sql.insert({ key: server, body: JSON.stringify(offers), expires_at: until })}
        on conflict (key) do update set body = excluded.body, expires_at = excluded.expires_at`)
    ).pipe(Effect.asVoid),

  current: Effect.flatMap(Clock.currentTimeMillis, (now) =>
    standalone(sql<OffersRow>`select ${offerRows.columns} from spec_agents_offers where expires_at > ${now}`)
  ).pipe(
    Effect.flatMap(offerRows.decodeAll),
    Effect.map((servers) => servers.flat())
  )
})
