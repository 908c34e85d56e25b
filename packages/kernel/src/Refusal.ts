import type * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as SchemaAST from "effect/SchemaAST"
import * as String from "effect/String"
import { ApprovalRequired, Issue, NotPermitted, PreconditionFailed, ServiceValidationError } from "./Errors.ts"
import { itemOf } from "./internal/dispatch/bulk.ts"
import { errorOf, isOutcomeUnknown } from "./internal/dispatch/failures.ts"
import { classOf, type ErrorClass, internalRefusal } from "./internal/expected.ts"

export type { ErrorClass }

/** A failure as a caller may see it. Every surface sends `{ error }`. */
export interface Refusal {
  readonly status: number
  readonly error: {
    readonly code: string
    readonly message: string
    readonly issues?: ReadonlyArray<Issue>
    /** With `approval_required`, where a store keeps the request. */
    readonly approvalId?: string
  }
}

/** What every surface sends of a refusal. */
export type Body = Pick<Refusal, "error">

/** The Schema of that body. */
export const Body: Schema.Codec<Body> = Schema.Struct({
  error: Schema.Struct({
    code: Schema.String,
    message: Schema.String,
    issues: Schema.optionalKey(Schema.Array(Issue)),
    approvalId: Schema.optionalKey(Schema.String)
  })
})

const describe = (error: Error & { readonly _tag: string }, type: ErrorClass): Refusal => {
  const { message } = error
  if (error instanceof PreconditionFailed) return { status: error.status, error: { code: error.code, message } }
  if (error instanceof NotPermitted && error.unauthenticated) {
    return { status: 401, error: { code: "unauthenticated", message } }
  }
  const code = SchemaAST.resolveAt<string>("code")(type.ast) ?? String.snakeCase(error._tag)
  return {
    status: SchemaAST.resolveAt<number>("httpApiStatus")(type.ast) ?? 409,
    error: {
      code,
      message:
        message || (SchemaAST.resolveDescription(type.ast) ?? `${String.capitalize(code.replaceAll("_", " "))}.`),
      ...(error instanceof ServiceValidationError && { issues: error.issues }),
      ...(error instanceof ApprovalRequired && error.approvalId !== undefined && { approvalId: error.approvalId })
    }
  }
}

/** The refusal for one of the kernel's errors or of those `declared`. Anything else is `internal`. */
export const fromError = (error: unknown, declared: ReadonlyArray<ErrorClass> = []): Refusal => {
  const type = classOf(error, declared)
  if (type === undefined) return internalRefusal
  const refusal = describe(error as Error & { readonly _tag: string }, type)
  const index = itemOf(error)
  if (index === undefined || refusal.error.issues) return refusal
  return { ...refusal, error: { ...refusal.error, issues: [{ path: ["items", index], ...refusal.error }] } }
}

/** As `fromError`, and an unexpected cause goes to the log. */
export const fromCause = (
  cause: Cause.Cause<unknown>,
  declared: ReadonlyArray<ErrorClass> = []
): Effect.Effect<Refusal> => {
  const error = errorOf(cause)
  const refusal = fromError(error, declared)
  return refusal === internalRefusal || (isOutcomeUnknown(error) && error.cause !== undefined)
    ? Effect.as(Effect.logError("A call failed unexpectedly", cause), refusal)
    : Effect.succeed(refusal)
}
