import * as JsonSchema from "effect/JsonSchema"
import * as Record from "effect/Record"
import * as Result from "effect/Result"
import type * as Schema from "effect/Schema"
import * as SchemaRepresentation from "effect/SchemaRepresentation"
import { Arguments } from "#kernel"
import { fitName, openArguments } from "#tools"
import { fitSchema } from "./clientSchema.ts"

/** A remote tool's arguments. */
export interface Input {
  /** As providers take it. */
  readonly jsonSchema: JsonSchema.JsonSchema
  /** Compiled on first use: a server may list hundreds of tools that nobody calls. */
  readonly reader: () => Arguments.Arguments<unknown>
  /** Gives back the names that had to be changed. */
  readonly toServer: (args: Schema.JsonObject) => Schema.JsonObject
}

/** Anthropic refuses a whole request for one parameter named otherwise. */
const fitKey = (key: string) => (/^[\w.-]{1,64}$/.test(key) ? key : fitName(key))

/**
 * Reads arguments as a spec does, so that nobody is asked to approve what the server would refuse. The server has the
 * last word: its patterns are not run here, and a schema that cannot be compiled lets any object through.
 */
const compile = (name: string, schema: JsonSchema.JsonSchema) =>
  Result.try(() => {
    const imported = SchemaRepresentation.fromJsonSchemaDocument(JsonSchema.fromSchemaDraft2020_12(schema), {
      patterns: "ignore",
      // Without their patterns, alternatives may overlap.
      onEnter: ({ oneOf, ...node }) => (oneOf ? { anyOf: oneOf, ...node } : node)
    })
    return Arguments.make(name, imported as Schema.Codec<unknown>)
  }).pipe(Result.getOrElse(openArguments))

export const inputOf = (name: string, listed: JsonSchema.JsonSchema): Input => {
  const { properties, required, ...rest } = fitSchema(listed)
  const jsonSchema = {
    ...rest,
    properties: Record.mapKeys(properties, fitKey),
    ...(required.length > 0 && { required: required.map(fitKey) })
  }
  const originals = new Map(Object.keys(properties).map((key) => [fitKey(key), key]))
  let reader: Arguments.Arguments<unknown> | undefined
  return {
    jsonSchema,
    reader: () => (reader ??= compile(name, jsonSchema)),
    toServer: (args) => Record.mapKeys(args, (key) => originals.get(key) ?? key)
  }
}
