import type * as Duration from "effect/Duration"
import type * as Schema from "effect/Schema"
import { type Declaration, DeclarationError, type Refusal } from "effect-spec-agents"
import type { CachePolicy } from "./CachePolicy.ts"
import type { ToolRetryPolicy } from "./RetryPolicy.ts"
import * as Tool from "./Tool.ts"
import type { ToolCategory } from "./ToolContract.ts"

type Errors = ReadonlyArray<Refusal.ErrorClass>

/** `Tool.make`, a step at a time. Each step gives a new builder, and `handler` gives the tool. */
export interface ToolBuilder<P extends Schema.Struct.Fields, S extends Declaration.AnySchema, E extends Errors> {
  readonly parameter: <Name extends string, Field extends Schema.Constraint>(
    name: Name,
    schema: Field
  ) => ToolBuilder<P & { readonly [Key in Name]: Field }, S, E>
  readonly success: <Success extends Declaration.AnySchema>(schema: Success) => ToolBuilder<P, Success, E>
  readonly errors: <const More extends Errors>(...errors: More) => ToolBuilder<P, S, readonly [...E, ...More]>
  readonly readOnly: () => ToolBuilder<P, S, E>
  readonly idempotent: () => ToolBuilder<P, S, E>
  /** `confirm` is the question put to the approver. */
  readonly destructive: (confirm?: string) => ToolBuilder<P, S, E>
  readonly trust: (trust: "trusted" | "untrusted") => ToolBuilder<P, S, E>
  readonly private: () => ToolBuilder<P, S, E>
  readonly openWorld: () => ToolBuilder<P, S, E>
  readonly summary: (summary: string) => ToolBuilder<P, S, E>
  readonly category: (category: ToolCategory) => ToolBuilder<P, S, E>
  readonly timeout: (timeout: Duration.Input) => ToolBuilder<P, S, E>
  readonly retry: (policy?: ToolRetryPolicy) => ToolBuilder<P, S, E>
  readonly cache: (policy?: CachePolicy) => ToolBuilder<P, S, E>
  readonly handler: <R = never>(
    handler: Tool.ToolOptions<P, S, E, R>["handler"]
  ) => ReturnType<typeof Tool.make<P, S, E, R>>
}

type Draft = Omit<Tool.ToolOptions<Schema.Struct.Fields, Declaration.AnySchema, Errors, never>, "handler">

const builder = (name: string, draft: Draft): ToolBuilder<{}, never, []> => {
  const next = (change: Partial<Draft>) => builder(name, { ...draft, ...change }) as never
  const { parameters = {}, errors = [] } = draft
  return {
    parameter: (key, schema) => {
      if (Object.hasOwn(parameters, key)) throw new DeclarationError(name, `it has two parameters "${key}"; keep one.`)
      return next({ parameters: { ...parameters, [key]: schema } })
    },
    success: (success) => next({ success }),
    errors: (...more) => next({ errors: [...errors, ...more] }),
    readOnly: () => next({ readOnly: true }),
    idempotent: () => next({ idempotent: true }),
    destructive: (confirm) => next({ destructive: true, confirm }),
    trust: (trust) => next({ trust }),
    private: () => next({ private: true }),
    openWorld: () => next({ openWorld: true }),
    summary: (summary) => next({ summary }),
    category: (category) => next({ category }),
    timeout: (timeout) => next({ timeout }),
    retry: (retry = {}) => next({ retry }),
    cache: (cache = {}) => next({ cache }),
    handler: (handler) => Tool.make(name, { ...draft, handler: handler as never }) as never
  }
}

/**
 * ```ts
 * const Shout = ToolBuilder.make("shout", "Put a text in capitals.")
 *   .parameter("text", Schema.String)
 *   .readOnly()
 *   .handler(({ text }) => Effect.succeed({ text: text.toUpperCase() }))
 * ```
 */
export const make = (name: string, description: string): ToolBuilder<{}, never, []> => builder(name, { description })
