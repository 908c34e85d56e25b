import * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import { type AnySpec, type CallServices, type OutputPage, specInputSchema, specOutputSchema } from "effect-spec-agents"
import {
  type CallHooks,
  checkMaxPageSize,
  checkName,
  CurrentOrigin,
  dispatcherOf,
  type Entrance,
  type Failure,
  invoke,
  type ListedSpec,
  type NamedSpec,
  type ServedSpecs,
  serveSpecs
} from "#kernel"
import { AppOptions, underApp } from "./internal/appOptions.ts"
import { CurrentCache, throughCache } from "./internal/caching.ts"
import type { SpecOf, Specs, SpecToolsetOptions } from "./internal/toolsetOptions.ts"
import { untrustedBy } from "./internal/untrusted.ts"
import { type CallInfo, RunContext, type RunInfo } from "./RunContext.ts"
import type { RunServices, Tool, ToolDefinition, ToolHooks, UserServices } from "./ToolContract.ts"
import { withToolFailures } from "./ToolError.ts"
import type { Toolset } from "./Toolset.ts"
import { callOf } from "./internal/callOf.ts"

export type { SpecOf, Specs, SpecToolsetOptions, ToolInRun } from "./internal/toolsetOptions.ts"

/** What the app must provide: the specs' services, and the seeds that the toolset does not build. */
export type Needs<From extends Specs, Pool, PoolNeeds, CallSeeds, CallNeeds, R> =
  | PoolNeeds
  | Exclude<Exclude<CallServices<SpecOf<From>>, CallSeeds> | CallNeeds, Pool | RunServices>
  | Exclude<R, UserServices>

type Options = SpecToolsetOptions<Record<string, AnySpec>, never, never, never, never, never>

const id = "spec-tools"

const namedIn = (from: Specs): ReadonlyArray<NamedSpec> =>
  Array.isArray(from.specs)
    ? from.specs.map((spec: AnySpec) => ({ name: spec.definition.name, spec }))
    : Object.entries(from).map(([name, spec]) => ({ name, spec }))

/** Whether the app remakes the spec's output for the model. */
const isRendered = ({ definition }: AnySpec, { renderOutput, shapePage }: Options): boolean =>
  renderOutput !== undefined || (definition.paging?.mode === "page" && shapePage !== undefined)

const define = ({ name, spec, serverArguments }: ListedSpec, options: Options): ToolDefinition => {
  checkName(name)
  const { description, kind, destructive, idempotent, summary, confirm, category, paging, output, approval } =
    spec.definition
  const dispatcher = dispatcherOf(spec)
  return {
    name,
    description,
    inputSchema: specInputSchema(spec, serverArguments, options.maxPageSize),
    outputSchema: isRendered(spec, options) ? undefined : specOutputSchema(spec, "agent"),
    readOnly: kind !== "service",
    destructive,
    idempotent,
    callsOutside: spec.definition.callsOutside,
    summary,
    confirm,
    category,
    traits: {
      refuses: true,
      paged: !!paging,
      ...(paging?.mode === "cursor" && { cursor: true }),
      sorted: !!paging?.sorts.length,
      handles: output.marked.handle,
      labels: output.marked.label
    },
    private: true,
    // What the app has remade is judged as text in the output's place, which may spell out any field.
    untrustedIn: untrustedBy(
      isRendered(spec, options)
        ? (value, isStrict) => output.untrustedIn(JSON.stringify(value), isStrict)
        : output.untrustedIn,
      spec.definition.errors
    ),
    mask: spec.definition.mask,
    hasSecrets: spec.definition.hasSecrets,
    unseal: spec.definition.previews
      ? (sealed) => Effect.flatMap(dispatcher, ({ unseal }) => unseal(sealed))
      : undefined,
    redact: (result) => Effect.flatMap(dispatcher, ({ redact }) => redact(result)),
    conceal: (effect, raw) => spec.definition.conceal(effect, raw, serverArguments),
    mayApprove: approval === undefined ? undefined : Effect.flatMap(dispatcher, ({ mayApprove }) => mayApprove),
    revise: (...args) => Effect.flatMap(dispatcher, ({ revise }) => revise(...args)),
    objection: (...args) => Effect.flatMap(dispatcher, ({ objection }) => objection(...args))
  }
}

