import type * as Schema from "effect/Schema"
import * as SchemaAST from "effect/SchemaAST"
import { Refusal } from "effect-spec-agents"

const tagOf = (type: Refusal.ErrorClass): unknown => {
  const { ast } = (type as unknown as Schema.Struct<{ _tag: Schema.Top }>).fields._tag
  return SchemaAST.isLiteral(ast) ? ast.literal : undefined
}

/** An instance of a declared error without its fields, which never leave the server. */
export const withoutFields = (type: Refusal.ErrorClass, message: string): Error =>
  Object.assign(Reflect.construct(Error, [message], type), { _tag: tagOf(type) })

/** The status, code and default message that a declared error is refused with. */
export const refusalOf = (type: Refusal.ErrorClass): Refusal.Refusal =>
  Refusal.fromError(withoutFields(type, ""), [type])
