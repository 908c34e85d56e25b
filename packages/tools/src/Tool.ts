import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type { JsonSchema } from "effect/JsonSchema"
import * as Schema from "effect/Schema"
import type { SqlError } from "effect/sql/SqlError"
import {
  ApprovalRequired,
  Arguments,
  type Change,
  checkName,
  type CurrentPrincipal,
  DeclarationError,
  type DispatchHost,
  Freshness,
  type GateRequest,
  type KernelError,
  Output,
  type Refusal,
  toJsonValue,
  type Transactions
} from "effect-spec-agents"
import type { AgentDeps } from "./AgentDeps.ts"
import { CachePolicy } from "./CachePolicy.ts"
import { throughCache } from "./internal/caching.ts"
import { orDone } from "./internal/results.ts"
import { wrap } from "./internal/wrapping.ts"
import { RetryPolicy, type ToolRetryPolicy } from "./RetryPolicy.ts"
import { type CallInfo, RunContext } from "./RunContext.ts"
import { asToolFailure, type ToolError } from "./ToolError.ts"

/** A tool's group in a UI, such as `"billing"`. */
export type ToolCategory = string

/** What a run provides to all of its parts. */
export type UserServices = AgentDeps | CurrentPrincipal

/** What a run provides during a tool call. */
export type RunServices = RunContext | UserServices

export interface ToolMetadata {
  /** Whether an agent asks before it calls the tool. */
  readonly destructive: boolean
  /** It changes nothing, so it may run beside other such tools. */
  readonly readOnly: boolean
  /** It may safely run again when it is not known whether it ran. */
  readonly idempotent: boolean
  /** A short label. */
  readonly summary?: string | undefined
  /** The question put to an approver. */
  readonly confirm?: string | undefined
  readonly category?: ToolCategory | undefined
  /** In place of the agent's `toolTimeout`. */
  readonly timeout?: Duration.Input | undefined
}

/** What a model must know to use a tool well. `AgentConventions` turns it into instructions. */
export interface ToolTraits {
  readonly refuses?: boolean
  readonly paged?: boolean
  /** Its pages follow a cursor, and have no numbers. */
  readonly cursor?: boolean
  readonly sorted?: boolean
  readonly handles?: ReadonlyArray<string>
  readonly labels?: ReadonlyArray<string>
}

/** What is known of a tool outside any run. */
export interface ToolDefinition<out R = never> extends ToolMetadata {
  readonly name: string
  readonly description: string
  readonly inputSchema: JsonSchema
  readonly outputSchema: JsonSchema | undefined
  readonly traits: ToolTraits
  /** It calls outside: running the same call again completes it, and does nothing twice. */
  readonly callsOutside?: boolean | undefined
  /** Arguments as they arrived, with their secrets masked. For logs, spans and audit records. */
  readonly mask: (args: unknown) => Schema.Json
  /** Whether any argument may hold a secret. */
  readonly hasSecrets?: boolean | undefined
  /** Set where its spec has opted in to previews: a sealed change, as the current principal may see it. */
  readonly unseal?: ((sealed: Change) => Effect.Effect<Change, never, R>) | undefined
  /** Takes the secrets of these arguments out of whatever the effect fails with. */
  readonly conceal?: (<A, E, R2>(effect: Effect.Effect<A, E, R2>, raw: unknown) => Effect.Effect<A, E, R2>) | undefined
  /** The arguments that a call would use. Set where the server has a say in them, so that `revise` cannot tell. */
  readonly decode?:
    | ((raw: unknown) => Effect.Effect<Schema.JsonObject, ToolError | ApprovalRequired, R | RunServices>)
    | undefined
  /** Set where the tool has an approval of its own: whether the current principal may decide it. */
  readonly mayApprove: Effect.Effect<boolean, never, R> | undefined
  readonly revise: Arguments.Arguments<unknown, R>["revise"]
}