/** A spec's tool knows nothing of a run until it is called, so runs share it. */
const toolOf = (served: ServedSpecs<RunInfo>, listed: ListedSpec, options: Options): Tool => {
  const [{ name, spec }, { callSeeds, renderOutput, shapePage, maxPageSize }] = [listed, options]
  const { kind, paging, seeds, errors } = spec.definition

  const render = Effect.fnUntraced(function* (output: Schema.JsonObject, run: CallInfo, hooks?: ToolHooks) {
    if (isRendered(spec, options)) hooks?.onRender?.((isStrict) => spec.definition.output.untrustedIn(output, isStrict))
    const page = paging?.mode === "page" && (output as unknown as OutputPage<Schema.JsonObject>)
    const shaped = page && shapePage ? yield* invoke(() => shapePage(page, { name, spec, run })) : output
    return renderOutput ? yield* invoke(() => renderOutput(shaped, { name, spec, run })) : shaped
  })

  const entered = <A>(use: (entrance: Entrance, run: CallInfo) => Effect.Effect<A, Failure>) =>
    RunContext.use((run) => {
      const entering = served.enter(listed, callOf(run), callSeeds && (() => callSeeds({ name, spec, run })))
      return Effect.scoped(Effect.flatMap(entering, (entrance) => use(entrance, run)))
    }).pipe(withToolFailures(errors))

  const cachedRead =
    ({ dispatcher }: Entrance, run: CallInfo, hooks: ToolHooks): CallHooks["aroundRead"] =>
    (request, read) =>
      CurrentOrigin.use((call) => {
        // A request that `callSeeds` put in place of the run's is a seed like any other.
        const seeded = call.request === run.deps.callContext?.request ? undefined : call.request
        const source = [dispatcher.dispatch, maxPageSize, seeded]
        return Effect.provideService(throughCache({ source, seeds, request, hooks }, read), RunContext, run)
      })

  const call = Effect.fnUntraced(function* (entrance: Entrance, run: CallInfo, raw: unknown, hooks: ToolHooks) {
    // A write's result is stored with it, and the model must be given that very result.
    let stored: Schema.Json | undefined
    const beforeCommit = (output: Schema.JsonObject) =>
      hooks.beforeCommit
        ? Effect.flatMap(render(output, run, hooks), (json) => hooks.beforeCommit!((stored = json)))
        : Effect.void
    const aroundRead = kind !== "service" && (yield* CurrentCache) ? cachedRead(entrance, run, hooks) : undefined
    const output = yield* entrance.dispatch(raw, { aroundRead, ...hooks, beforeCommit })
    return stored === undefined ? yield* render(output, run, hooks) : stored
  })

  return {
    ...define(listed, options),
    decode: (raw) => entered(({ decode }) => decode(raw)),
    call: (raw, hooks) => hooks.instead ?? entered((entrance, run) => call(entrance, run, raw, hooks)),
    bare: {
      dispatcher: served.dispatcherOf(spec),
      dispatch: (raw, hooks) =>
        entered(({ dispatch }, run) => Effect.flatMap(dispatch(raw, hooks), (output) => render(output, run))),
      rehearse: (raw) =>
        entered(({ rehearse }, run) =>
          Effect.gen(function* () {
            const seen = yield* rehearse(raw)
            return { ...seen, output: seen.output && (yield* render(seen.output, run)) }
          })
        )
    }
  }
}

/**
 * Serves specs as tools. Each call goes through the whole of dispatch, as the run's user and for the `agent` audience.
 *
 * ```ts
 * Agent.make("support", { toolsets: [SpecToolset.make(specs)] })
 * ```
 */
export const make = <
  From extends Specs,
  Pool = never,
  PoolNeeds = never,
  CallSeeds = never,
  CallNeeds = never,
  R = never
>(
  specs: From,
  given: SpecToolsetOptions<From, Pool, PoolNeeds, CallSeeds, CallNeeds, R> = {}
): NoInfer<Toolset<Needs<From, Pool, PoolNeeds, CallSeeds, CallNeeds, R>>> => {
  // The signature asks the app for the services, which are erased from here on.
  const own = given as unknown as Options
  checkMaxPageSize(id, own.maxPageSize)
  const named = namedIn(specs).map((entry) => ({ ...entry, serverArguments: undefined }))

  const mount = Effect.gen(function* () {
    const options = underApp(own, named, yield* AppOptions)
    const { isToolListed, toolServerArguments, poolSeeds, maxPageSize } = options
    const served = yield* serveSpecs<RunInfo>(named, {
      audience: "agent",
      maxPageSize,
      poolSeeds,
      reserved: [RunContext],
      isListed: isToolListed && ((entry, run) => isToolListed({ ...entry, run })),
      serverArguments: ["toolServerArguments", toolServerArguments]
    })
    const shared = new Map(named.map((entry) => [entry.name, toolOf(served, entry, options)]))
    const all = Effect.succeed([...shared.values()])
    const toolFor = (listed: ListedSpec) =>
      listed.serverArguments ? toolOf(served, listed, options) : shared.get(listed.name)!
    return (run: RunInfo) =>
      isToolListed || toolServerArguments ? Effect.map(served.listed(run), (listed) => listed.map(toolFor)) : all
  })

  return { id, definitions: named.map((entry) => define(entry, own)), mount }
}
