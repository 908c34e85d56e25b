import { expect, layer } from "@effect/vitest"
import { Effect, References, Schema } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import { Mount, SelectorSpec, SpecRegistry } from "effect-spec-agents"
import { AgentStore, DecideApproval, ListApprovals, Runs, UsageTracker } from "effect-spec-agents/agent"
import { assertIsolation } from "effect-spec-agents/testing"
import { IsStaff } from "../src/Access.ts"
import { Allowance, Assistant, Planner, specs } from "../src/Billing.ts"
import { UpdateCustomer } from "../src/Customers.ts"
import { ListInvoices } from "../src/Invoices.ts"
import { completePending } from "../src/PendingRefunds.ts"
import { RefundInvoice } from "../src/Refunds.ts"
import { largestRefund } from "../src/StandInProvider.ts"
import { Db } from "../src/Tables.ts"
import { asClerk, asManager, clerk, lostCents, model, newTenant, paymentsFor, TestApp } from "./app.ts"
import { isPooled, Owner } from "./deployment.ts"

const twoTenants = Effect.all([newTenant(), newTenant()])
const atOnce = { concurrency: "unbounded" } as const
const tagOf = <A, E extends { readonly _tag: string }, R>(effect: Effect.Effect<A, E, R>) =>
  Effect.match(effect, { onFailure: ({ _tag }) => _tag, onSuccess: () => "answered" })
const refundedOf = (id: number) =>
  Owner.use((sql) => sql<{ cents: number }>`select refunded_cents as cents from invoices where id = ${id}`).pipe(
    Effect.map(([row]) => row?.cents)
  )

/** It leaks: `members` has no policy, and the query forgets the tenant. */
class GetMember extends SelectorSpec<GetMember>()("get_member", {
  kind: "one",
  description: "A colleague.",
  reads: { id: Schema.String },
  presenter: Schema.Struct({ id: Schema.String, role: Schema.String })
})
  .selector(({ id }) => Db.use((db) => db.query.members.findFirst({ where: (row, { eq }) => eq(row.id, id) })))
  .permissions(IsStaff) {}

