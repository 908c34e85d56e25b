import * as Effect from "effect/Effect"
import type * as Layer from "effect/Layer"
import type * as Schema from "effect/Schema"
import {
  type AnySpec,
  CallContext,
  type CallServices,
  checkName,
  checkServerArguments,
  DeclarationError,
  type DispatchOptions,
  type KernelError,
  type OutputPage,
  Seeds,
  type ServerArguments,
  specInputSchema,
  specOutputSchema,
  SpecRegistry
} from "effect-spec-agents"
import { throughCache } from "./internal/caching.ts"
import { type CallInfo, RunContext, type RunInfo } from "./RunContext.ts"
import type { RunServices, Tool, ToolDefinition, ToolHost, UserServices } from "./Tool.ts"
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

const id = "spec-tools"

/** Serves specs as tools. Each call goes through the whole of dispatch, as the run's user and for the `agent` audience. */
export const make = <From extends Specs, Pool = never, PoolNeeds = never, Call = never, CallNeeds = never, R = never>(
  specs: From,
  options: SpecToolsetOptions<From, Pool, PoolNeeds, Call, CallNeeds, R> = {}
): NoInfer<Toolset<Needs<From, Pool, PoolNeeds, Call, CallNeeds, R>>> => {
  const { isToolListed, poolSeeds, callSeeds, toolServerArguments, renderOutput, shapePage, maxPageSize } =
    options as unknown as SpecToolsetOptions<Record<string, AnySpec>, never, unknown, never, unknown, unknown>
  if (maxPageSize !== undefined && !(Number.isSafeInteger(maxPageSize) && maxPageSize >= 1)) {
    throw new DeclarationError(id, "maxPageSize must be an integer of at least 1.")
  }
  const named: ReadonlyArray<readonly [string, AnySpec]> =
    specs instanceof SpecRegistry ? specs.specs.map((spec) => [spec.definition.name, spec]) : Object.entries(specs)

  const define = (name: string, spec: AnySpec, server?: ServerArguments): ToolDefinition<unknown> => {
    checkName(name)
    checkServerArguments(name, server)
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

  const decode = Effect.fnUntraced(function* (
    spec: AnySpec,
    serverArguments: ServerArguments | undefined,
    raw: unknown
  ) {
    return yield* (yield* spec).decode(raw, { call: originOf(yield* RunContext), serverArguments })
  })

  const render = (output: Schema.JsonObject, tool: ToolInRun<Record<string, AnySpec>>) => {
    const isPage = tool.spec.definition.paging?.mode === "page"
    const shaped = isPage && shapePage ? shapePage(output as unknown as OutputPage<Schema.JsonObject>, tool) : output
    return renderOutput ? renderOutput(shaped, tool) : shaped
  }

  const dispatch = Effect.fnUntraced(function* (
    tool: ToolInRun<Record<string, AnySpec>>,
    raw: unknown,
    options: DispatchOptions<Schema.Json>
  ) {
    return yield* (yield* tool.spec).dispatch(raw, {
      audience: "agent",
      call: originOf(yield* RunContext),
      maxLimit: maxPageSize,
      beforeCommit: (output) => Effect.sync(() => render(output, tool)),
      ...options
    })
  })

  const call = Effect.fnUntraced(function* (
    tool: ToolInRun<Record<string, AnySpec>>,
    serverArguments: ServerArguments | undefined,
    raw: unknown,
    host: ToolHost
  ) {
    const [dispatcher, info] = [yield* tool.spec, yield* RunContext]
    return yield* dispatch(tool, raw, {
      serverArguments,
      onChanges: host.onChanges,
      gate: (request) => host.gate(request, dispatcher.connection),
      onIntent: host.onIntent,
      aroundRead: (request, read) =>
        CallContext.use((call) => {
          // A request that `callSeeds` put in place of the run's is a seed like any other.
          const seeded = call.request === info.deps.callContext?.request ? undefined : call.request
          const source = [dispatcher.dispatch, maxPageSize, seeded]
          return throughCache({ source, seeds: tool.spec.definition.seeds, request, host }, read)
        }),
      beforeCommit: (output) => {
        const result = render(output, tool)
        return Effect.as(host.beforeCommit(result), result)
      }
    })
  })

  const mount = Effect.gen(function* () {
    const withSeeds = yield* Seeds.mount(entries, poolSeeds, [RunContext])

    return Effect.fnUntraced(function* (run: RunInfo) {
      const servers = new Map(Object.entries(toolServerArguments?.(run) ?? {}))
      const stray = [...servers.keys()].find((name) => !entries.some((entry) => entry.name === name))
      if (stray)
        throw new DeclarationError(
          stray,
          "toolServerArguments names it, but the toolset has no such tool; correct the name."
        )
      const tools: Array<Tool<unknown>> = []
      for (const { name, spec, definition } of entries) {
        const tool = { name, spec, run }
        const listed = isToolListed ? isToolListed(tool) : true
        if ((Effect.isEffect(listed) ? yield* listed : listed) !== true) continue
        const server = servers.get(name)
        const seeded = <A>(effect: Effect.Effect<A, unknown, unknown>) =>
          Effect.catch(
            withSeeds(effect, tool, callSeeds && (() => callSeeds(tool))),
            asToolFailure(spec.definition.errors)
          )
        tools.push({
          decode: (raw) => seeded(decode(spec, server, raw)),
          call: (raw, host) => host.instead ?? seeded(call(tool, server, raw, host)),
          bare: {
            transactions: Effect.map(spec, ({ transactions }) => transactions),
            dispatch: (raw, host) => seeded(dispatch(tool, raw, { ...host, serverArguments: server }))
          },
          // Last, since V8 is slow to add fields to an object that begins with a spread.
          ...(server ? define(name, spec, server) : definition)
        })
      }
      return tools
    })
  })

  return { id, definitions: entries.map(({ definition }) => definition), mount } as Toolset<unknown> as Toolset<never>
}
