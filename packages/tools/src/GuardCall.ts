import * as Effect from "effect/Effect"
import type { JsonSchema } from "effect/JsonSchema"
import * as Predicate from "effect/Predicate"
import type * as Schema from "effect/Schema"
import { ApprovalRequired, DeclarationError } from "effect-spec-agents"
import { invoke, type Work } from "#kernel"
import { IsCharged } from "./internal/charging.ts"
import { argumentsOf } from "./internal/wrapping.ts"
import type { CallInfo } from "./RunContext.ts"
import * as Tool from "./Tool.ts"
import type { RunServices, ToolDefinition, WrappedCall } from "./ToolContract.ts"
import { ToolError, type ToolGuardError } from "./ToolError.ts"
import * as Toolset from "./Toolset.ts"

/** A call as a guard sees it. */
export interface GuardedCall extends CallInfo {
  readonly tool: ToolDefinition<unknown>
  /** What the tool will use, as JSON: decoded, with defaults, bound values and an approver's changes in place. */
  readonly arguments: Schema.JsonObject
}

/** Judges a call before the tool is entered: before its permissions, its lookup and its approval. */
export interface Guard<out R = never> {
  /** Asked before anyone is asked to approve, and again before the approved call runs. It should change nothing. */
  readonly check: (call: GuardedCall) => Work<void, ToolGuardError, R | RunServices>
  /** Asked once every guard's `check` has passed. */
  readonly charge?: (call: GuardedCall) => Work<void, ToolGuardError, R | RunServices>
  /** Told when the call pauses. It will come by again with the same `idempotencyKey`. */
  readonly onPause?: (call: GuardedCall) => Work<void, never, R | RunServices>
  /** Provides to the call what it must keep to while it works. */
  readonly confine?: <A, E, R2>(call: Effect.Effect<A, E, R2>) => Effect.Effect<A, E, R2>
  /** The argument names that it looks for. A misspelt one would guard nothing, so it is refused. */
  readonly names?: ReadonlyArray<string>
}

/** The services that these guards ask of the app. */
export type Needs<G> = G extends Guard<infer R> ? Exclude<R, RunServices> : never

/** Stands around a call, whatever else that may fail with. */
type Wrapper<R> = <E>(
  next: Effect.Effect<Schema.Json, E>,
  call: WrappedCall
) => Effect.Effect<Schema.Json, E | ToolError | ApprovalRequired, R>

const wrapperOf = <G extends Guard<unknown>>(given: ReadonlyArray<G>): Wrapper<Needs<G>> => {
  // What `Needs` leaves out, every call has.
  const guards = given as ReadonlyArray<Guard<unknown>> as ReadonlyArray<Guard>

  const admit = Effect.fnUntraced(function* (sent: WrappedCall) {
    const call: GuardedCall = { ...sent, arguments: yield* argumentsOf(sent) }
    for (const { check } of guards) yield* invoke(() => check(call), ToolError)
    if (!(yield* IsCharged)) for (const { charge } of guards) if (charge) yield* invoke(() => charge(call), ToolError)
    return call
  })

  const wrapper: Wrapper<RunServices> = (next, sent) =>
    Effect.flatMap(sent.tool.conceal?.(admit(sent), sent.arguments) ?? admit(sent), (call) =>
      Effect.tapError(
        guards.reduce((inner, { confine }) => confine?.(inner) ?? inner, next),
        (error) =>
          error instanceof ApprovalRequired
            ? Effect.forEach(guards, ({ onPause }) => invoke(() => onPause?.(call)))
            : Effect.void
      )
    )
  return wrapper as Wrapper<Needs<G>>
}

const mayHold = (schema: unknown, name: string): boolean => {
  if (typeof schema !== "object" || schema === null) return false
  const { properties = {}, additionalProperties } = schema as JsonSchema
  return (
    additionalProperties === true ||
    Predicate.isObject(additionalProperties) ||
    Object.keys(properties ?? {}).some((key) => key.toLowerCase() === name.toLowerCase()) ||
    Object.values(schema).some((part) => mayHold(part, name))
  )
}

/** What is wrong, if a guard looks for an argument that none of the tools has. */
const strayName = (tools: ReadonlyArray<ToolDefinition<unknown>>, guards: ReadonlyArray<Guard<unknown>>) => {
  const stray = guards
    .flatMap(({ names = [] }) => names)
    .find((name) => !tools.some(({ inputSchema }) => mayHold(inputSchema, name)))
  return stray === undefined ? undefined : `a guard looks for the argument "${stray}", which is not there; correct it.`
}

/**
 * The same tool behind these guards, which are asked in order.
 *
 * ```ts
 * Guard.tool(Refund, Guard.rateLimit({ limit: 10, window: "1 hour" }))
 * ```
 */
export const tool = <R, const Guards extends ReadonlyArray<Guard<unknown>>>(
  self: Tool.Tool<R>,
  ...guards: Guards
): NoInfer<Tool.Tool<R | Needs<Guards[number]>>> => {
  const problem = strayName([self], guards)
  if (problem) throw new DeclarationError(self.name, problem)
  return Tool.wrapped<R, Needs<Guards[number]>>(wrapperOf<Guards[number]>(guards), self)
}

/**
 * The same toolset with each of its tools behind these guards.
 *
 * ```ts
 * Guard.toolset(SpecToolset.make(specs), Guard.rateLimit({ limit: 100, window: "1 hour" }))
 * ```
 */
export const toolset = <R, const Guards extends ReadonlyArray<Guard<unknown>>>(
  self: Toolset.Toolset<R>,
  ...guards: Guards
): NoInfer<Toolset.Toolset<R | Needs<Guards[number]>>> => {
  const problem = !self.namespaces?.length && strayName(self.definitions, guards)
  if (problem) throw new DeclarationError(self.id, problem)
  return Toolset.wrapped<R, Needs<Guards[number]>>(wrapperOf<Guards[number]>(guards), self)
}

/**
 * A capability that puts every tool of an agent behind these guards, those of its MCP servers too.
 *
 * ```ts
 * Agent.make("support", { capabilities: [Guard.capability(Guard.rateLimit({ limit: 100, window: "1 hour" }))] })
 * ```
 */
export const capability = <const Guards extends ReadonlyArray<Guard<unknown>>>(
  ...guards: Guards
): {
  readonly instructions: (tools: ReadonlyArray<ToolDefinition<unknown>>) => Effect.Effect<string>
  readonly wrapToolCall: Wrapper<Needs<Guards[number]>>
} => {
  let isChecked = false
  return {
    // An agent's tools are known only in a run, and another run may be offered more, so this can only warn.
    instructions: Effect.fnUntraced(function* (tools) {
      const problem = !isChecked && strayName(tools, guards)
      isChecked = true
      if (problem) yield* Effect.logWarning(`Among this run's tools, ${problem}`)
      return ""
    }),
    wrapToolCall: wrapperOf<Guards[number]>(guards)
  }
}
