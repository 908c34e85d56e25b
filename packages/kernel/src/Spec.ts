import type * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type { JsonSchema } from "effect/JsonSchema"
import type * as Layer from "effect/Layer"
import type * as Schema from "effect/Schema"
import type { DispatchOptions } from "./DispatchOptions.ts"
import type { KernelError } from "./Errors.ts"
import type { Dispatcher } from "./internal/dispatch/Dispatcher.ts"
import type { Audience } from "./Output.ts"
import type { ServerArguments } from "./ServerArguments.ts"
import type { SpecDefinition } from "./SpecDefinition.ts"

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

type Dispatching<T extends SpecTypes, R> = (
  ...args: {} extends T["input"] ? [args?: T["input"]] : [args: T["input"]]
) => Effect.Effect<T["output"], KernelError | T["error"], R>

/** A spec with its long-lived services in place. */
export interface SpecService<T extends SpecTypes> {
  /** Calls the spec through every check. Each call brings the principal and seeds. */
  readonly dispatch: Dispatching<T, T["perCall"]>
  /** For the library's own surfaces. */
  readonly "~dispatcher": Dispatcher
}

/** One operation, as an Effect service. Extend it with a class of your own. */
export interface Spec<Name extends string, T extends SpecTypes> extends Context.ServiceClass<
  T["self"],
  `effect-spec-agents/Spec/${Name}`,
  SpecService<T>
> {
  readonly definition: SpecDefinition & { readonly name: Name }
  /** Takes the long-lived services. It never captures a principal or a seed. */
  readonly layer: Layer.Layer<T["self"], never, T["services"]>
  /** Calls the spec from Effect code, through every check. */
  readonly dispatch: Dispatching<T, T["self"] | T["perCall"]>
  readonly "~types": T
}

export interface AnySpec extends Context.Key<unknown, Pick<SpecService<never>, "~dispatcher">> {
  readonly definition: SpecDefinition
  readonly layer: Layer.Layer<never, never, unknown>
  readonly "~types": SpecTypes
}

/** What dispatching a spec needs: its service, the principal and its seeds. */
export type CallServices<S extends AnySpec> = S["~types"]["self" | "perCall"]

/**
 * Dispatches arguments as they arrived, and gives the presented output as JSON. A store audits a write.
 *
 * ```ts
 * const json = yield* dispatch(CancelOrder, body, { audience: "agent" })
 * ```
 */
export const dispatch = <S extends AnySpec>(
  spec: S,
  raw: unknown,
  options: DispatchOptions = {}
): Effect.Effect<Schema.JsonObject, KernelError | S["~types"]["error"], CallServices<S>> =>
  Effect.flatMap(spec, (service) => service["~dispatcher"].dispatchAudited(raw, options))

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