/** How the agent joins one call. */
export interface ToolHost {
  /** Asked once every check has passed. `connection` is set where a failure from here on rolls the call back. */
  readonly gate: (request: GateRequest, connection: object | undefined) => Effect.Effect<boolean>
  /** Given the result inside the tool's transaction, if it has one. */
  readonly beforeCommit: (result: Schema.Json) => Effect.Effect<void>
  /** Told once a call to the outside has committed its intent. From then on, a failure undoes nothing. */
  readonly onIntent?: Effect.Effect<void> | undefined
  /** Given what a spec's write did, inside its transaction. */
  readonly onChanges?: DispatchHost<never>["onChanges"]
  /** Answers in a spec's place, inside the tool's wrappers. */
  readonly instead?: Effect.Effect<Schema.Json, ToolError | ApprovalRequired> | undefined
}

/** The spec behind a tool, without the tool's wrappers and cache, which have no place inside a transaction. */
export interface BareSpec<out R = never> {
  readonly transactions: Effect.Effect<Transactions, never, R>
  readonly dispatch: (
    raw: unknown,
    host: Pick<DispatchHost<never>, "gate" | "onChanges" | "isRehearsed">
  ) => Effect.Effect<Schema.Json, ToolError | ApprovalRequired, R | RunServices>
}

/** Something that a model can call. */
export interface Tool<out R = never> extends ToolDefinition<R> {
  /** Set where it serves a spec. */
  readonly bare?: BareSpec<R> | undefined
  /** Runs it on arguments as the model sent them. `ApprovalRequired` means that the gate stayed shut. */
  readonly call: (
    raw: unknown,
    host: ToolHost
  ) => Effect.Effect<Schema.Json, ToolError | ApprovalRequired, R | RunServices>
}

/** A call as a wrapper sees it. */
export interface WrappedCall extends CallInfo {
  readonly tool: ToolDefinition<unknown>
  /** As they arrived. Show them only through `tool.mask`. */
  readonly arguments: unknown
}

/** Stands around a call. Once `next` has succeeded, or may have written, it does not run the tool again. */
export type Wrapper<R = never> = (
  next: Effect.Effect<Schema.Json, ToolError | ApprovalRequired>,
  call: WrappedCall
) => Effect.Effect<Schema.Json, ToolError | ApprovalRequired, R | RunServices>

/** A wrapper that adds no error and no need, so that a tool, a toolset and a capability can all use it. */
export type PlainWrapper = <E>(next: Effect.Effect<Schema.Json, E>, call: WrappedCall) => Effect.Effect<Schema.Json, E>

/** The same tool inside a wrapper. */
export const wrapped = <R, R2 = never>(
  wrapper: Wrapper<R2>,
  tool: Tool<R>
): NoInfer<Tool<R | Exclude<R2, RunServices>>> => wrap<R | R2>(wrapper, tool) as Tool<R>

/** The arguments that a call will use, as JSON, with defaults and bound values in place. For use inside that call. */
export const argumentsOf = ({
  tool,
  arguments: raw
}: WrappedCall): Effect.Effect<Schema.JsonObject, ToolError | ApprovalRequired> =>
  // The run that makes the call has provided what its tool needs.
  (tool.decode?.(raw) ?? Effect.catch(tool.revise({}, [], raw), asToolFailure([]))) as Effect.Effect<Schema.JsonObject>

type Parameters = Schema.Struct.Fields | Schema.Constraint
type SchemaOf<P extends Parameters> = P extends Schema.Constraint
  ? P
  : P extends Schema.Struct.Fields
    ? Schema.Struct<P>
    : never
type Services<S extends Schema.Constraint> = S["DecodingServices" | "EncodingServices"]

export interface ToolOptions<
  P extends Parameters,
  S extends Schema.Constraint,
  Errors extends ReadonlyArray<Refusal.ErrorClass>,
  R
