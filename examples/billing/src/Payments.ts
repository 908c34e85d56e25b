import { Context, Layer, Schema } from "effect"

/** The provider has said that it paid nothing. */
export class Declined extends Schema.TaggedError<Declined>()("Declined", { message: Schema.String }) {}

export const Payout = Schema.Struct({ invoiceId: Schema.Int, cents: Schema.Int })
export type Payout = typeof Payout.Type

const readReceipt = Schema.decodeUnknownSync(Schema.Struct({ receipt: Schema.String }))

/** The payment provider's client: plain `fetch`. */
export class Payments extends Context.Service<
  Payments,
  { readonly refund: (key: string, payout: Payout, signal: AbortSignal) => Promise<string> }
>()("billing/Payments") {
  static readonly layer = (url: string) =>
    Layer.succeed(Payments, {
      refund: async (key, { invoiceId, cents }, signal) => {
        const response = await fetch(new URL("/refunds", url), {
          method: "POST",
          headers: { "content-type": "application/json", "idempotency-key": key },
          body: JSON.stringify({ invoiceId, cents }),
          signal
        })
        // Only this answer is certain. After any other failure the money may have left.
        if (response.status === 402) throw new Declined({ message: "The payment provider declined the refund." })
        if (!response.ok) throw new Error(`The payment provider answered ${response.status}.`)
        return readReceipt(await response.json()).receipt
      }
    })
}
