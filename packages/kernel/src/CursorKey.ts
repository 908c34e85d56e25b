import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Base64Url from "effect/encoding/Base64Url"
import * as Layer from "effect/Layer"
import * as Redacted from "effect/Redacted"
import * as Result from "effect/Result"
import type * as Schema from "effect/Schema"
import { DeclarationError, ServiceValidationError } from "./Errors.ts"

interface Sealing {
  readonly seal: (position: Schema.Json, query: string) => Effect.Effect<string>
  /** It fails unless the cursor was sealed for this very query. */
  readonly open: (cursor: string, query: string) => Effect.Effect<Schema.Json, ServiceValidationError>
}

const [nonceBytes, paddedTo, shortestSecret] = [12, 64, 32]
const bytesOf = (text: string) => new TextEncoder().encode(text)

const make = (secret: string): Effect.Effect<Sealing> =>
  Effect.promise(async () => {
    if (secret.length < shortestSecret) {
      throw new DeclarationError("CursorKey", `the secret is too short; give ${shortestSecret} characters or more.`)
    }
    const digest = await crypto.subtle.digest("SHA-256", bytesOf(`cursor:${secret}`))
    const key = await crypto.subtle.importKey("raw", digest, "AES-GCM", false, ["encrypt", "decrypt"])
    return {
      seal: (position, query) =>
        Effect.promise(async () => {
          const [iv, text] = [crypto.getRandomValues(new Uint8Array(nonceBytes)), bytesOf(JSON.stringify(position))]
          // Spaces hide how long the values are.
          const padded = new Uint8Array(Math.ceil(text.length / paddedTo) * paddedTo).fill(0x20)
          padded.set(text)
          const sealed = await crypto.subtle.encrypt(
            { name: "AES-GCM", iv, additionalData: bytesOf(query) },
            key,
            padded
          )
          return Base64Url.encode(new Uint8Array([...iv, ...new Uint8Array(sealed)]))
        }),
      open: (cursor, query) =>
        Effect.tryPromise({
          try: async () => {
            const bytes = Result.getOrThrow(Base64Url.decode(cursor.trim()))
            const algorithm = { name: "AES-GCM", iv: bytes.slice(0, nonceBytes), additionalData: bytesOf(query) }
            const text = await crypto.subtle.decrypt(algorithm, key, bytes.slice(nonceBytes))
            return JSON.parse(new TextDecoder().decode(text)) as Schema.Json
          },
          catch: () =>
            ServiceValidationError.at(
              ["cursor"],
              'Not a cursor of this query. Send "nextCursor" unchanged with the same filters and ordering, or leave it out to start again.'
            )
        })
    }
  })

/** Encrypts the cursors of lists, which hold sort values that the caller may not be shown. */
export class CursorKey extends Context.Service<CursorKey, Sealing>()("effect-spec-agents/CursorKey") {
  /** From a secret of at least 32 characters, which all of the app's processes share. */
  static layer(secret: Redacted.Redacted<string>): Layer.Layer<CursorKey> {
    return Layer.effect(CursorKey, make(Redacted.value(secret)))
  }

  /** Its cursors hold only in this process, until it ends. */
  static readonly layerRandom: Layer.Layer<CursorKey> = Layer.effect(
    CursorKey,
    Effect.suspend(() => make(crypto.randomUUID()))
  )
}
