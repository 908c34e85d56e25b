import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type { JsonSchema } from "effect/JsonSchema"
import * as Schema from "effect/Schema"
import type { SqlError } from "effect/sql/SqlError"
import {
  ApprovalRequired,
  Arguments,
  checkName,
  type CurrentPrincipal,
  DeclarationError,
  type GateRequest,
  type KernelError,
  Output,
  type Refusal
} from "effect-spec-agents"
import type { AgentDeps } from "./AgentDeps.ts"
import type { RunContext } from "./RunContext.ts"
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
  /** Arguments as they arrived, with their secrets masked. For logs, spans and audit records. */
  readonly mask: (args: unknown) => Schema.Json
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
}

/** Something that a model can call. */
export interface Tool<out R = never> extends ToolDefinition<R> {
  /** Runs it on arguments as the model sent them. `ApprovalRequired` means that the gate stayed shut. */
  readonly call: (
    raw: unknown,
    host: ToolHost
  ) => Effect.Effect<Schema.Json, ToolError | ApprovalRequired, R | RunServices>
}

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
  const { parameters = {}, success, errors = [], handler, readOnly = false, destructive = false, ...metadata } = options
  checkName(name)
  if (readOnly && destructive) throw new DeclarationError(name, "it is both readOnly and destructive; keep one.")
  const input = Arguments.make(
    name,
    (Schema.isSchema(parameters) ? parameters : Schema.Struct(parameters)) as SchemaOf<P>
  )
  const output = success && Output.make(name, success)

  const call = Effect.fnUntraced(
    function* (raw: unknown, host: ToolHost) {
      const { value, json, fixed } = yield* input.decode(raw)
      const services = yield* Effect.context<Services<SchemaOf<P>>>()
      const request = { arguments: Effect.provideContext(json, services), fixed, needs: undefined }
      if (!(yield* host.gate(request, undefined))) return yield* new ApprovalRequired()
      const result = yield* handler(value)
      return output
        ? yield* output.encode(result, "agent")
        : (JSON.parse(JSON.stringify(result) ?? "{}") as Schema.Json)
    },
    (effect, raw) => input.conceal(effect, raw),
    Effect.catch(asToolFailure(errors))
  )

  return {
    ...metadata,
    name,
    readOnly,
    destructive,
    idempotent: metadata.idempotent ?? readOnly,
    inputSchema: input.jsonSchema(),
    outputSchema: output?.jsonSchema.agent,
    traits: { handles: output?.marked.handle ?? [], labels: output?.marked.label ?? [] },
    mask: input.mask,
    mayApprove: undefined,
    revise: input.revise,
    call: call as Tool<never>["call"]
  }
}
