import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type { JsonSchema } from "effect/JsonSchema"
import type * as Layer from "effect/Layer"
import type * as Schema from "effect/Schema"
import type { Arguments, Decoded } from "./Arguments.ts"
import type { Call } from "./CallContext.ts"
import type { KernelError } from "./Errors.ts"
import type { Audience, Output } from "./Output.ts"
import type { Principal } from "./Principal.ts"
import type { ErrorClass } from "./Refusal.ts"
import type { Change, KeptChange, Preview, Rehearsed, RehearseOptions } from "./Rehearsal.ts"
import type { Route } from "./Route.ts"
import type { ServerArguments } from "./ServerArguments.ts"
import type { Transactions } from "./Transactor.ts"

/** What a spec says about itself, for adapters and catalogs. */
export interface SpecDefinition {
  readonly name: string
  readonly kind: "service" | "one" | "list"
  readonly description: string
  readonly tags: ReadonlyArray<string>
  readonly summary: string | undefined
  readonly confirm: string | undefined
  readonly category: string | undefined
  readonly destructive: boolean
  readonly idempotent: boolean
  readonly errors: ReadonlyArray<ErrorClass>
  readonly seeds: ReadonlyArray<Context.Key<unknown, unknown>>
  /** Who may call it, in words. */
  readonly permissions: string
  /** Whether it answers a caller who has not signed in. */
  readonly unrestricted: boolean
  readonly preconditions: ReadonlyArray<{ readonly code: string; readonly reason: string; readonly status: number }>
  readonly route: Route | undefined
  /** Who must approve it, in words, if it has an approval of its own. */
  readonly approval: string | undefined
  /** Whether it has opted in to previews. */
  readonly previews: boolean
  /** Whether it calls outside. A repeat under the same key then completes a call that was broken off. */
  readonly callsOutside: boolean
  /** A list's mode, sort names and largest page. */
  readonly paging:
    | { readonly mode: "page" | "cursor"; readonly sorts: ReadonlyArray<string>; readonly maxLimit: number }
    | undefined
  readonly inputSchema: Arguments<unknown>["jsonSchema"]
  readonly inputToJson: Arguments<unknown>["toJson"]
  /** Arguments as they arrived, with their secrets masked. For logs, spans and audit records. */
  readonly mask: (args: unknown) => Schema.Json
  /** Whether any argument may hold a secret. */
  readonly hasSecrets: boolean
  readonly conceal: Arguments<unknown>["conceal"]
  readonly output: Pick<Output<unknown>, "jsonSchema" | "marked" | "parse" | "encode">
}

/** A call that has passed every check and stands at the approval gate. */
export interface GateRequest extends Pick<Decoded<unknown>, "fixed"> {
  readonly arguments: Effect.Effect<Schema.JsonObject>
  /** Set where the spec's own approval stops this caller: who must decide. */
  readonly needs: "approver" | "other_approver" | undefined
  /** Asked after a failure: whether the service had finished, so that only presenting its result went wrong. */
  readonly wasServed?: () => boolean
}

/**
 * How a host joins a call. `gate` and `beforeCommit` run inside the call's transaction, again if that is retried, and
 * must not wait for anyone. The host learns of a rollback from the call's failure.
 */
export interface DispatchHost<A> {
  /** Answers in the spec's place once the operation is permitted. No row is looked up and no transaction opened. */
  readonly answer?: Effect.Effect<A> | undefined
  /** Whether the call may go on. Where it `needs` an approver, say yes only by using up an approval of this very call. */
  readonly gate?: ((request: GateRequest) => Effect.Effect<boolean>) | undefined
  /** Writes beside the spec's own write. What it gives is the call's result. */
  readonly beforeCommit?: ((output: Schema.JsonObject) => Effect.Effect<A>) | undefined
  /** Given what a write did, before it commits. To roll it back, fail. */
  readonly onChanges?: ((changes: ReadonlyArray<KeptChange>) => Effect.Effect<void, KernelError>) | undefined
  /** Rolls the write back however it ends, and calls nothing outside. */
  readonly isRehearsed?: boolean | undefined
}

export interface DispatchOptions<A = Schema.JsonObject> extends DispatchHost<A> {
  /** `client` unless set. */
  readonly audience?: Audience | undefined
  readonly call?: Partial<Call> | undefined
  /** This mount's server arguments, on top of the spec's own. */
  readonly serverArguments?: ServerArguments | undefined
  /** Lowers a list's largest page. */
  readonly maxLimit?: number | undefined
  /**
   * Stands around a selector's lookup, gate and presenter, where the permissions were granted without a row. A cache
   * that answers in place of `read` must put the `request` to the gate itself.
   */
  readonly aroundRead?:
    | ((
        request: GateRequest,
        read: Effect.Effect<Schema.JsonObject, unknown>
      ) => Effect.Effect<Schema.JsonObject, unknown, unknown>)
    | undefined
  /** Told once the intent of a call to the outside is committed, by this try or an earlier one. */
  readonly onIntent?: Effect.Effect<void> | undefined
  /** Given what a write did, before it commits. To roll it back, fail with one of the kernel's errors. */
  readonly onPreview?: ((preview: Preview) => Effect.Effect<void, KernelError>) | undefined
  /** Whom a preview is presented for. The caller unless set. */
  readonly viewer?: Principal | undefined
  /** Has the `CallJournal` record the call. A host that keeps its own records leaves it out. */
  readonly recordAs?: { readonly spec: AnySpec; readonly dispatcher: Dispatcher } | undefined
}

