import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import * as Struct from "effect/Struct"
import { DeclarationError } from "effect-spec-agents"
import { checkName, invoke, type Outcome } from "#kernel"
import { CachePolicy } from "./CachePolicy.ts"
import { fitName, openArguments } from "./internal/serverTools.ts"
import { wrap } from "./internal/wrapping.ts"
import { retrying, type ToolRetryPolicy } from "./RetryPolicy.ts"
import type { RunInfo } from "./RunContext.ts"
import type { PlainWrapper, RunServices, Tool, ToolDefinition, UserServices, Wrapper } from "./ToolContract.ts"
import { ToolSelection } from "./ToolSelection.ts"

/** Gives the tools to offer in one run, in a fixed order. */
export type ToolsForRun<R> = (run: RunInfo) => Effect.Effect<ReadonlyArray<Tool<R>>, never, R | UserServices>

/** A source of tools. */
export interface Toolset<out R = never> {
  readonly id: string
  /** Every tool that it may offer. Clashes and approval policies are checked against these when an agent is built. */
  readonly definitions: ReadonlyArray<ToolDefinition<R>>
  /** What the names begin with of the tools that it learns of only in a run. An approval policy may name any such tool. */
  readonly namespaces?: ReadonlyArray<string> | undefined
  /** The names that tools have lost to `renamed`, each with the one that it is offered under. */
  readonly formerNames?: ReadonlyMap<string, string> | undefined
  /** Sets up what its runs share. It runs once, without a principal, and its Scope closes with the store. */
  readonly mount: Effect.Effect<ToolsForRun<R>, never, R | Scope>
}

/**
 * A toolset that always offers these tools.
 *
 * ```ts
 * const texts = Toolset.make("texts", [Shout, Whisper])
 * ```
 */
export const make = <R = never>(id: string, tools: ReadonlyArray<Tool<R>>): NoInfer<Toolset<R>> => ({
  id,
  definitions: tools,
  mount: Effect.succeed(() => Effect.succeed(tools))
})

/** What a toolset asks of the app. */
export type Needs<T> = T extends Toolset<infer R> ? R : never

/** The toolset with each run's tools passed through `change`. */
const inRuns = <R, R2>(
  { id, definitions, namespaces, formerNames, mount }: Toolset<R>,
  change: (tools: ReadonlyArray<Tool<R>>, run: RunInfo) => Effect.Effect<ReadonlyArray<Tool<R | R2>>, never, R2>
): Toolset<R | R2> => ({
  id,
  definitions,
  namespaces,
  formerNames,
  mount: Effect.map(mount, (toolsFor) => (run) => Effect.flatMap(toolsFor(run), (tools) => change(tools, run)))
})

/** Makes one change to the tools that are declared and to those that a run is given. */
const everywhere = <R>(
  toolset: Toolset<R>,
  change: <T extends ToolDefinition<R>>(tools: ReadonlyArray<T>) => ReadonlyArray<T>
): Toolset<R> => ({
  ...inRuns(toolset, (tools) => Effect.succeed(change(tools))),
  definitions: change(toolset.definitions)
})

const requireDistinct = <R>(toolset: Toolset<R>): Toolset<R> => {
  const seen = new Set<string>()
  for (const { name } of toolset.definitions) {
    if (seen.has(name)) throw new DeclarationError(name, "two tools have this name; rename or remove one.")
    seen.add(name)
  }
  return toolset
}

/**
 * Offers only some of the tools. To choose for each run, use `prepared`.
 *
 * ```ts
 * const reading = Toolset.filtered(["list_orders", "get_order"], SpecToolset.make(specs))
 * ```
 */
export const filtered = <R>(tools: ToolSelection, toolset: Toolset<R>): NoInfer<Toolset<R>> => {
  ToolSelection.check(tools, toolset)
  return everywhere(toolset, (all) => all.filter((tool) => ToolSelection.includes(tools, tool)))
}

/** Offers the same tools as `prefix` plus their names. Their gates go with them, and policies use the new names. */
export const prefixed = <R>(prefix: string, toolset: Toolset<R>): NoInfer<Toolset<R>> => {
  const namespaces = toolset.namespaces?.map((namespace) => prefix + namespace)
  for (const { name } of toolset.definitions) checkName(prefix + name)
  for (const namespace of namespaces ?? []) checkName(namespace)
  return {
    ...everywhere(toolset, (tools) => tools.map((tool) => ({ ...tool, name: fitName(prefix + tool.name) }))),
    namespaces,
    formerNames: new Map(Array.from(toolset.formerNames ?? [], ([old, name]) => [fitName(prefix + old), prefix + name]))
  }
}

/** Stands for a server's tool until a run lists it, so that clashes and policies can be checked against its name. */
const awaited = (name: string): ToolDefinition => ({
  name,
  description: "A server's tool, described when a run lists it.",
  inputSchema: openArguments().jsonSchema(),
  outputSchema: undefined,
  readOnly: false,
  destructive: true,
  idempotent: false,
  trust: "untrusted",
  private: true,
  traits: {},
  mask: openArguments().mask,
  mayApprove: undefined,
  revise: openArguments().revise
})

