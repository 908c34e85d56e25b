import { type ScriptedReply, type ScriptedRequest, scriptedModel } from "effect-spec-agents/testing"
import { z } from "zod"
import { dollars } from "./money"

// This is a script, not a model. It knows the few requests below, so that the shop works without a key.

export const suggestions = [
  "What have I ordered?",
  "Cancel order 1001",
  "Refund $7 of order 1002, a cup was chipped",
  "Help with refunds"
]

const call = (name: string, args: object): ScriptedReply => ({ calls: [{ name, arguments: args }] })

function act(prompt: string): ScriptedReply {
  const id = /order (\d+)/i.exec(prompt)?.[1]
  const amount = /\$(\d+(?:\.\d\d)?)/.exec(prompt)?.[1]
  const query = /^help with (.+)/i.exec(prompt)?.[1]
  if (query) return call("search_help", { query })
  if (id && /^cancel/i.test(prompt)) return call("cancel_order", { id })
  if (id && amount) return call("refund_order", { id, cents: Math.round(Number(amount) * 100), reason: prompt })
  if (/ordered/i.test(prompt)) return call("list_orders", {})
  return `I am a script, and know only these: ${suggestions.join(" · ")}`
}

const Refusal = z.object({ error: z.object({ message: z.string() }) }).transform(({ error }) => error.message)
const Article = z.object({ title: z.string(), body: z.string() }).transform(({ title, body }) => `${title}: ${body}`)
const Order = z
  .object({ id: z.int(), status: z.string(), refundedCents: z.int() })
  .transform(({ id, status, refundedCents }) => `Order ${id} is ${status}, with ${dollars(refundedCents)} refunded.`)
const Page = z.object({ items: z.array(z.union([Order, Article])) }).transform(({ items }) => items.join("\n"))
const InWords = z.union([Refusal, Order, Page])

function reply({ prompt, results: [last] }: ScriptedRequest): ScriptedReply {
  // What staff decide after the chat has gone on comes as a notice, whose last line is the result.
  const notice = /^A notice from the system.*\n(.+)$/m.exec(prompt)?.[1]
  const result = last?.result ?? (notice && JSON.parse(notice))
  return result ? InWords.parse(result) || "I found nothing." : act(prompt)
}

export const script = scriptedModel(reply, { keep: 0 })
