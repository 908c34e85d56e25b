import type * as Sdk from "@ai-sdk/provider"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"

const Origin = Schema.Union([
  /** It stood in the text, between these. */
  Schema.Struct({ field: Schema.Literal("content"), open: Schema.String, close: Schema.String }),
  Schema.Struct({ field: Schema.Literal("reasoning") }),
  Schema.Struct({ field: Schema.Literal("reasoning_details"), details: Schema.Array(Schema.JsonObject) }),
  /** The content of this item of the Responses API. */
  Schema.Struct({ field: Schema.Literal("reasoning_text"), itemId: Schema.String }),
  /** It is shown, and has no field to go back in. */
  Schema.Struct({ field: Schema.Literal("none") })
])

/** Where reasoning came from, if the SDK would not send it back there. It is stored with the reasoning. */
export type Origin = typeof Origin.Type

export const from = (origin: Origin): { readonly providerMetadata: Sdk.SharedV4ProviderMetadata } => ({
  providerMetadata: { origin: origin as Sdk.JSONObject }
})

const decode = Schema.decodeUnknownOption(Origin)

export const originOf = (options: Readonly<Record<string, unknown>>): Origin | undefined =>
  options["origin"] === undefined ? undefined : Option.getOrUndefined(decode(options["origin"]))