> extends Partial<ToolMetadata> {
  readonly description: string
  /** A Struct, or its fields. */
  readonly parameters?: P
  /** An object schema that picks what the model sees. Without one, it sees the handler's result as JSON. */
  readonly success?: S
  /** The errors that the model may be told about, beside `ToolError` and the kernel's. */
  readonly errors?: Errors
  /** Tries the call again after an outage. The tool must be `readOnly` or `idempotent`. */
  readonly retry?: ToolRetryPolicy | undefined
  /** Gives a principal the same result again. The tool must be `readOnly`. */
  readonly cache?: CachePolicy | undefined
  readonly handler: (
    args: SchemaOf<NoInfer<P>>["Type"]
  ) => Effect.Effect<
    [S] extends [never] ? unknown : NoInfer<S>["Type"],
    ToolError | KernelError | SqlError | NoInfer<Errors>[number]["Type"],
    R
  >
}

/**
 * A plain tool, for work that needs no permissions. It reads its arguments as a spec does.
 *
 * ```ts
 * const Shout = Tool.make("shout", {
 *   description: "Put a text in capitals.",
 *   parameters: { text: Schema.String },
 *   readOnly: true,
 *   handler: ({ text }) => Effect.succeed({ text: text.toUpperCase() })
 * })
 * ```
 */
export const make = <
  P extends Parameters = {},
  S extends Schema.Constraint = never,
  const Errors extends ReadonlyArray<Refusal.ErrorClass> = [],
  R = never
>(
  name: string,
  options: ToolOptions<P, S, Errors, R>
): NoInfer<Tool<Exclude<R, RunServices> | Services<SchemaOf<P>> | Services<S>>> => {
  const { parameters = {}, success, errors = [], handler, retry, cache, ...metadata } = options
  const { readOnly = false, destructive = false, idempotent = readOnly } = metadata
  checkName(name)
  if (readOnly && destructive) throw new DeclarationError(name, "it is both readOnly and destructive; keep one.")
  if (cache && !readOnly)
    throw new DeclarationError(name, "only a read can be cached; mark it readOnly, or drop cache.")
  if (retry && !readOnly && !idempotent) {
    throw new DeclarationError(name, "a retry could repeat its write; mark it readOnly or idempotent, or drop retry.")
  }
  const input = Arguments.make(
    name,
    (Schema.isSchema(parameters) ? parameters : Schema.Struct(parameters)) as SchemaOf<P>
  )
  const output = success && Output.make(name, success)

  const encode = (result: unknown): Effect.Effect<Schema.Json, never, Services<S>> =>
    Effect.suspend(() =>
      output ? output.encode(result, "agent") : Effect.succeed(result === undefined ? {} : toJsonValue(result))
    )

  const call = Effect.fnUntraced(
    function* (raw: unknown, host: ToolHost) {
      const { value, json, fixed } = yield* input.decode(raw)
      const services = yield* Effect.context<Services<SchemaOf<P>>>()
      const request = { arguments: Effect.provideContext(json, services), fixed, needs: undefined }
      const work = Effect.gen(function* () {
        if (!(yield* host.gate(request, undefined))) return yield* new ApprovalRequired()
        const encoded = encode(yield* handler(value))
        return yield* readOnly ? encoded : orDone(name, input.conceal(encoded, raw))
      })
      return yield* readOnly
        ? throughCache({ source: encode, seeds: [], request, host }, work)
        : Freshness.writing((yield* RunContext).deps.user, work)
    },
    (effect, raw) => input.conceal(effect, raw),
    Effect.catch(asToolFailure(errors))
  )

  const tool: Tool = {
    ...metadata,
    name,
    readOnly,
    destructive,
    idempotent,
    inputSchema: input.jsonSchema(),
    outputSchema: output?.jsonSchema.agent,
    traits: { handles: output?.marked.handle ?? [], labels: output?.marked.label ?? [] },
    mask: input.mask,
    hasSecrets: input.hasSecrets,
    conceal: input.conceal,
    mayApprove: undefined,
    revise: input.revise as Tool["revise"],
    call: call as Tool["call"]
  }
  const wrappers = [cache && CachePolicy.wrapper(name, cache), retry && RetryPolicy.wrapper(name, retry)]
  return wrappers.reduce((inner, wrapper) => (wrapper ? wrap(wrapper, inner) : inner), tool)
}
