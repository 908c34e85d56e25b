import { jsonSchema, type Tool } from "ai"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as ManagedRuntime from "effect/ManagedRuntime"
import type * as Schema from "effect/Schema"
import { type AnySpec, ArgumentLimits, type Mount, type Principal, type SpecRegistry } from "effect-spec-agents"
import { ToolMount } from "effect-spec-agents/interop"
import { approvalOf } from "./internal/approvals.ts"
import { cutAt } from "./internal/nesting.ts"
import { SpecRefusal } from "./SpecRefusal.ts"

/** An AI SDK tool set. Those that `isListed` hides are absent. */
export type Tools<Name extends string> = { readonly [N in Name]: Tool<unknown, Schema.JsonObject> }

/** A registry with its services running. */
export interface SpecTools<Name extends string> {
  /** The `tools` for `generateText`, `streamText` or an agent. Every call is made as this principal. */
  readonly forPrincipal: (principal: Principal, origin?: ToolMount.Origin) => Promise<Tools<Name>>
  /** Interrupts the calls under way, and releases what `make` built. */
  readonly close: () => Promise<void>
}

class Mounted extends Context.Service<Mounted, ToolMount.ToolMount>()("effect-spec-agents/ai-sdk/Mounted") {}

type Runtime = ManagedRuntime.ManagedRuntime<Mounted, unknown>

const toolOf = (
  runtime: Runtime,
  depth: number,
  { spec, inputSchema, needsApproval, call }: ToolMount.MountedTool
): Tool => ({
  description: spec.definition.description,
  // Dispatch reads the arguments. The SDK only copies them into its history, and would overflow its stack on deep ones.
  inputSchema: jsonSchema(inputSchema, { validate: (raw) => ({ success: true, value: cutAt(raw, depth) }) }),
  // The SDK prefers `toolApproval` beside `tools`, but an app can forget that, and this travels with the tool.
  needsApproval: needsApproval ? (raw, { toolCallId }) => runtime.runPromise(needsApproval(raw, toolCallId)) : false,
  execute: async (raw, { toolCallId, messages, abortSignal: signal }) => {
    // A fiber starts before it looks at its signal.
    signal?.throwIfAborted()
    const called = call(raw, toolCallId, approvalOf(toolCallId, messages))
    const result = await runtime.runPromise(Effect.result(called), { signal }).catch((error) => {
      signal?.throwIfAborted()
      throw error
    })
    if (result._tag === "Failure") throw new SpecRefusal(result.failure)
    return result.success
  }
})

/**
 * Serves a registry to the Vercel AI SDK. `app` provides the specs: a Layer, which is built here, or a runtime that
 * the app already has. Make it once, and take tools from it for each request.
 *
 * ```ts
 * const specs = await SpecTools.make(registry, AppLive)
 * await generateText({ model, prompt, tools: await specs.forPrincipal(user) })
 * ```
 */
export const make = async <
  S extends AnySpec,
  Pool = never,
  PoolNeeds = never,
  CallSeeds = never,
  CallNeeds = never,
  R = never
>(
  registry: SpecRegistry<S>,
  app: NoInfer<App<Mount.Needs<S, Pool, PoolNeeds, CallSeeds, CallNeeds, R>>>,
  options: ToolMount.Options<S, Pool, PoolNeeds, CallSeeds, CallNeeds, R> = {}
): Promise<SpecTools<S["definition"]["name"]>> => {
  const services = "contextEffect" in app ? Layer.effectContext(app.contextEffect) : app
  const mounted = Layer.provideMerge(Layer.effect(Mounted, ToolMount.make(registry, options)), services)
  const runtime: Runtime = ManagedRuntime.make(mounted as Layer.Layer<Mounted, unknown>)
  const [toolsOf, { maxDepth }] = await runtime.runPromise(Effect.all([Mounted, ArgumentLimits]))
  const depth = Math.max(maxDepth, 256)
  return {
    forPrincipal: async (principal, origin) => {
      const tools = await runtime.runPromise(toolsOf(principal, origin))
      return Object.fromEntries(tools.map((tool) => [tool.name, toolOf(runtime, depth, tool)])) as Tools<string>
    },
    close: () => runtime.dispose()
  }
}

/** Whatever provides these services. */
export type App<Services> = Layer.Layer<Services, unknown> | ManagedRuntime.ManagedRuntime<Services, unknown>
