import { describe, expect, layer } from "@effect/vitest"
import { Context, Effect, Layer, Logger, Schema } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import { Permission, ServiceSpec } from "effect-spec-agents"
import { Agent, Plan } from "effect-spec-agents/agent"
import { layerPrincipal, scriptedModel } from "effect-spec-agents/testing"
import { Guard, SpecToolset } from "effect-spec-agents/tools"
import { databases } from "../../store/test/databases.ts"
import { allResults, call, calls } from "./shop.ts"

const Confined = Context.Reference("Confined", { defaultValue: () => false })
const mails: Array<{ readonly to: string; readonly isConfined: boolean }> = []
const Balance = Schema.Struct({ cents: Schema.Int })
const inSql = (text: string) =>
  SqlClient.use((sql) => Effect.map(sql.unsafe<typeof Balance.Type>(text), ([row]) => row!))
const balance = inSql("select cents from account")
const addOne = inSql("update account set cents = cents + 1 returning cents")

/** It has not opted in to previews, and sends mail. */
class Pay extends ServiceSpec<Pay>()("pay", { description: "Pay.", reads: { to: Schema.String } })
  .permissions(Permission.make(({ args }: { args: { to: string } }) => args.to !== "nobody"))
  .service(({ args }) =>
    Effect.tap(
      addOne,
      Confined.useSync((isConfined) => mails.push({ to: args.to, isConfined }))
    )
  ) {}

class Charge extends ServiceSpec<Charge>()("charge", { description: "Charge.", presenter: Balance })
  .instance(() => balance)
  .permissions(Permission.SignedIn)
  .preview()
  .service(() => addOne) {}

const specs = SpecToolset.make({ pay: Pay, charge: Charge })
const pay = (to: string) => call("pay", { to })

/** Gathers a plan, does `meanwhile`, approves it, and gives what the model was told and how much was written. */
const planning = Effect.fnUntraced(function* (steps, settings: object = {}, meanwhile = () => {}) {
  const { capabilities = [], ...others } = settings
  const agent = Agent.make("planner", { toolsets: [specs], ...others, capabilities: [...capabilities, Plan.make()] })
  const [model, before] = [scriptedModel([calls(...steps, call("apply_plan")), "Done."]), yield* balance]
  mails.length = 0
  const { runId, approvals } = yield* Effect.provide(agent.handle("Go."), model.layer)
  expect([mails, yield* balance]).toEqual([[], before])
  meanwhile()
  yield* agent.decide(approvals[0]!.id, { approve: true })
  expect((yield* Effect.provide(agent.resume(runId), model.layer)).status).toBe("completed")
  return { told: allResults(model), written: (yield* balance).cents - before.cents }
})

describe.each(databases)("$name", (database) => {
  const Table = Layer.effectDiscard(inSql("create table account as select 0 as cents"))
  const App = Layer.mergeAll(Pay.layer, Charge.layer, Table, Guard.layerMemory, Logger.layer([]), layerPrincipal("ada"))

  layer(Layer.provideMerge(App, database.layer), { excludeTestServices: true })((it) => {
    it.effect("a step without a preview is checked when it is gathered, and first runs when the plan is applied", () =>
      Effect.gen(function* () {
        const { told, written } = yield* planning([call("charge"), pay("a"), pay("nobody"), pay("b")])
        expect(told.slice(1)).toMatchObject([
          { _note: expect.stringContaining("no preview") },
          { error: { code: "not_permitted" } },
          {},
          { applied: 3 }
        ])
        expect([mails.map(({ to }) => to), written]).toEqual([["a", "b"], 3])
      })
    )

    it.effect("a plan whose unseen step changes a later preview ends, and does not ask for ever", () =>
      Effect.gen(function* () {
        const { told, written } = yield* planning([pay("a"), call("charge")])
        expect([told.at(-1), written]).toMatchObject([{ error: { code: "not_plannable" } }, 0])
      })
    )

    for (const place of ["toolset", "capability"]) {
      it.effect(`the guards of a ${place} are asked again before a plan is applied`, () =>
        Effect.gen(function* () {
          const blocked = new Set<unknown>()
          const guard = Guard.validate(({ to }) => !blocked.has(to) || "This payee is blocked.")
          const settings =
            place === "toolset"
              ? { toolsets: [Guard.toolset(specs, guard)] }
              : { capabilities: [Guard.capability(guard)] }
          const { told, written } = yield* planning([pay("a"), pay("b")], settings, () => void blocked.add("b"))
          const message = expect.stringMatching(/Step 2 of the plan \(pay\) is refused: This payee is blocked/)
          expect([told.at(-1), mails, written]).toMatchObject([{ error: { message } }, [], 0])
        })
      )
    }

    it.effect("a step counts once against a rate limit, and is confined when it is applied", () =>
      Effect.gen(function* () {
        const confining = { check: () => Effect.void, confine: Effect.provideService(Confined, true) }
        const guarded = Guard.toolset(specs, Guard.rateLimit({ limit: 1, window: "1 hour" }), confining)
        yield* planning([pay("a")], { toolsets: [guarded] })
        expect(mails).toEqual([{ to: "a", isConfined: true }])
      })
    )
  })
})