/** Offers some tools under other names: `{ old: "new" }`. Their gates go with them, and policies use the new names. */
export const renamed = <R>(names: Readonly<Record<string, string>>, toolset: Toolset<R>): NoInfer<Toolset<R>> => {
  const [next, taken] = [new Map(Object.entries(names)), new Set(Object.values(names))]
  ToolSelection.check([...next.keys()], toolset)
  for (const name of taken) checkName(name)
  const rename = <T extends ToolDefinition<R>>(tool: T): T => ({ ...tool, name: next.get(tool.name) ?? tool.name })
  const late = [...next.keys()].filter((old) => !toolset.definitions.some(({ name }) => name === old))
  // A server may list a name that has been given to another tool.
  const isOffered = ({ name }: Tool<R>) => next.has(name) || !taken.has(name)
  return requireDistinct({
    ...inRuns(toolset, (tools) => Effect.succeed(tools.filter(isOffered).map(rename))),
    definitions: [...toolset.definitions, ...late.map(awaited)].map(rename),
    formerNames: new Map([
      ...Array.from(toolset.formerNames ?? [], ([old, name]) => [old, next.get(name) ?? name] as const),
      ...next
    ])
  })
}

/** Offers the tools of them all, in order. It throws if two share a name. A server never takes another's name. */
export const combined = <const Members extends ReadonlyArray<Toolset<unknown>>>(
  ...toolsets: Members
): NoInfer<Toolset<Needs<Members[number]>>> => {
  const owners = new Map(toolsets.flatMap((member) => member.definitions.map(({ name }) => [name, member] as const)))
  const namespaces = toolsets.flatMap((member) => member.namespaces ?? [])
  const own = (member: Toolset<unknown>) =>
    inRuns(member, (tools) =>
      Effect.succeed(member.namespaces ? tools.filter(({ name }) => (owners.get(name) ?? member) === member) : tools)
    )
  const mounted = Effect.forEach(toolsets.map(own), ({ mount }) => mount)
  return requireDistinct<unknown>({
    id: toolsets.map(({ id }) => id).join("+"),
    definitions: toolsets.flatMap(({ definitions }) => definitions),
    namespaces: namespaces.length > 0 ? namespaces : undefined,
    formerNames: new Map(toolsets.flatMap(({ formerNames = [] }) => [...formerNames])),
    mount: Effect.map(
      mounted,
      (members) => (run) =>
        Effect.map(
          Effect.forEach(members, (toolsFor) => toolsFor(run), { concurrency: "unbounded" }),
          (lists) => lists.flat()
        )
    )
  }) as Toolset<never>
}

/** Puts a wrapper around each call. */
export const wrapped = <R, R2 = never>(
  wrapper: Wrapper<R2>,
  toolset: Toolset<R>
): NoInfer<Toolset<R | Exclude<R2, RunServices>>> =>
  inRuns(toolset, (tools) => Effect.succeed(tools.map((tool) => wrap<R | R2>(wrapper, tool) as Tool<R>)))

const wording = ["description", "summary", "confirm", "category", "timeout"] as const

/** What becomes of a tool in one run: `true` offers it, `false` leaves it out, and an object changes it. */
export type Preparation = boolean | Partial<Pick<ToolDefinition, (typeof wording)[number]>>

/** Decides for each run which tools are offered, and in what words. It cannot change a name or lift a gate. */
export const prepared = <R, R2 = never>(
  prepare: (tool: ToolDefinition<unknown>, run: RunInfo) => Outcome<Preparation, never, R2>,
  toolset: Toolset<R>
): NoInfer<Toolset<R | Exclude<R2, UserServices>>> =>
  inRuns(
    toolset,
    Effect.fnUntraced(function* (tools, run) {
      const offered: Array<Tool<R>> = []
      for (const tool of tools) {
        const verdict = yield* invoke(() => prepare(tool, run))
        if (verdict) offered.push(verdict === true ? tool : { ...tool, ...Struct.pick(verdict, wording) })
      }
      return offered
    })
  ) as Toolset<R>

/**
 * Makes an agent ask before it calls these tools, as it does for any that is `destructive`.
 *
 * ```ts
 * const careful = Toolset.approvalRequired(["export_orders"], SpecToolset.make(specs))
 * ```
 */
export const approvalRequired = <R>(tools: ToolSelection, toolset: Toolset<R>): NoInfer<Toolset<R>> => {
  ToolSelection.check(tools, toolset)
  return everywhere(toolset, (all) =>
    all.map((tool) => (ToolSelection.includes(tools, tool) ? { ...tool, destructive: true } : tool))
  )
}

const around = <R>(wrapper: PlainWrapper, toolset: Toolset<R>, tools: ToolSelection = "all"): Toolset<R> => {
  ToolSelection.check(tools, toolset)
  const isChosen = (tool: Tool<R>) => ToolSelection.includes(tools, tool)
  return inRuns(toolset, (all) => Effect.succeed(all.map((tool) => (isChosen(tool) ? wrap(wrapper, tool) : tool))))
}

/** Tries calls again after an outage, where the tool only reads or is `idempotent`. */
export const retried = <R>(
  policy: ToolRetryPolicy & { readonly tools?: ToolSelection | undefined },
  toolset: Toolset<R>
): NoInfer<Toolset<R>> => around(retrying(toolset.id, policy), toolset, policy.tools)

/** Gives a principal the results of reads again. */
export const cached = <R>(
  policy: CachePolicy & { readonly tools?: ToolSelection | undefined },
  toolset: Toolset<R>
): NoInfer<Toolset<R>> => {
  const { tools = "all" } = policy
  ToolSelection.check(tools, toolset)
  const isWatched = (tool: ToolDefinition<unknown>) => !tool.readOnly || ToolSelection.includes(tools, tool)
  return around(CachePolicy.wrapper(toolset.id, policy), toolset, isWatched)
}
