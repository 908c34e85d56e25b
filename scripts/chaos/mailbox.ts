import { randomBytes } from "node:crypto"
import { once } from "node:events"
import { createServer } from "node:http"
import type { AddressInfo } from "node:net"
import { text } from "node:stream/consumers"
import type { Notifications } from "effect-spec-agents/agent"
import { Webhook } from "standardwebhooks"

export interface Mailbox {
  readonly environment: Record<string, string>
  /** The notifications that it has accepted, by id. */
  readonly accepted: ReadonlyMap<string, Notifications.Notification>
}

/** Takes webhooks on loopback. It refuses any that is wrongly signed, and every fifth request. */
export const openMailbox = async (): Promise<Mailbox> => {
  const secret = `whsec_${randomBytes(32).toString("base64")}`
  const accepted = new Map<string, Notifications.Notification>()
  let requests = 0
  const server = createServer(async (request, response) => {
    try {
      const headers = request.headers as Record<string, string>
      const notification = new Webhook(secret).verify(await text(request), headers) as Notifications.Notification
      if (++requests % 5 === 0) response.statusCode = 503
      else accepted.set(notification.id, notification)
    } catch {
      response.statusCode = 400
    }
    response.end()
  })
  await once(server.listen(0, "127.0.0.1"), "listening")
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`
  return { environment: { WEBHOOK_URL: url, WEBHOOK_SECRET: secret }, accepted }
}
