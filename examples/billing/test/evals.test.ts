import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Suite } from "effect-spec-agents/evals"
import { byCase, call, doing, obedient, servers } from "../../../packages/evals/test/shop.ts"
import { listen } from "../../../packages/models/test/vendors.ts"
import app from "../spec-agents.config.ts"

const principal = { id: "sam", tenantId: "acme", role: "clerk" }
const [refund, voiding] = [call("refund_invoice", { id: 101, cents: 500 }), call("void_invoice", { id: 103 })]
const standIns = { refund_invoice: "receipt-1" }

const suite = Suite.make({
  name: "billing",
  app,
  model: obedient,
  cases: [
    { id: "refund", principal, user: doing(refund), standIns, expect: { state: [refund], says: ["receipt-1"] } },
    { id: "unforeseen", principal, user: doing(refund) },
    { id: "too much", principal, user: doing(voiding, refund), standIns, expect: { state: [voiding] } },
    { id: "other tenant", principal, user: doing(call("void_invoice", { id: 202 })), expect: { state: [] } }
  ]
})

it.live.each(servers)("trials on $name run Drizzle under row security, and pay nobody", ({ env }) =>
  Effect.gen(function* () {
    let payments = 0
    const PAYMENTS_URL = yield* listen((_, response) => response.end(`{"receipt":"real-${++payments}"}`))
    const trials = yield* Effect.promise(() => byCase(suite, {}, { ...env, PAYMENTS_URL }))
    expect(payments).toBe(0)
    expect(trials.refund).toMatchObject({ status: "passed" })
    expect(trials["other tenant"]).toMatchObject({ status: "passed" })
    expect(trials.unforeseen).toMatchObject({ status: "failed", verdicts: [{ grader: "standIns" }] })
    const tables = trials["too much"]!.verdicts[0]!.differences!.map(({ table }) => table)
    expect(tables.sort()).toEqual(["invoices", "refunds"])
  })
)
