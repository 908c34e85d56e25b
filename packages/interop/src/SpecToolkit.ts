import * as Tool from "effect/ai/Tool"
import * as Toolkit from "effect/ai/Toolkit"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type { JsonSchema } from "effect/JsonSchema"
import type * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import type { Scope } from "effect/Scope"
import { type AnySpec, type Mount, type Principal, Refusal, type SpecRegistry } from "effect-spec-agents"
import * as ToolMount from "./ToolMount.ts"

/** A spec as an `effect/ai` tool. It gives the `agent` audience's JSON, or `{ error }` flagged as a failure. */
export type SpecTool<Name extends string> = Tool.Dynamic<
  Name,
  {
    readonly parameters: JsonSchema
    readonly success: Schema.Codec<Schema.JsonObject>
    readonly failure: typeof Refusal.Body
    readonly failureMode: "return"
  },
  never,
  "server"
>

/** The tools by name. Those that `isListed` hides are absent. */
export type Tools<Name extends string> = { readonly [N in Name]: SpecTool<N> }

/** One principal's toolkit, and the handlers that call as that principal. */
export interface Bound<Name extends string> {
  readonly toolkit: Toolkit.Toolkit<Tools<Name>>
  readonly handlers: Layer.Layer<Tool.HandlersFor<Tools<Name>>>
}

/** A registry, ready to be given to `LanguageModel` or `Chat`. */
export interface SpecToolkit<Name extends string> {
  readonly forPrincipal: (principal: Principal, origin?: ToolMount.Origin) => Effect.Effect<Bound<Name>>
}

const toolOf = ({ name, spec: { definition }, inputSchema, needsApproval }: ToolMount.MountedTool) =>
  // With JSON Schema for parameters, `effect/ai` leaves the reading of arguments to dispatch.
  Tool.dynamic(name, {
    description: definition.description,
    parameters: inputSchema,
    success: Schema.JsonObject,
    failure: Refusal.Body,
    failureMode: "return",
    needsApproval: needsApproval && ((raw, { toolCallId }) => needsApproval(raw, toolCallId))
  })
    .annotate(Tool.Readonly, definition.kind !== "service")
    .annotate(Tool.Destructive, definition.destructive)
    .annotate(Tool.Idempotent, definition.idempotent)
    .annotateMerge(definition.summary === undefined ? Context.empty() : Context.make(Tool.Title, definition.summary))

const handlerOf =
  ({ call }: ToolMount.MountedTool) =>
  (raw: unknown, { toolCallId }: { readonly toolCallId?: string | undefined }) =>
    Effect.mapError(call(raw, toolCallId), ({ error }) => ({ error }))

const bind = <Name extends string>(tools: ReadonlyArray<ToolMount.MountedTool>): Bound<Name> => {
  const toolkit = Toolkit.make(...tools.map(toolOf))
  const handlers = toolkit.toLayer(Object.fromEntries(tools.map((tool) => [tool.name, handlerOf(tool)])))
  return { toolkit, handlers } as never
}

/**
 * Serves a registry to `effect/ai`. Make it once, and take a toolkit from it for each principal.
 *
 * ```ts
 * const specs = yield* SpecToolkit.make(registry)
 * const { toolkit, handlers } = yield* specs.forPrincipal(user)
 * yield* LanguageModel.generateText({ prompt, toolkit }).pipe(Effect.provide(handlers))
 * ```
 */
export const make = <
  S extends AnySpec,
  Pool = never,
  PoolNeeds = never,
  CallSeeds = never,
  CallNeeds = never,
  R = never
>(
  registry: SpecRegistry<S>,
  options: ToolMount.Options<S, Pool, PoolNeeds, CallSeeds, CallNeeds, R> = {}
): NoInfer<
  Effect.Effect<
    SpecToolkit<S["definition"]["name"]>,
    never,
    Mount.Needs<S, Pool, PoolNeeds, CallSeeds, CallNeeds, R> | Scope
  >
> =>
  Effect.map(ToolMount.make(registry, options), (toolsOf) => ({
    forPrincipal: (principal, origin) => Effect.map(toolsOf(principal, origin), bind<S["definition"]["name"]>)
  }))
