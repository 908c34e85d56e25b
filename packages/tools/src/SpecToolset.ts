import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type * as Layer from "effect/Layer"
import type * as Schema from "effect/Schema"
import {
  type AnySpec,
  CallContext,
  type CallServices,
  checkName,
  checkMaxPageSize,
  type Dispatcher,
  type DispatchOptions,
  type KernelError,
  type OutputPage,
  Seeds,
  type ServerArguments,
  serverArgumentsByName,
  specInputSchema,
  specOutputSchema,
  SpecRegistry
} from "effect-spec-agents"
import { CurrentCache, throughCache } from "./internal/caching.ts"
import { type CallInfo, RunContext, type RunInfo } from "./RunContext.ts"
import type { RunServices, Tool, ToolDefinition, ToolHost, UserServices } from "./ToolContract.ts"
import { asToolFailure } from "./ToolError.ts"
import type { Toolset } from "./Toolset.ts"

/** A registry, whose specs keep their names, or a record from tool name to spec. */
export type Specs = { readonly specs: ReadonlyArray<AnySpec> } | Readonly<Record<string, AnySpec>>

export type SpecOf<From extends Specs> = From extends { readonly specs: ReadonlyArray<infer S extends AnySpec> }
  ? S
  : Extract<From[keyof From], AnySpec>

type NameOf<From extends Specs> = From extends { readonly specs: ReadonlyArray<AnySpec> }
  ? SpecOf<From>["definition"]["name"]
  : keyof From & string

/** One of the toolset's tools, in one run. */
export interface ToolInRun<From extends Specs = Specs> {
  readonly name: NameOf<From>
  readonly spec: SpecOf<From>
  readonly run: RunInfo
}

export interface SpecToolsetOptions<From extends Specs, Pool, PoolNeeds, Call, CallNeeds, R> {
  /** Whether a run is offered a tool. Hiding one grants nothing: permissions are asked on every call. */
  readonly isToolListed?: (tool: ToolInRun<From>) => Effect.Effect<boolean, never, R> | boolean
  /** Seeds that are built once, before any run and without a principal. */
  readonly poolSeeds?: Layer.Layer<Pool, unknown, PoolNeeds> &
    ([Extract<PoolNeeds, RunServices>] extends [never] ? unknown : "poolSeeds cannot use the run; use callSeeds")
  /** Seeds that are built for each call. A `CallContext.layer` among them replaces the call's `request`. */
  readonly callSeeds?: (
    tool: ToolInRun<From>
  ) => Layer.Layer<Call, KernelError, CallNeeds> &
    ([Extract<Call, NoInfer<Pool>>] extends [never] ? unknown : "poolSeeds already provides this seed")
  /** The arguments that the server binds or withholds in this run, by tool. */
  readonly toolServerArguments?: (run: RunInfo) => { readonly [Name in NameOf<From>]?: ServerArguments }
  /** Has the last word on what the model sees. It is given the `agent` audience's output, so nothing hidden. */
  readonly renderOutput?: (output: Schema.Json, tool: ToolInRun<From>) => Schema.Json
  /** Reshapes a list's numbered page, before `renderOutput`. */
  readonly shapePage?: (page: OutputPage<Schema.JsonObject>, tool: ToolInRun<From>) => Schema.Json
  /** Lowers every list's largest page. */
  readonly maxPageSize?: number
}

/** What the app must provide: the specs' services, and the seeds that the toolset does not build. */
export type Needs<From extends Specs, Pool, PoolNeeds, Call, CallNeeds, R> =
  | PoolNeeds
  | Exclude<Exclude<CallServices<SpecOf<From>>, Call> | CallNeeds, Pool | RunServices>
  | Exclude<R, UserServices>

type Served = ToolInRun<Record<string, AnySpec>> & { readonly run: CallInfo }

const id = "spec-tools"

