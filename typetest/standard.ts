import { toStandardJsonSchema } from "@valibot/to-json-schema"
import { type } from "arktype"
import { type Effect, Schema } from "effect"
import { Paging, Presenter, SelectorSpec, ServiceSpec, Unrestricted } from "effect-spec-agents"
import { Agent } from "effect-spec-agents/agent"
import { Tool } from "effect-spec-agents/tools"
import * as v from "valibot"
import { expectTypeOf } from "vitest"
import { z } from "zod"

const description = "A spec."
const Out = z.object({ id: z.string(), total: z.number().transform(String).pipe(z.string()) })

// A caller gives the library's input type, and the service gets its output type. A presenter is the same way round.
class Pay extends ServiceSpec<Pay>()("pay", {
  description,
  reads: z.object({ id: z.string().transform(Number), tip: z.int().default(0), by: z.string() }),
  serverArguments: { bound: { by: ({ principal }) => principal.id } },
  presenter: Out
})
  .permissions(Unrestricted)
  .service(async ({ args }) => {
    expectTypeOf(args).toEqualTypeOf<{ id: number; tip: number; by: string }>()
    return { id: "a", total: args.tip, more: true }
  }) {}

const paid = Pay.dispatch({ id: "1" })
expectTypeOf<Effect.Success<typeof paid>>().toEqualTypeOf<{ id: string; total: string }>()
expectTypeOf<Effect.Services<typeof paid>>().toEqualTypeOf<Pay>()
// @ts-expect-error The caller gives the text.
Pay.dispatch({ id: 1 })
// @ts-expect-error It is bound.
Pay.dispatch({ id: "1", by: "bob" })

ServiceSpec()("wrong", { description, presenter: Out })
  .permissions(Unrestricted)
  // @ts-expect-error The row lacks a total.
  .service(async () => ({ id: "a" }))
// @ts-expect-error No read has this name.
ServiceSpec()("wrong", { description, reads: z.object({ id: z.string() }), serverArguments: { withheld: ["di"] } })
// @ts-expect-error Reads are an object.
ServiceSpec()("wrong", { description, reads: z.string() })
// @ts-expect-error They are one schema.
ServiceSpec()("wrong", { description, reads: { id: z.string() } })
// @ts-expect-error Valibot describes a schema only through toStandardJsonSchema.
ServiceSpec()("wrong", { description, reads: v.object({ id: v.string() }) })

class List extends SelectorSpec<List>()("list", {
  kind: "list",
  description,
  reads: { shop: Schema.String },
  filters: toStandardJsonSchema(v.object({ least: v.optional(v.number(), 0) })),
  shapes: type({ unit: "string = 'kg'" }),
  presenter: Presenter.make(
    type({ text: "string" }),
    (row: number, { shapes }: Presenter.PresenterInput<{ unit: string }>) => ({ text: row + shapes.unit })
  )
})
  .selector((args) => {
    expectTypeOf(args).toEqualTypeOf<{ readonly shop: string; least: number }>()
    return Paging.fromArray([args.least])
  })
  .permissions(Unrestricted) {}

const listed = List.dispatch({ shop: "a", unit: "g", limit: 1 })
expectTypeOf<Effect.Success<typeof listed>["items"][number]>().toEqualTypeOf<{ text: string }>()
// @ts-expect-error The map must give what the schema takes.
Presenter.make(Out, (total: number) => ({ id: 1, total }))

const Add = Tool.make("add", {
  description,
  parameters: z.object({ n: z.int().default(1) }),
  success: Out,
  handler: async ({ n }) => ({ id: "a", total: n })
})
expectTypeOf(Add).toEqualTypeOf<Tool.Tool<never>>()
// @ts-expect-error The result lacks a total.
Tool.make("wrong", { description, success: Out, handler: async () => ({ id: "a" }) })

const answered = Agent.make("triage", { outputSchema: Out }).handle("Hello")
type Completed = Extract<Effect.Success<typeof answered>, { status: "completed" }>
expectTypeOf<Completed["output"]>().toEqualTypeOf<{ id: string; total: string }>()
