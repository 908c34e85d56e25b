import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"

/** One fault in a call's arguments. `path` holds the keys and indexes that lead to it. */
export interface Issue {
  readonly path: ReadonlyArray<string | number>
  readonly code: string
  readonly message: string
}

export const Issue: Schema.Codec<Issue> = Schema.Struct({
  path: Schema.Array(Schema.Union([Schema.String, Schema.Int])),
  code: Schema.String,
  message: Schema.String
})

const withDefault = (message: string) => Schema.String.pipe(Schema.withConstructorDefault(Effect.succeed(message)))

const describe = ({ path, message }: Issue): string => {
  const where = path.map((key, at) => (typeof key === "number" ? `[${key}]` : at === 0 ? key : `.${key}`)).join("")
  return where === "" ? message : `${where}: ${message}`
}

/** The arguments are wrong. It lists every fault at once. */
export class ServiceValidationError extends Schema.TaggedError<ServiceValidationError>()(
  "ServiceValidationError",
  { issues: Schema.Array(Issue) },
  { code: "invalid_arguments", httpApiStatus: 400 }
) {
  /** An error with one issue: `ServiceValidationError.at(["until"], "Must be after from.")`. */
  static at(path: Issue["path"], message: string, code = "invalid_value"): ServiceValidationError {
    return new ServiceValidationError({ issues: [{ path, code, message }] })
  }

  override get message(): string {
    return this.issues.map(describe).join("\n")
  }
}

/** The caller may not do this, or has not signed in. */
export class NotPermitted extends Schema.TaggedError<NotPermitted>()(
  "NotPermitted",
  { message: withDefault("You are not permitted to do this."), unauthenticated: Schema.optionalKey(Schema.Boolean) },
  { code: "not_permitted", httpApiStatus: 403 }
) {
  static signIn(): NotPermitted {
    return new NotPermitted({ message: "Sign in first.", unauthenticated: true })
  }
}

/** The call passed every check and stopped at the approval gate. Nothing was changed. */
export class ApprovalRequired extends Schema.TaggedError<ApprovalRequired>()(
  "ApprovalRequired",
  {
    message: withDefault("This call needs approval."),
    /** Outside a run, where there is a store: the approval that lets the same call pass. */
    approvalId: Schema.optionalKey(Schema.String)
  },
  { code: "approval_required", httpApiStatus: 403 }
) {}

/**
 * The lookup found nothing.
 *
 * ```ts
 * if (!order) return yield* new NotFound({ message: "There is no such order." })
 * ```
 */
export class NotFound extends Schema.TaggedError<NotFound>()(
  "NotFound",
  { message: withDefault("Not found.") },
  { code: "not_found", httpApiStatus: 404 }
) {}

/**
 * The call collides with the present state of things.
 *
 * ```ts
 * if (order.status === "shipped") return yield* new Conflict({ message: "It has already shipped." })
 * ```
 */
export class Conflict extends Schema.TaggedError<Conflict>()(
  "Conflict",
  { message: withDefault("This conflicts with the current state.") },
  { code: "conflict", httpApiStatus: 409 }
) {}

/** A spec's precondition does not hold. The code, message and status are the precondition's own. */
export class PreconditionFailed extends Schema.TaggedError<PreconditionFailed>()("PreconditionFailed", {
  code: Schema.String,
  message: Schema.String,
  status: Schema.Int
}) {}

/** The errors that any spec may fail with, undeclared. */
export type KernelError =
  | ServiceValidationError
  | NotPermitted
  | ApprovalRequired
  | NotFound
  | Conflict
  | PreconditionFailed

/** A mistake in a declaration. It is thrown when the spec, registry, tool or agent is built. */
export class DeclarationError extends Error {
  override readonly name = "DeclarationError"

  constructor(subject: string, problem: string) {
    super(`${subject}: ${problem}`)
  }
}