layer(TestApp, { excludeTestServices: true, timeout: "2 minutes" })(
  isPooled ? "through PgBouncer" : "embedded",
  (it) => {
    if (isPooled) {
      it.effect("the app's role owns no table, and reads no invoice outside a dispatch", () =>
        Effect.gen(function* () {
          const sql = yield* SqlClient
          expect(yield* sql`select tablename from pg_tables where tableowner = current_user`).toEqual([])
          yield* ListInvoices.dispatch({}).pipe(asClerk("acme"))
          const reads = yield* Effect.all(
            Array.from({ length: 8 }, () => Effect.flip(sql`select from invoices`)),
            atOnce
          )
          expect(reads.map(({ reason }) => reason._tag)).toEqual(Array(8).fill("AuthorizationError"))
        })
      )
    }

    it.effect("two tenants page through their own invoices at once, while more are added", () =>
      Effect.gen(function* () {
        const sql = yield* Owner
        yield* Effect.forEach(
          yield* twoTenants,
          Effect.fnUntraced(function* ({ id, customer, invoices }) {
            const first = yield* ListInvoices.dispatch({ limit: 2 }).pipe(asClerk(id))
            yield* sql`insert into invoices values (${id}, ${customer + 9}, ${customer}, 'open', 1)`
            const rest = yield* ListInvoices.dispatch({ cursor: first.nextCursor! }).pipe(asClerk(id))
            expect([...first.items, ...rest.items].map((invoice) => invoice.id)).toEqual(invoices.toReversed())
          }),
          atOnce
        )
      })
    )

    it.effect("a partial update keeps what is left out, and null removes the phone", () =>
      Effect.gen(function* () {
        const { id, customer } = yield* newTenant()
        const update = (changes: object) => UpdateCustomer.dispatch({ id: customer, ...changes }).pipe(asClerk(id))
        expect(yield* update({ name: "New" })).toMatchObject({ email: "old@shop.example", phone: "555-0100" })
        expect(yield* update({ phone: null })).toMatchObject({ name: "New", phone: null })
        expect(yield* tagOf(update({}))).toBe("ServiceValidationError")
      })
    )

    it.effect("a declined refund gives its amount back, and the job completes one whose answer was lost", () =>
      Effect.gen(function* () {
        const { id, invoices } = yield* newTenant()
        const refund = (cents: number) =>
          Effect.flip(RefundInvoice.dispatch({ id: invoices[0], cents })).pipe(asManager(id))
        expect(yield* refund(largestRefund + 1)).toMatchObject({ _tag: "Declined" })
        expect(yield* refund(lostCents)).toMatchObject({ code: "outcome_unknown" })
        yield* completePending(0)
        const states = yield* Owner.use((sql) => sql`select state from refunds where tenant_id = ${id} order by cents`)
        expect(states).toEqual([{ state: "settled" }, { state: "refused" }])
        expect([yield* paymentsFor(invoices[0]), yield* refundedOf(invoices[0])]).toEqual([[lostCents], lostCents])
      }).pipe(Effect.provideService(References.MinimumLogLevel, "None"))
    )

    it.effect("one user id in two tenants shares no conversation or approval", () =>
      Effect.gen(function* () {
        const [a, b] = yield* twoTenants
        const ask = ({ id, invoices }: typeof a) =>
          Assistant.handle(`Refund 500 cents of invoice ${invoices[0]}`).pipe(asClerk(id))
        const [ofA, ofB] = yield* Effect.all([ask(a), ask(b)], atOnce)
        const { conversations } = yield* AgentStore
        for (const [{ id }, own, other] of [
          [a, ofA, ofB],
          [b, ofB, ofA]
        ] as const) {
          expect(yield* Effect.flatMap(conversations.list, ({ count }) => count).pipe(asClerk(id))).toBe(1)
          expect(yield* tagOf(conversations.messages(other.conversationId)).pipe(asClerk(id))).toBe("NotFound")
          expect(yield* tagOf(Runs.get(other.runId)).pipe(asClerk(id))).toBe("NotFound")
          const inbox = yield* ListApprovals.dispatch({}).pipe(asManager(id))
          expect(inbox.items.map((approval) => approval.id)).toEqual([own.approvals[0]!.id])
          const decision = DecideApproval.dispatch({ id: other.approvals[0]!.id, approve: true })
          expect(yield* tagOf(decision).pipe(asManager(id))).toBe("NotFound")
        }
      })
    )

    it.effect("one user id in two tenants shares no cache entry", () =>
      Effect.gen(function* () {
        const [a, b] = yield* twoTenants
        const show = Effect.map(Assistant.handle(`Show customer ${a.customer}`), ({ text }) => text)
        expect(yield* show.pipe(asClerk(a.id))).toContain("old@shop.example")
        yield* Owner.use((sql) => sql`update customers set email = 'new@shop.example' where id = ${a.customer}`)
        const [cached, other] = yield* Effect.all([show.pipe(asClerk(a.id)), show.pipe(asClerk(b.id))], atOnce)
        expect(cached).toContain("old@shop.example")
        expect(other).toContain("not_found")
      })
    )

    it.effect("one user id in two tenants shares no idempotency key or audit record", () =>
      Effect.gen(function* () {
        const [tenants, mount, { audit }] = [yield* twoTenants, yield* Mount.make(specs, "http"), yield* AgentStore]
        const refund = (id: number) => mount.call("refund_invoice", { id, cents: 500 }, { idempotencyKey: "same" })
        yield* Effect.forEach(
          tenants,
          ({ id, invoices: [invoice] }) =>
            Effect.gen(function* () {
              const first = yield* refund(invoice)
              expect(first).toMatchObject({ invoiceId: invoice, state: "settled" })
              expect([yield* refund(invoice), yield* paymentsFor(invoice)]).toEqual([first, [500]])
            }).pipe(asManager(id)),
          atOnce
        )
        for (const { id, invoices } of tenants) {
          const log = yield* audit.list({ ownerId: "maya" }).pipe(asManager(id))
          const records = yield* log.slice({ offset: 0, limit: 10, ordering: [] })
          expect(records.map((record) => record.arguments)).toEqual(Array(2).fill({ id: invoices[0], cents: 500 }))
        }
      })
    )

    it.effect("one user id in two tenants shares no memory or budget", () =>
      Effect.gen(function* () {
        const [a, b] = yield* twoTenants
        yield* Assistant.handle("Remember tone: very brief").pipe(asClerk(a.id))
        expect((yield* UsageTracker.ofBudget(Allowance).pipe(asClerk(a.id)))?.spent).toBeGreaterThan(0)
        expect((yield* UsageTracker.ofBudget(Allowance).pipe(asClerk(b.id)))?.spent).toBe(0)
        const sent = Effect.map(Assistant.handle("Hello"), () => JSON.stringify(model.requests.at(-1)?.messages))
        expect(yield* sent.pipe(asClerk(a.id))).toContain("very brief")
        expect(yield* sent.pipe(asClerk(b.id))).not.toContain("very brief")
      })
    )

    const fixtures = {
      owner: clerk("acme"),
      otherTenant: clerk("globex"),
      otherUser: { id: "guest", tenantId: "acme" },
      specs: {
        list_invoices: { arguments: {} },
        void_invoice: { arguments: { id: 103 } },
        get_customer: { arguments: { id: 1 } },
        update_customer: { arguments: { id: 1, name: "Harbour" } },
        refund_invoice: { arguments: { id: 101, cents: 500 } }
      }
    }

    it.effect("no spec answers an outsider, and asking pays nothing", () =>
      Effect.gen(function* () {
        yield* assertIsolation(specs, fixtures)
        expect([yield* paymentsFor(101), yield* refundedOf(101)]).toEqual([[], 0])
      })
    )

    it.effect("assertIsolation names a spec that was made to leak, and no other", () =>
      Effect.gen(function* () {
        yield* Owner.use((sql) => sql`grant select on members to billing_tenant`)
        const failure = yield* assertIsolation(specs.merge(SpecRegistry.make(GetMember)), {
          ...fixtures,
          specs: { ...fixtures.specs, get_member: { arguments: { id: "maya" } } }
        }).pipe(Effect.provide(GetMember.layer), Effect.flip)
        expect(failure.message).toBe("get_member, as otherTenant: it answered; narrow its lookup or its permissions.")
      })
    )

    /** Has three writes planned and approved, and gives the way to apply them and to read their rows. */
    const approvedPlan = Effect.gen(function* () {
      const [{ id, customer, invoices }, sql] = [yield* newTenant("open"), yield* Owner]
      const rows = sql`
      select email, array(select status from invoices where tenant_id = ${id} order by id) as statuses
      from customers where id = ${customer}`
      const steps = `Set the email of customer ${customer} to new@shop.example; void invoice ${invoices[0]}; void invoice ${invoices[1]}`
      const { runId, approvals } = yield* Planner.handle(`${steps}; apply the plan`).pipe(asClerk(id))
      expect(approvals.map(({ preview }) => preview?.changes.map(({ tool }) => tool))).toEqual([
        ["update_customer", "void_invoice", "void_invoice"]
      ])
      yield* Planner.decide(approvals[0]!.id, { approve: true }).pipe(asClerk(id))
      expect(yield* rows).toEqual([{ email: "old@shop.example", statuses: ["open", "open", "open"] }])
      return { apply: Planner.resume(runId).pipe(asClerk(id)), rows, third: invoices[1] }
    })

    it.effect("a plan whose third write is refused changes nothing, while another tenant's commits whole", () =>
      Effect.gen(function* () {
        const [refused, whole] = yield* Effect.all([approvedPlan, approvedPlan], atOnce)
        yield* Owner.use((sql) => sql`update invoices set status = 'paid' where id = ${refused.third}`)
        const [{ text }] = yield* Effect.all([refused.apply, whole.apply], atOnce)
        expect(text).toContain("Only an open invoice can be voided.")
        expect(yield* refused.rows).toEqual([{ email: "old@shop.example", statuses: ["open", "paid", "open"] }])
        expect(yield* whole.rows).toEqual([{ email: "new@shop.example", statuses: ["void", "void", "open"] }])
      })
    )

    it.effect("an invoice that changes between approval and execution is asked about again", () =>
      Effect.gen(function* () {
        const {
          id,
          invoices: [invoice]
        } = yield* newTenant()
        const approve = (approvalId: string) =>
          DecideApproval.dispatch({ id: approvalId, approve: true }).pipe(asManager(id))
        const shown = (before: number, after: number) => [
          { preview: { changes: [{ before: { refundedCents: before }, after: { refundedCents: after } }] } }
        ]
        const inbox = Effect.map(ListApprovals.dispatch({}), ({ items }) => items).pipe(asManager(id))

        const { runId, approvals } = yield* Assistant.handle(`Refund 500 cents of invoice ${invoice}`).pipe(asClerk(id))
        expect(yield* inbox).toMatchObject(shown(0, 500))
        expect(yield* tagOf(DecideApproval.dispatch({ id: approvals[0]!.id, approve: true })).pipe(asClerk(id))).toBe(
          "NotPermitted"
        )
        yield* approve(approvals[0]!.id)
        yield* RefundInvoice.dispatch({ id: invoice, cents: 2000 }).pipe(asManager(id))

        const again = yield* Assistant.resume(runId).pipe(asClerk(id))
        expect([again.status, yield* paymentsFor(invoice)]).toEqual(["awaiting_approval", [2000]])
        expect(yield* inbox).toMatchObject(shown(2000, 2500))

        yield* approve(again.approvals[0]!.id)
        const { status } = yield* Assistant.resume(runId).pipe(asClerk(id))
        expect([status, yield* paymentsFor(invoice), yield* refundedOf(invoice)]).toEqual([
          "completed",
          [2000, 500],
          2500
        ])
      })
    )
  }
)
