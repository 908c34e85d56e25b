import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { AnySpec, Mount, ServerArguments } from "effect-spec-agents"
import { invoke, type NamedSpec, newCaller, serverArgumentsByName } from "#kernel"
import { RunContext, type RunInfo } from "../RunContext.ts"
import type { SpecToolsetOptions, ToolInRun } from "./toolsetOptions.ts"
import { callOf } from "./callOf.ts"

/** The options that an app sets for its specs on every surface. */
export interface AppOptions extends Mount.Options<AnySpec, never, never, never, never, never> {
  readonly specs: ReadonlyArray<AnySpec>
}

/** `App.make` provides them, and each toolset that serves one of those specs reads them as it is mounted. */
export const AppOptions: Context.Reference<AppOptions | undefined> = Context.Reference<AppOptions | undefined>(
  "effect-spec-agents/AppOptions",
  { defaultValue: () => undefined }
)

type Options = SpecToolsetOptions<Record<string, AnySpec>, never, never, never, never, never>
type Tool = ToolInRun<Record<string, AnySpec>>

/** What either fixes is not the model's to give. Where both bind an argument, the app's value stands. */
const both = (own: ServerArguments | undefined, app: ServerArguments | undefined): ServerArguments | undefined =>
  own && app
    ? { ...own, bound: { ...own.bound, ...app.bound }, withheld: [...(own.withheld ?? []), ...(app.withheld ?? [])] }
    : (own ?? app)

/** A toolset's options under the app's. It may narrow what the app allows, and bring seeds of its own. */
export const underApp = (own: Options, tools: ReadonlyArray<NamedSpec>, app: AppOptions | undefined): Options => {
  const covered = tools.filter(({ spec }) => app?.specs.includes(spec))
  if (!app || covered.length === 0) return own
  const { isListed, serverArguments, poolSeeds, callSeeds, maxPageSize } = app
  // The app knows a spec by its own name, whatever the tool's is.
  const served = ({ spec, run }: Tool) =>
    app.specs.includes(spec) ? { name: spec.definition.name, spec, principal: run.deps.user } : undefined

  const isToolListed = Effect.fnUntraced(function* (tool: Tool) {
    const inApp = served(tool)
    if (inApp && isListed && (yield* invoke(() => isListed(inApp))) !== true) return false
    return own.isToolListed ? yield* invoke(() => own.isToolListed!(tool)) : true
  })

  const toolServerArguments = Effect.fnUntraced(function* (run: RunInfo) {
    const isServed = (name: string) => app.specs.some(({ definition }) => definition.name === name)
    const given = yield* invoke(() => serverArguments?.(run.deps.user))
    const bySpec = serverArgumentsByName("serverArguments", given, isServed)
    const byTool = (yield* invoke(() => own.toolServerArguments?.(run))) ?? {}
    const merged = covered.map(({ name, spec }) => [name, both(byTool[name], bySpec.get(spec.definition.name))])
    return { ...byTool, ...Object.fromEntries(merged) }
  })

  const seedsOf = (tool: Tool) => {
    const inApp = served(tool)
    if (!inApp || !callSeeds) return Layer.empty
    const seeds = Effect.gen(function* () {
      const given = callOf(yield* RunContext)
      return callSeeds({ ...inApp, call: newCaller(yield* Effect.context<never>(), given.action, given).call })
    })
    return Layer.unwrap(seeds) as Layer.Layer<never>
  }

  return {
    ...own,
    ...(isListed && { isToolListed }),
    ...(serverArguments && { toolServerArguments }),
    ...(maxPageSize && { maxPageSize: Math.min(maxPageSize, own.maxPageSize ?? Infinity) }),
    ...(callSeeds && !own.callSeeds && { callSeeds: seedsOf }),
    ...(poolSeeds && !own.poolSeeds && !own.callSeeds && { poolSeeds })
  }
}
