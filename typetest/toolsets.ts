// Needs flow through the builder, the registry and every combinator.
import { Context, Effect, Schema } from "effect"
import type { Capability } from "effect-spec-agents/agent"
import { Validation } from "effect-spec-agents/middleware"
import { AgentDeps, RunContext, type Tool, ToolBuilder, ToolRegistry, Toolset } from "effect-spec-agents/tools"
import { expectTypeOf } from "vitest"

class Notes extends Context.Service<Notes, { readonly text: string }>()("Notes") {}
class Flags extends Context.Service<Flags, { readonly on: boolean }>()("Flags") {}
class Bounced extends Schema.TaggedError<Bounced>()("Bounced", {}) {}

const builder = ToolBuilder.make("a", "A.").parameter("at", Schema.Date).parameter("n", Schema.optionalKey(Schema.Int))
const read = builder.handler(({ at, n }) => {
  expectTypeOf([at, n] as const).toEqualTypeOf<readonly [Date, number | undefined]>()
  return Effect.all([Notes, RunContext])
})
expectTypeOf(read).toEqualTypeOf<Tool.Tool<Notes>>()
builder.errors(Bounced).handler(() => new Bounced())
// @ts-expect-error The error is not declared.
builder.handler(() => new Bounced())
// @ts-expect-error The result does not fit.
builder.success(Schema.Struct({ id: Schema.Int })).handler(() => Effect.succeed({ id: "1" }))

const notes = Toolset.make("notes", [read])
const flags = Toolset.make("flags", [builder.handler(() => Flags)])
type Both = Toolset.Toolset<Notes | Flags>
expectTypeOf(Toolset.combined(notes, flags)).toEqualTypeOf<Both>()
expectTypeOf(
  Toolset.wrapped((next) => Effect.andThen(Effect.all([Flags, RunContext]), next), notes)
).toEqualTypeOf<Both>()
expectTypeOf(Toolset.prepared(() => Effect.as(Effect.all([Flags, AgentDeps]), true), notes)).toEqualTypeOf<Both>()
expectTypeOf(ToolRegistry.make(read).merge(flags)).toEqualTypeOf<ToolRegistry.ToolRegistry<Notes | Flags>>()
expectTypeOf(Validation.make({ check: () => Flags.useSync(({ on }) => on) })).toEqualTypeOf<
  Capability.Capability<Flags>
>()
