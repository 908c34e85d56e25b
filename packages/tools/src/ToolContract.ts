import type * as Duration from "effect/Duration"
import type * as Effect from "effect/Effect"
import type { JsonSchema } from "effect/JsonSchema"
import type * as Schema from "effect/Schema"
import type { ApprovalRequired, CurrentPrincipal, Refusal } from "effect-spec-agents"
import type { Arguments, CallHooks, Change, Dispatcher, Redaction, Rehearsal } from "#kernel"
import type { AgentDeps } from "./AgentDeps.ts"
import type { CallInfo, RunContext } from "./RunContext.ts"
import type { ToolError } from "./ToolError.ts"

// What every tool is to an agent and to a wrapper, wherever it comes from.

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
  /** It reaches nothing but this process and the `SqlClient`, so an eval may run it as it is. */
  readonly contained?: boolean | undefined
  /** A short label. */
  readonly summary?: string | undefined
  /** The question put to an approver. */
  readonly confirm?: string | undefined
  readonly category?: ToolCategory | undefined
  /** In place of the agent's `toolTimeout`. */
  readonly timeout?: Duration.Input | undefined
  /** `untrusted`: a third party may have written what it gives. `trusted`: not so, even for a strict agent. */
  readonly trust?: "trusted" | "untrusted" | undefined
  /** What it gives must not leave the app at the bidding of untrusted text. */
  readonly private?: boolean | undefined
  /** It sends its arguments out of the app, even if it only reads. */
  readonly openWorld?: boolean | undefined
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
  /** Set where it serves a spec: a result that anyone was given, as the current principal may see it. */
  readonly redact?: ((result: Schema.Json) => Effect.Effect<Redaction, never, R>) | undefined
  /** The fields of a result or a refusal that its schemas mark as a third party's text. All of it is `""`. */
  readonly untrustedIn?:
    | ((
        given: { readonly value: Schema.Json; readonly isFailure: boolean },
        isStrict: boolean
      ) => ReadonlyArray<string>)
    | undefined
  /** Takes the secrets of these arguments out of whatever the effect fails with. */
  readonly conceal?: (<A, E, R2>(effect: Effect.Effect<A, E, R2>, raw: unknown) => Effect.Effect<A, E, R2>) | undefined
  /** The arguments that a call would use. Set where the server has a say in them, so that `revise` cannot tell. */
  readonly decode?:
    | ((raw: unknown) => Effect.Effect<Schema.JsonObject, ToolError | ApprovalRequired, R | RunServices>)
    | undefined
  /** Set where the tool has an approval of its own: whether the current principal may decide it. */
  readonly mayApprove: Effect.Effect<boolean, never, R> | undefined
  readonly revise: Arguments.Arguments<unknown, R>["revise"]
  /** Set for a spec: why the current principal's call with these decoded arguments would be refused before its gate. */
  readonly objection?:
    | ((...call: Parameters<Dispatcher["objection"]>) => Effect.Effect<Refusal.Refusal["error"] | undefined, never, R>)
    | undefined
}

/** How the agent joins one call. A tool asks the `gate` once every check has passed. Only a spec uses the other hooks. */
export interface ToolHooks extends Omit<CallHooks<Schema.Json>, "aroundRead"> {
  readonly gate: NonNullable<CallHooks["gate"]>
  /** Where the app remakes a spec's output for the model: told how to find untrusted text in the output itself. */
  readonly onRender?: ((untrustedIn: (isStrict: boolean) => ReadonlyArray<string>) => void) | undefined
  /** Answers in a spec's place, inside the tool's wrappers. */
  readonly instead?: Effect.Effect<Schema.Json, ToolError | ApprovalRequired> | undefined
}

/** The spec behind a tool, without the tool's wrappers and cache, which have no place inside a transaction. */
export interface BareSpec<out R = never> {
  readonly dispatcher: Effect.Effect<Pick<Dispatcher, "transactions" | "rollsBack">, never, R>
  readonly dispatch: (
    raw: unknown,
    hooks: Pick<CallHooks, "gate" | "onChanges" | "onSubject">
  ) => Effect.Effect<Schema.Json, ToolError | ApprovalRequired, R | RunServices>
  readonly rehearse: (
    raw: unknown
  ) => Effect.Effect<Rehearsal<Schema.Json>, ToolError | ApprovalRequired, R | RunServices>
}

/** Something that a model can call. */
export interface Tool<out R = never> extends ToolDefinition<R> {
  /** Set where it serves a spec. */
  readonly bare?: BareSpec<R> | undefined
  /** Runs it on arguments as the model sent them. `ApprovalRequired` means that the gate stayed shut. */
  readonly call: (
    raw: unknown,
    hooks: ToolHooks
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
