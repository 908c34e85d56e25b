import type * as Schema from "effect/Schema"
import * as SchemaAST from "effect/SchemaAST"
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

const tagOf = (type: ErrorClass): unknown => {
  const { ast } = (type as unknown as Schema.Struct<{ _tag: Schema.Top }>).fields._tag
  return SchemaAST.isLiteral(ast) ? ast.literal : undefined
}

/** An instance of a declared error without its fields, which never leave the server. */
export const withoutFields = (type: ErrorClass, message: string): Error =>
  Object.assign(Reflect.construct(Error, [message], type), { _tag: tagOf(type) })
