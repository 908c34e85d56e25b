import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import type * as Schema from "effect/Schema"
import {
  type AnySpec,
  type Caller,
  type Declaration,
  DeclarationError,
  type PermissionCheck,
  SelectorSpec,
  ServiceSpec
} from "effect-spec-agents"
import { checkName } from "#kernel"
import type { Options } from "../Adoption.ts"
import { type Box, errorsOf, payloadOf, presenterOf } from "./schemas.ts"

// The stages' types live in Adoption.ts. This is the untyped machine behind them.

export type AnyOptions = Options<string, Declaration.Seeds, string, string, boolean, boolean>

/** An operation as another library declares it. */
export interface Source {
  readonly name: string
  readonly payload: Schema.Top
  readonly success: Schema.Top
  readonly failure: Schema.Top
  readonly description?: string | undefined
  readonly summary?: string
  readonly readOnly?: boolean
  readonly destructive?: boolean
  readonly idempotent?: boolean
}

type Handler = (payload: unknown, caller: Caller) => Effect.Effect<unknown>
type Approval = { readonly by: PermissionCheck }

/** A stage that says what it lacks when JavaScript extends it. */
const unfinished = (name: string, methods: object): object =>
  Object.defineProperty(Object.assign(class {}.bind(null), methods), "prototype", {
    get: () => {
      throw new DeclarationError(name, "it is not finished; it needs .permissions(), then .handler().")
    }
  })

export const adopt = (source: Source, options: AnyOptions): object => {
  const { name, payload, success, failure, readOnly, destructive, idempotent, atomic, ...rest } = {
    ...source,
    ...options
  }
  if (options.name === undefined && Result.isFailure(Result.try(() => checkName(name)))) {
    throw new DeclarationError(
      name,
      "model providers refuse this as a tool's name; give the spec another in the name option."
    )
  }
  const { reads, from } = payloadOf(name, payload)
  const common = {
    ...rest,
    description: rest.description ?? "",
    reads,
    presenter: presenterOf(name, success),
    errors: errorsOf(name, failure)
  }

  const build = (check: PermissionCheck, handler: Handler, approval?: Approval): AnySpec => {
    const run = (args: object, { principal, call }: Caller) =>
      from(args).pipe(
        Effect.flatMap((value) => handler(value, { principal, call })),
        Effect.map((value): Box => ({ value }))
      )
    const guarded = approval !== undefined || options.destructive === true
    if (guarded && options.readOnly) {
      throw new DeclarationError(name, "only a service can wait for approval; remove readOnly: true.")
    }
    if (readOnly && !guarded) {
      return SelectorSpec<unknown>()(name, { ...common, kind: "one" as const })
        .selector(run)
        .permissions(check)
    }
    const stage = ServiceSpec<unknown>()(name, { ...common, destructive, idempotent, atomic } as never)
      .permissions(check)
      .validate(({ args }) => from(args))
    return (approval ? stage.approval(approval) : stage).service((subject) => run(subject.args, subject))
  }

  return unfinished(name, {
    permissions: (check: PermissionCheck, ...more: ReadonlyArray<unknown>) => {
      if (more.length > 0) {
        throw new DeclarationError(name, ".permissions() takes one check; join several with Permission.allOf or anyOf.")
      }
      if (check?.needsInstance) {
        throw new DeclarationError(name, "a check looks at the row, but none is looked up; use Permission.make.")
      }
      return unfinished(name, {
        handler: (handler: Handler) => build(check, handler),
        approval: (approval: Approval) =>
          unfinished(name, { handler: (handler: Handler) => build(check, handler, approval) })
      })
    }
  })
}
