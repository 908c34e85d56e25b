import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { SqlError } from "effect/sql/SqlError"
import {
  ApprovalRequired,
  type Declaration,
  DeclarationError,
  type KernelError,
  type Refusal
} from "effect-spec-agents"
import {
  adapt,
  adaptOutput,
  Arguments,
  attempt,
  checkName,
  Freshness,
  isStandard,
  Output,
  toJsonValue,
  type Work
} from "#kernel"
import { CachePolicy } from "./CachePolicy.ts"
import { throughCache } from "./internal/caching.ts"
import { orDone } from "./internal/results.ts"
import { untrustedBy } from "./internal/untrusted.ts"
import { wrap } from "./internal/wrapping.ts"
import { retrying, type ToolRetryPolicy } from "./RetryPolicy.ts"
import { type CallInfo, RunContext } from "./RunContext.ts"
import type { RunServices, Tool, ToolHooks, ToolMetadata, Wrapper } from "./ToolContract.ts"
import { type ToolError, withToolFailures } from "./ToolError.ts"

export type { BareSpec, Tool, ToolMetadata, ToolTraits, WrappedCall, Wrapper } from "./ToolContract.ts"

/** The same tool inside a wrapper. */
export const wrapped = <R, R2 = never>(
  wrapper: Wrapper<R2>,
  tool: Tool<R>
): NoInfer<Tool<R | Exclude<R2, RunServices>>> => wrap<R | R2>(wrapper, tool) as Tool<R>

type Parameters = Schema.Struct.Fields | Declaration.AnySchema
type Services<S> = Declaration.SchemaServices<S>

const inputOf = (name: string, parameters: Parameters): Arguments.Arguments<unknown, unknown> => {
  if (isStandard(parameters)) {
    const { outline, parse } = adapt(name, parameters, "input")
    return Arguments.make(name, outline, { parse })
  }
  if (Schema.isSchema(parameters)) return Arguments.make(name, parameters)
  if (Object.values(parameters).some(isStandard)) {
    throw new DeclarationError(
      name,
      "a parameter is of another library; give one schema for them all, such as z.object({ ... })."
    )
  }
  return Arguments.make(name, Schema.Struct(parameters as Schema.Struct.Fields))
}

export interface ToolOptions<
  P extends Parameters,
  S extends Declaration.AnySchema,
  Errors extends ReadonlyArray<Refusal.ErrorClass>,
  R
> extends Partial<ToolMetadata> {
  readonly description: string
  /** A Struct, its fields, or an object schema of zod, Valibot or ArkType. */
  readonly parameters?: P
  /** An object schema that picks what the model sees. Without one, it sees the handler's result as JSON. */
  readonly success?: S
  /** The errors that the model may be told about, beside `ToolError` and the kernel's. */
  readonly errors?: Errors
  /** Tries the call again after an outage. The tool must be `readOnly` or `idempotent`. */
  readonly retry?: ToolRetryPolicy | undefined
  /** Gives a principal the same result again. The tool must be `readOnly`. */
  readonly cache?: CachePolicy | undefined
  /** An Effect or an `async` function. `run` says who is calling, and in which run. */
  readonly handler: (
    args: Declaration.TypeOf<NoInfer<P>>,
    run: CallInfo
  ) => Work<
    [S] extends [never] ? unknown : Declaration.SourceOf<NoInfer<S>>,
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
  S extends Declaration.AnySchema = never,
  const Errors extends ReadonlyArray<Refusal.ErrorClass> = [],
  R = never
>(
  name: string,
  options: ToolOptions<P, S, Errors, R>
): NoInfer<Tool<Exclude<R, RunServices> | Services<P> | Services<S>>> => {
  const { parameters = {}, success, errors = [], handler, retry, cache, ...metadata } = options
  const { readOnly = false, destructive = false, idempotent = readOnly } = metadata
  checkName(name)
  if (readOnly && destructive) throw new DeclarationError(name, "it is both readOnly and destructive; keep one.")
  if (cache && !readOnly)
    throw new DeclarationError(name, "only a read can be cached; mark it readOnly, or drop cache.")
  if (retry && !readOnly && !idempotent) {
    throw new DeclarationError(name, "a retry could repeat its write; mark it readOnly or idempotent, or drop retry.")
  }
  const input = inputOf(name, parameters) as Arguments.Arguments<Declaration.TypeOf<P>, Services<P>>
  const adapted = success && adaptOutput(name, success)
  const output = adapted && (Output.make(name, adapted.output) as Output.Output<unknown, Services<S>>)

  const encode = (result: unknown): Effect.Effect<Schema.Json, never, Services<S>> =>
    Effect.suspend(() =>
      output
        ? Effect.flatMap(adapted.prepare(result), (ready) => output.encode(ready, "agent"))
        : Effect.succeed(result === undefined ? {} : toJsonValue(result))
    )

  const call = Effect.fnUntraced(
    function* (raw: unknown, hooks: ToolHooks) {
      const { value, json, fixed } = yield* input.decode(raw)
      const services = yield* Effect.context<Services<P>>()
      const request = { arguments: Effect.provideContext(json, services), fixed, needs: undefined }
      const work = Effect.gen(function* () {
        if (!(yield* hooks.gate(request, undefined))) return yield* new ApprovalRequired()
        const encoded = encode(yield* RunContext.use((run) => attempt(() => handler(value, run))))
        return yield* readOnly ? encoded : orDone(name, input.conceal(encoded, raw))
      })
      return yield* readOnly
        ? throughCache({ source: encode, seeds: [], request, hooks }, work)
        : Freshness.writing((yield* RunContext).deps.user, work)
    },
    (effect, raw) => input.conceal(effect, raw),
    withToolFailures(errors)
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
    untrustedIn: untrustedBy(output?.untrustedIn, errors),
    mask: input.mask,
    hasSecrets: input.hasSecrets,
    conceal: input.conceal,
    mayApprove: undefined,
    revise: input.revise as Tool["revise"],
    call: call as Tool["call"]
  }
  const wrappers = [cache && CachePolicy.wrapper(name, cache), retry && retrying(name, retry)]
  return wrappers.reduce((inner, wrapper) => (wrapper ? wrap(wrapper, inner) : inner), tool)
}
