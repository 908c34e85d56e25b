import { once } from "node:events"
import { createServer } from "node:http"
import { json } from "node:stream/consumers"
import { Context, Effect, Layer, Schema } from "effect"
import { Payments, Payout } from "./Payments.ts"

/** It declines anything larger. */
export const largestRefund = 100_000

/** Runs between a payment and its answer. If it throws, the answer is lost. */
export type Interlude = (payout: Payout, isRepeat: boolean) => unknown

const listen = async (interlude: Interlude) => {
  const paid = new Map<string, Payout & { readonly receipt: string }>()
  const server = createServer(async (request, response) => {
    try {
      const key = Schema.decodeUnknownSync(Schema.NonEmptyString)(request.headers["idempotency-key"])
      const payout = Schema.decodeUnknownSync(Payout)(await json(request))
      if (payout.cents > largestRefund) return void response.writeHead(402).end()
      const isRepeat = paid.has(key)
      if (!isRepeat) paid.set(key, { ...payout, receipt: `re_${paid.size + 1}` })
      await interlude(payout, isRepeat)
      response.end(JSON.stringify(paid.get(key)))
    } catch {
      response.destroy()
    }
  })
  await once(server.listen(0, "127.0.0.1"), "listening")
  const { port } = Schema.decodeUnknownSync(Schema.Struct({ port: Schema.Int }))(server.address())
  return { url: `http://127.0.0.1:${port}`, paid, server }
}

/** A stand-in for a payment provider, on loopback. It moves no money. Like a real one, it pays each key once. */
export class StandInProvider extends Context.Service<
  StandInProvider,
  { readonly url: string; readonly paid: ReadonlyMap<string, Payout & { readonly receipt: string }> }
>()("billing/StandInProvider") {
  /** The stand-in, and `Payments` pointed at it. */
  static readonly layer = (interlude: Interlude = () => {}) =>
    Layer.provideMerge(
      Layer.unwrap(StandInProvider.useSync(({ url }) => Payments.layer(url))),
      Layer.effect(
        StandInProvider,
        Effect.acquireRelease(
          Effect.promise(() => listen(interlude)),
          ({ server }) => Effect.sync(() => server.close().closeAllConnections())
        )
      )
    )
}
