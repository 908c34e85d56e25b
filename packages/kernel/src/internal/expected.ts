import type * as Schema from "effect/Schema"
import {
  ApprovalRequired,
  Conflict,
  NotFound,
  NotPermitted,
  PreconditionFailed,
  ServiceValidationError
} from "../Errors.ts"

/**
 * An error that a spec or tool declares: a `Schema.TaggedError` class. Its code is its `code` annotation, or else its
 * tag in snake case. Its status is its `httpApiStatus` annotation, or else 409.
 */
export type ErrorClass = Schema.Constraint & (new (...args: never) => Error & { readonly _tag: string })

/** All that a caller learns of an unexpected failure. */
export const internalRefusal = { status: 500, error: { code: "internal", message: "Something went wrong." } } as const

const builtIn = [ServiceValidationError, NotPermitted, ApprovalRequired, NotFound, Conflict, PreconditionFailed]

export const classOf = (error: unknown, declared: ReadonlyArray<ErrorClass>): ErrorClass | undefined =>
  builtIn.find((type) => error instanceof type) ?? declared.find((type) => error instanceof type)

/** Whether the error is one of the kernel's or of those `declared`. */
export const isExpected = (error: unknown, declared: ReadonlyArray<ErrorClass>): boolean =>
  classOf(error, declared) !== undefined
