import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { Offer, OfferRepository } from "../../records/OfferRepository.ts"
import { copy } from "./jsonCopy.ts"

export const makeMemoryOffers = (): OfferRepository => {
  const servers = new Map<string, { readonly offers: ReadonlyArray<Offer>; readonly until: number }>()
  return {
    announce: (server, offers, until) =>
      Effect.map(Clock.currentTimeMillis, (now) => {
        servers.set(server, { offers: copy(offers), until })
        for (const [id, { until }] of servers) if (until <= now) servers.delete(id)
      }),
    current: Effect.map(Clock.currentTimeMillis, (now) =>
      [...servers.values()].flatMap(({ offers, until }) => (until > now ? offers : []))
    )
  }
}
