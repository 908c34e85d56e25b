import * as Array from "effect/Array"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Base64 from "effect/encoding/Base64"
import * as Redacted from "effect/Redacted"
import * as Result from "effect/Result"
import { DeclarationError } from "effect-spec-agents"
import { Undelivered } from "./courier.ts"
import type { Notification } from "./Notification.ts"

type Secret = string | Redacted.Redacted

export interface WebhookOptions {
  readonly url: string
  /** `whsec_` and at least 24 random bytes in base64. With several, it signs with each, so that one can be replaced. */
  readonly secret: Secret | Array.NonEmptyReadonlyArray<Secret>
}

const refuse = (problem: string) => new DeclarationError("Notifications.webhook", problem)

const keyOf = (secret: Secret | undefined): Uint8Array<ArrayBuffer> => {
  const text = Redacted.isRedacted(secret) ? Redacted.value(secret) : (secret ?? "")
  const key = Result.getOrUndefined(Base64.decode(text.trim().replace(/^whsec_/, "")))
  if (key && key.length >= 24) return Uint8Array.from(key)
  throw refuse('the secret must be "whsec_" and at least 24 bytes in base64; "openssl rand -base64 32" makes those.')
}

const sign = (key: Uint8Array<ArrayBuffer>, content: string) =>
  Effect.promise(async () => {
    const hmac = await crypto.subtle.importKey("raw", key, { name: "HMAC", hash: "SHA-256" }, false, ["sign"])
    const signature = await crypto.subtle.sign("HMAC", hmac, new TextEncoder().encode(content))
    return `v1,${Base64.encode(new Uint8Array(signature))}`
  })

/**
 * A `deliver` that posts each notification to a URL, signed as the Standard Webhooks specification says. Only a 2xx
 * answer counts, and no redirect is followed. It throws if the options are wrong.
 */
export const webhook = ({
  url,
  secret
}: WebhookOptions): ((notification: Notification) => Effect.Effect<void, Error>) => {
  if (!URL.canParse(url) || !/^https?:$/.test(new URL(url).protocol))
    throw refuse("url must be an http or https address.")
  const keys = Array.ensure<Secret>(secret).map(keyOf)

  return Effect.fnUntraced(function* (notification) {
    const [body, seconds] = [JSON.stringify(notification), Math.floor((yield* Clock.currentTimeMillis) / 1000)]
    const signatures = yield* Effect.forEach(keys, (key) => sign(key, `${notification.id}.${seconds}.${body}`))
    const headers = {
      "content-type": "application/json",
      "webhook-id": notification.id,
      "webhook-timestamp": String(seconds),
      "webhook-signature": signatures.join(" ")
    }
    const { ok, status } = yield* Effect.tryPromise({
      try: async (signal) => {
        const response = await fetch(url, { method: "POST", headers, body, redirect: "manual", signal })
        await response.body?.cancel()
        return response
      },
      catch: (cause) => new Undelivered({ message: "The URL could not be reached.", cause })
    })
    if (!ok) return yield* new Undelivered({ message: `The URL answered ${status}.` })
  })
}