/** A spec with its long-lived services in place. */
export interface Dispatcher {
  readonly dispatch: <A = Schema.JsonObject>(raw: unknown, options?: DispatchOptions<A>) => Effect.Effect<A, unknown>
  /** As `dispatch`, but it starts at once. Call it on the fiber that has this context, and run what it gives once. */
  readonly startUnsafe: <A = Schema.JsonObject>(
    context: Context.Context<never>,
    raw: unknown,
    options?: DispatchOptions<A>
  ) => Effect.Effect<A, unknown>
  /** The arguments that `dispatch` would use, as JSON. Nothing else is checked or run. */
  readonly decode: (
    raw: unknown,
    options?: Pick<DispatchOptions, "call" | "serverArguments">
  ) => Effect.Effect<Schema.JsonObject, KernelError>
  readonly rehearse: (raw: unknown, options?: RehearseOptions) => Effect.Effect<Rehearsed, unknown>
  readonly completeIntent: (key: string) => Effect.Effect<void, unknown>
  /** Whether the current principal passes the spec's `approval.by`. */
  readonly mayApprove: Effect.Effect<boolean>
  readonly revise: Arguments<unknown>["revise"]
  /** A sealed change, as the current principal may see it. */
  readonly unseal: (sealed: Change) => Effect.Effect<Change>
  readonly transactions: Transactions
  /** The `connection` of its `Transactor`, if a failed call rolls back. */
  readonly connection: object | undefined
}

/** The types that a spec's declaration works out. */
export interface SpecTypes {
  readonly self: unknown
  readonly input: unknown
  readonly output: unknown
  readonly instance: unknown
  readonly error: unknown
  /** What its Layer needs. */
  readonly services: unknown
  /** What each call needs: the principal and seeds. */
  readonly perCall: unknown
}

/** One operation, as an Effect service. Extend it with a class of your own. */
export interface Spec<Name extends string, T extends SpecTypes> extends Context.ServiceClass<
  T["self"],
  `effect-spec-agents/Spec/${Name}`,
  Dispatcher
> {
  readonly definition: SpecDefinition & { readonly name: Name }
  /** Takes the long-lived services. It never captures a principal or a seed. */
  readonly layer: Layer.Layer<T["self"], never, T["services"]>
  /** Calls the spec from Effect code, through every check. */
  readonly dispatch: (
    ...args: {} extends T["input"] ? [args?: T["input"]] : [args: T["input"]]
  ) => Effect.Effect<T["output"], KernelError | T["error"], T["self"] | T["perCall"]>
  readonly "~types": T
}

export interface AnySpec extends Context.Key<unknown, Dispatcher> {
  readonly definition: SpecDefinition
  readonly layer: Layer.Layer<never, never, unknown>
  readonly "~types": SpecTypes
}

/** What dispatching a spec needs: its service, the principal and its seeds. */
export type CallServices<S extends AnySpec> = S["~types"]["self" | "perCall"]

/** Dispatches arguments as they arrived, and gives the presented output as JSON. A store audits a write. */
export const dispatch = <S extends AnySpec, A = Schema.JsonObject>(
  spec: S,
  raw: unknown,
  options?: DispatchOptions<A>
): Effect.Effect<A, KernelError | S["~types"]["error"], CallServices<S>> =>
  Effect.withFiber(({ context }) => {
    const dispatcher = Context.getUnsafe(context, spec)
    return dispatcher.startUnsafe(
      context,
      raw,
      spec.definition.kind === "service" ? Object.assign({}, options, { recordAs: { spec, dispatcher } }) : options
    )
  })

/** The JSON Schema (draft 2020-12) of what a caller sends, under a mount's server arguments and largest page. */
export const specInputSchema = (spec: AnySpec, serverArguments?: ServerArguments, maxLimit?: number): JsonSchema => {
  const schema = spec.definition.inputSchema(serverArguments)
  const properties = schema.properties as { readonly limit?: { readonly maximum: number; readonly default: number } }
  const limit = spec.definition.paging && properties.limit
  if (!limit || maxLimit === undefined) return schema
  const lowered = { ...limit, maximum: Math.min(limit.maximum, maxLimit), default: Math.min(limit.default, maxLimit) }
  return { ...schema, properties: { ...properties, limit: lowered } }
}

/** The JSON Schema (draft 2020-12) of what an audience gets back. */
export const specOutputSchema = (spec: AnySpec, audience: Audience = "client"): JsonSchema =>
  spec.definition.output.jsonSchema[audience]
