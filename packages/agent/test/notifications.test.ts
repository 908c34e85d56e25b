import { once } from "node:events"
import { createServer } from "node:http"
import { text } from "node:stream/consumers"
import { expect, it, onTestFinished } from "@effect/vitest"
import { Effect, Layer, Queue, Redacted, Schema } from "effect"
import { TestClock } from "effect/testing"
import { Mount, Permission, SpecRegistry } from "effect-spec-agents"
import { Agent, BudgetGate, Notifications, retryNotification, SpecCapability } from "effect-spec-agents/agent"
import { Webhook } from "standardwebhooks"
import { as, call, calls, Clerk, codes, people, refund, scenario, specs } from "./shop.ts"

const secretOf = (fill: string) => `whsec_${Buffer.alloc(32, fill).toString("base64")}`
const link = "https://example.com/console"

/** A loopback server that gives each request the next status. */
const receiver = async (...statuses: Array<number>) => {
  const requests = []
  const server = createServer(async (request, response) => {
    requests.push({ path: request.url, headers: request.headers, body: await text(request) })
    response.writeHead(statuses.shift() ?? 204, { location: "/elsewhere" }).end()
  })
  await once(server.listen(0, "127.0.0.1"), "listening")
  onTestFinished(() => void server.close())
  return { url: `http://127.0.0.1:${server.address().port}/hook`, requests, server }
}

const notification = {
  id: "n1",
  type: "budget.reached",
  timestamp: "2027-01-01T00:00:00.000Z",
  link,
  data: { ownerId: "zoë 🙂", budget: "daily" }
} as const

it("a webhook passes the Standard Webhooks library under each of its secrets, and under no other", async () => {
  const { url, requests } = await receiver()
  const deliver = Notifications.webhook({ url, secret: [secretOf("a"), Redacted.make(secretOf("b"))] })
  await Effect.runPromise(deliver(notification))
  const [{ body, headers }] = requests
  expect(headers["webhook-id"]).toBe("n1")
  for (const fill of "ab") expect(new Webhook(secretOf(fill)).verify(body, headers)).toEqual(notification)
  expect(() => new Webhook(secretOf("c")).verify(body, headers)).toThrow("No matching signature")
})

it("a webhook fails on a redirect, an error and a closed port, and its message has no address", async () => {
  const { url, requests, server } = await receiver(307, 500)
  const deliver = Notifications.webhook({ url, secret: secretOf("a") })
  const failure = async () => (await Effect.runPromise(Effect.flip(deliver(notification)))).message
  expect([await failure(), await failure()]).toEqual(["The URL answered 307.", "The URL answered 500."])
  await once(server.close(), "close")
  expect([await failure(), requests.map(({ path }) => path)]).toEqual([
    "The URL could not be reached.",
    ["/hook", "/hook"]
  ])
})

it("wrong options are refused when they are declared", () => {
  const options = { name: "crm", link, deliver: () => {} }
  expect(() => Notifications.webhook({ url: link, secret: "hunter2" })).toThrow("at least 24 bytes")
  expect(() => Notifications.webhook({ url: link, secret: undefined })).toThrow("at least 24 bytes")
  expect(() => Notifications.webhook({ url: "example.com", secret: secretOf("a") })).toThrow("http or https")
  expect(() => Notifications.layer({ ...options, types: ["approval.asked"] })).toThrow("approval.requested")
  expect(() => Notifications.layer({ ...options, link: "/console" })).toThrow("whole address")
  expect(() => Notifications.layer({ ...options, retries: ["soon"] })).toThrow("durations")
})

/** Gives a way to take what has been delivered since. */
const listening = Effect.gen(function* () {
  const got = yield* Queue.unbounded()
  yield* Layer.build(Notifications.layer({ name: "test", link, deliver: (one) => Queue.offer(got, one) }))
  return Effect.andThen(TestClock.adjust("1 second"), Queue.clear(got))
})

it.effect(
  "an approval is told of from an agent and from a mount, as its Schema says and without its arguments",
  scenario([calls(refund(98765)), "Done."], function* () {
    const delivered = yield* listening
    const { runId, approvals } = yield* Clerk.handle("Refund me.")
    yield* as(people.manager)(Clerk.decide(approvals[0].id, { approve: true }))
    yield* Clerk.resume(runId)
    const mount = yield* Mount.make(specs, "http")
    yield* Effect.exit(mount.call("refund", { id: "o2", amount: 98765 }))
    const all = yield* delivered
    expect(all).toMatchObject([
      {
        type: "approval.requested",
        link: `${link}/approvals/${approvals[0].id}`,
        data: { runId, tool: "refund", decider: "approver" }
      },
      { type: "approval.decided", data: { approvalId: approvals[0].id, approved: true, by: "mia" } },
      { type: "run.ended", data: { runId, tenantId: "north", ownerId: "ada", status: "completed" } },
      { type: "approval.requested", data: { tool: "refund", decider: "approver" } }
    ])
    expect(all.map((one) => Schema.decodeUnknownSync(Notifications.Notification)(one))).toEqual(all)
    expect(JSON.stringify(all)).not.toMatch(/\b98765\b|Refund me|Done/)
  })
)

it.effect(
  "a budget that stops two runs is told of once",
  scenario([], function* () {
    const delivered = yield* listening
    const Capped = Agent.make("capped", { capabilities: [BudgetGate.make({ name: "tiny", tokens: 1, per: "tenant" })] })
    yield* Effect.replicateEffect(Effect.flip(Capped.handle("Hello")), 2)
    const ended = { type: "run.ended", data: { status: "failed", code: "budget_exceeded" } }
    expect(yield* delivered).toMatchObject([
      { type: "budget.reached", data: { budget: "tiny", agent: "capped" } },
      ended,
      ended
    ])
  })
)

it.effect(
  "no model can send a notification again",
  scenario([calls(call("retry_notification", { id: "n1" })), "No."], function* (model) {
    const registry = SpecRegistry.make(retryNotification(Permission.SignedIn))
    const Admin = Agent.make("admin", { capabilities: [SpecCapability.make(registry)] })
    yield* Effect.provide(Admin.handle("Retry."), registry.layer)
    expect(codes(model)).toEqual(["not_permitted"])
  })
)
