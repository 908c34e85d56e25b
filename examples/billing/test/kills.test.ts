import { type ChildProcess, spawn } from "node:child_process"
import { once } from "node:events"
import { setTimeout as sleep } from "node:timers/promises"
import { expect, it } from "@effect/vitest"
import { Effect, Random } from "effect"
import { built } from "../../../packages/testing/test/built.ts"
import { StandInProvider } from "../src/StandInProvider.ts"
import { AppUrl, isPooled, onPostgres, Owner } from "./deployment.ts"
import type { Work } from "./refunder.ts"

const program = "examples/billing/test/refunder.ts"
const build = isPooled ? await built(program, "examples/billing/src/*.ts") : undefined

const [refundsEach, killsEach, cents] = [100, 5, 100]
const seed = process.env.SEED ?? "billing"

/** A tenant's process is killed `millis` after the provider has made that many payments for it. */
interface Kill {
  payments: number
  readonly millis: number
}

const tenants = [
  { tenantId: "acme", customer: 1, firstInvoice: 1000 },
  { tenantId: "globex", customer: 2, firstInvoice: 2000 }
]
const doomed = new Map<number, { readonly child: ChildProcess; readonly kill: Kill }>()
let repeats = 0

const provider = StandInProvider.layer(async ({ invoiceId }, isRepeat) => {
  if (isRepeat) return void repeats++
  const { child, kill } = doomed.get(invoiceId - (invoiceId % 1000)) ?? {}
  if (!child || !kill || --kill.payments !== 0) return
  const killed = sleep(kill.millis).then(() => child.kill("SIGKILL"))
  // With no delay the answer waits too, so the process is sure to die between a payment and its record.
  if (kill.millis === 0) await killed
})

const start = Effect.acquireRelease(
  Effect.sync(() =>
    spawn(process.execPath, build!.argsOf(program), { stdio: ["ignore", "inherit", "inherit", "ipc"] })
  ),
  (child) => Effect.sync(() => child.kill("SIGKILL"))
)

/** Sends a tenant's refunds as a client would, again under the same key until answered. Gives how each process ended. */
const refundAll = Effect.fnUntraced(function* ({ tenantId, customer, firstInvoice }: (typeof tenants)[number]) {
  const [sql, databaseUrl, { url: paymentsUrl }] = [yield* Owner, yield* AppUrl, yield* StandInProvider]
  const waiting = new Set(Array.from({ length: refundsEach }, (_, index) => firstInvoice + index))
  yield* sql`
    insert into invoices select ${tenantId}, id, ${customer}, 'paid', 10000
    from generate_series(${firstInvoice}::int, ${firstInvoice + refundsEach - 1}::int) as id`

  const endings: Array<unknown> = []
  for (let life = 0; life <= killsEach; life++) {
    const child = yield* start
    const payments = yield* Random.nextIntBetween(4, 12)
    const millis = life % 3 === 0 ? 0 : yield* Random.nextIntBetween(1, 25)
    if (life < killsEach) doomed.set(firstInvoice, { child, kill: { payments, millis } })
    child.on("message", (message: "ready" | { id: number; isDone: boolean }) => {
      if (message === "ready") {
        return child.send({ databaseUrl, paymentsUrl, tenantId, cents, invoices: [...waiting] } satisfies Work)
      }
      // One that is under way goes to the back: its repeat would only wait for the dead process's lease.
      if (waiting.delete(message.id) && !message.isDone) waiting.add(message.id)
    })
    const [code, signal] = yield* Effect.promise(() => once(child, "close"))
    endings.push(signal ?? code)
  }
  return { endings, unanswered: [...waiting] }
})

it.live.runIf(isPooled)(
  `with processes killed at random instants, the provider pays each of 200 refunds once (seed ${seed})`,
  () =>
    Effect.gen(function* () {
      const outcomes = yield* Effect.forEach(
        tenants,
        (tenant) => Random.withSeed(refundAll(tenant), `${seed}/${tenant.tenantId}`),
        { concurrency: "unbounded" }
      )
      expect(outcomes).toEqual(
        tenants.map(() => ({ endings: [...Array(killsEach).fill("SIGKILL"), 0], unanswered: [] }))
      )

      const paid = [...(yield* StandInProvider).paid].map(([key, payment]) => ({ key, ...payment }))
      expect([paid.length, new Set(paid.map(({ invoiceId }) => invoiceId)).size]).toEqual([200, 200])
      const recorded = yield* Owner.use(
        (sql) => sql`
          select key, invoice_id as "invoiceId", refunds.cents, receipt, state, refunded_cents as refunded
          from refunds join invoices on id = invoice_id and invoices.tenant_id = refunds.tenant_id order by id`
      )
      expect(recorded).toEqual(
        paid
          .toSorted((a, b) => a.invoiceId - b.invoiceId)
          .map((payment) => ({ ...payment, cents, state: "settled", refunded: cents }))
      )
      expect(repeats).toBeGreaterThanOrEqual(4)
    }).pipe(Effect.provide([onPostgres, provider])),
  600_000
)