/** Serves specs as tools. Each call goes through the whole of dispatch, as the run's user and for the `agent` audience. */
export const make = <From extends Specs, Pool = never, PoolNeeds = never, Call = never, CallNeeds = never, R = never>(
  specs: From,
  options: SpecToolsetOptions<From, Pool, PoolNeeds, Call, CallNeeds, R> = {}
): NoInfer<Toolset<Needs<From, Pool, PoolNeeds, Call, CallNeeds, R>>> => {
  const { isToolListed, poolSeeds, callSeeds, toolServerArguments, renderOutput, shapePage, maxPageSize } =
    options as unknown as SpecToolsetOptions<Record<string, AnySpec>, never, unknown, never, unknown, unknown>
  checkMaxPageSize(id, maxPageSize)
  const named: ReadonlyArray<readonly [string, AnySpec]> =
    specs instanceof SpecRegistry ? specs.specs.map((spec) => [spec.definition.name, spec]) : Object.entries(specs)

  const define = (name: string, spec: AnySpec, server?: ServerArguments): ToolDefinition<unknown> => {
    checkName(name)
    const { description, kind, destructive, idempotent, summary, confirm, category, paging, output, approval } =
      spec.definition
    return {
      name,
      description,
      inputSchema: specInputSchema(spec, server, maxPageSize),
      outputSchema:
        renderOutput || (paging?.mode === "page" && shapePage) ? undefined : specOutputSchema(spec, "agent"),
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
      mask: spec.definition.mask,
      hasSecrets: spec.definition.hasSecrets,
      unseal: spec.definition.previews ? (sealed) => Effect.flatMap(spec, ({ unseal }) => unseal(sealed)) : undefined,
      conceal: (effect, raw) => spec.definition.conceal(effect, raw, server),
      mayApprove: approval === undefined ? undefined : Effect.flatMap(spec, ({ mayApprove }) => mayApprove),
      revise: (...args) => Effect.flatMap(spec, ({ revise }) => revise(...args))
    }
  }
  const entries = named.map(([name, spec]) => ({ name, spec, definition: define(name, spec) }))

  const originOf = ({ deps, toolName, idempotencyKey }: CallInfo) =>
    ({ action: toolName, transport: "agent", ipAddress: deps.ipAddress, idempotencyKey }) as const

  const render = (output: Schema.JsonObject, tool: Served) => {
    const isPage = tool.spec.definition.paging?.mode === "page"
    const shaped = isPage && shapePage ? shapePage(output as unknown as OutputPage<Schema.JsonObject>, tool) : output
    return renderOutput ? renderOutput(shaped, tool) : shaped
  }

  const cachedRead =
    ({ spec, run }: Served, dispatcher: Dispatcher, host: ToolHost): DispatchOptions<Schema.Json>["aroundRead"] =>
    (request, read) =>
      CallContext.use((call) => {
        // A request that `callSeeds` put in place of the run's is a seed like any other.
        const seeded = call.request === run.deps.callContext?.request ? undefined : call.request
        const source = [dispatcher.dispatch, maxPageSize, seeded]
        return throughCache({ source, seeds: spec.definition.seeds, request, host }, read)
      })

  /** A spec's tool knows nothing of a run until it is called, so runs share it. */
  const toolOf = (
    withSeeds: Seeds.WithSeeds,
    spec: AnySpec,
    definition: ToolDefinition<unknown>,
    serverArguments?: ServerArguments
  ): Tool<unknown> => {
    const asFailure = asToolFailure(spec.definition.errors)
    const seeded = <A>(
      use: (dispatcher: Dispatcher, tool: Served, context: Context.Context<never>) => Effect.Effect<A, unknown, unknown>
    ) => {
      const inRun = Effect.withFiber(({ context }) => {
        const tool = { name: definition.name, spec, run: Context.getUnsafe(context, RunContext) }
        if (!poolSeeds && !callSeeds) return use(Context.getUnsafe(context, spec), tool, context)
        const used = Effect.withFiber(({ context }) => use(Context.getUnsafe(context, spec), tool, context))
        return withSeeds(used, tool, callSeeds && (() => callSeeds(tool)))
      })
      return Effect.catch(inRun, asFailure)
    }
    return {
      ...definition,
      decode: (raw) =>
        seeded((dispatcher, { run }) => dispatcher.decode(raw, { call: originOf(run), serverArguments })),
      call: (raw, host) =>
        host.instead ??
        seeded((dispatcher, tool, context) =>
          dispatcher.startUnsafe(context, raw, {
            audience: "agent",
            call: originOf(tool.run),
            maxLimit: maxPageSize,
            serverArguments,
            onChanges: host.onChanges,
            gate: (request) => host.gate(request, dispatcher.connection),
            onIntent: host.onIntent,
            aroundRead: Context.get(context, CurrentCache) && cachedRead(tool, dispatcher, host),
            beforeCommit: (output) => {
              const result = render(output, tool)
              return Effect.mapEager(host.beforeCommit(result), () => result)
            }
          })
        ),
      bare: {
        transactions: Effect.map(spec, ({ transactions }) => transactions),
        dispatch: (raw, host) =>
          seeded((dispatcher, tool) =>
            dispatcher.dispatch(raw, {
              audience: "agent",
              call: originOf(tool.run),
              maxLimit: maxPageSize,
              serverArguments,
              beforeCommit: (output) => Effect.sync(() => render(output, tool)),
              ...host
            })
          )
      }
    }
  }

  const mount = Effect.gen(function* () {
    const withSeeds = yield* Seeds.mount(entries, poolSeeds, [RunContext])
    const all = entries.map(({ spec, definition }) => toolOf(withSeeds, spec, definition))
    if (!isToolListed && !toolServerArguments) return () => Effect.succeed(all)

    const names = new Set(entries.map(({ name }) => name))
    return Effect.fnUntraced(function* (run: RunInfo) {
      const servers = serverArgumentsByName("toolServerArguments", toolServerArguments?.(run), (name) =>
        names.has(name)
      )
      const tools: Array<Tool<unknown>> = []
      for (const [index, { name, spec }] of entries.entries()) {
        const listed = isToolListed ? isToolListed({ name, spec, run }) : true
        if ((Effect.isEffect(listed) ? yield* listed : listed) !== true) continue
        const server = servers.get(name)
        tools.push(server ? toolOf(withSeeds, spec, define(name, spec, server), server) : all[index]!)
      }
      return tools
    })
  })

  return { id, definitions: entries.map(({ definition }) => definition), mount } as Toolset<unknown> as Toolset<never>
}
