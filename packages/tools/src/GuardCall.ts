import * as Effect from "effect/Effect"
import type { JsonSchema } from "effect/JsonSchema"
import * as Predicate from "effect/Predicate"
import type * as Schema from "effect/Schema"
import { type ApprovalRequired, DeclarationError, type GateRequest } from "effect-spec-agents"
import { type CallInfo, RunContext } from "./RunContext.ts"
import type { RunServices, Tool, ToolDefinition, ToolHost } from "./Tool.ts"
import { type ToolError, ToolGuardError } from "./ToolError.ts"
import type { Toolset } from "./Toolset.ts"

/** A call as a guard sees it. */
export interface GuardedCall extends CallInfo {
  readonly tool: ToolDefinition<unknown>
  /** What the tool will use, as JSON: decoded, with defaults, bound values and an approver's changes in place. */
  readonly arguments: Schema.JsonObject
}

/** Stands before the approval gate. `check` and `charge` run inside the tool's transaction, if it has one. */
export interface Guard<out R = never> {
  /** Asked before anyone is asked to approve, and again before the approved call runs. It should change nothing. */
  readonly check: (call: GuardedCall) => Effect.Effect<void, ToolGuardError, R | RunServices>
  /** Asked once, when nothing else stands between the call and its work. */
  readonly charge?: (call: GuardedCall) => Effect.Effect<void, ToolGuardError, R | RunServices>
  /** Told when a call that was charged pauses after all, as another agent's run does. */
  readonly onPause?: (call: GuardedCall) => Effect.Effect<void, never, R | RunServices>
  /** Provides to the call what it must keep to while it works. */
  readonly confine?: <A, E, R2>(call: Effect.Effect<A, E, R2>) => Effect.Effect<A, E, R2>
  /** The argument names that it looks for. A misspelt one would guard nothing, so it is refused. */
  readonly names?: ReadonlyArray<string>
}

/** The services that these guards ask of the app. */
export type Needs<G> = G extends Guard<infer R> ? Exclude<R, RunServices> : never

type Outcome<R> = Effect.Effect<Schema.Json, ToolError | ApprovalRequired, R | RunServices>

/** Runs one call with the guards joined to its gate, where the decoded arguments are first known. */
const guardCall = <R>(
  guards: ReadonlyArray<Guard<R>>,
  tool: ToolDefinition<unknown>,
  host: ToolHost,
  run: (host: ToolHost) => Outcome<R>
): Outcome<R> =>
  Effect.gen(function* () {
    const [info, services] = [yield* RunContext, yield* Effect.context<R | RunServices>()]
    // A transaction that is tried again comes to the gate again.
    let charged: GuardedCall | undefined

    const gate = Effect.fnUntraced(function* (request: GateRequest, connection: object | undefined) {
      const call: GuardedCall = { ...info, tool, arguments: yield* request.arguments }
      for (const guard of guards) yield* Effect.provideContext(guard.check(call), services)
      if (!(yield* host.gate(request, connection))) return false
      if (charged) return true
      for (const { charge } of guards) if (charge) yield* Effect.provideContext(charge(call), services)
      charged = call
      return true
    }, Effect.orDie)

    // A gate cannot fail, so a refusal crosses the tool as a defect: it rolls back, and its secrets are concealed.
    const call = guards.reduce((inner, { confine }) => confine?.(inner) ?? inner, run({ ...host, gate }))
    return yield* call.pipe(
      Effect.catchDefect((defect) => (defect instanceof ToolGuardError ? Effect.fail(defect) : Effect.die(defect))),
      Effect.tapErrorTag("ApprovalRequired", () =>
        Effect.forEach(guards, ({ onPause }) => (charged && onPause ? onPause(charged) : Effect.void))
      )
    )
  })

const guarded = <R>(tool: Tool<R>, guards: ReadonlyArray<Guard<R>>): Tool<R> => ({
  ...tool,
  call: (raw, host) => guardCall(guards, tool, host, (host) => tool.call(raw, host))
})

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

const requireNames = (
  subject: string,
  tools: ReadonlyArray<ToolDefinition<unknown>>,
  guards: ReadonlyArray<Guard<unknown>>
) => {
  const stray = guards
    .flatMap(({ names = [] }) => names)
    .find((name) => !tools.some(({ inputSchema }) => mayHold(inputSchema, name)))
  if (stray !== undefined) {
    throw new DeclarationError(subject, `a guard looks for the argument "${stray}", which is not there; correct it.`)
  }
}

/** The same tool behind these guards, which are asked in order. */
export const tool = <R, const Guards extends ReadonlyArray<Guard<unknown>>>(
  self: Tool<R>,
  ...guards: Guards
): NoInfer<Tool<R | Needs<Guards[number]>>> => {
  requireNames(self.name, [self], guards)
  return guarded<unknown>(self, guards) as Tool<R>
}

/** The same toolset with each of its tools behind these guards. */
export const toolset = <R, const Guards extends ReadonlyArray<Guard<unknown>>>(
  self: Toolset<R>,
  ...guards: Guards
): NoInfer<Toolset<R | Needs<Guards[number]>>> => {
  if (!self.namespaces?.length) requireNames(self.id, self.definitions, guards)
  const guardAll = (tools: ReadonlyArray<Tool<R>>) => tools.map((one) => guarded<unknown>(one, guards) as Tool<R>)
  return { ...self, mount: Effect.map(self.mount, (toolsFor) => (run) => Effect.map(toolsFor(run), guardAll)) }
}
