import { spawn } from "node:child_process"
import { once } from "node:events"
import { mkdtempSync, rmSync } from "node:fs"
import { createServer } from "node:http"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { createInterface } from "node:readline"
import { text } from "node:stream/consumers"
import { expect, it, onTestFinished } from "@effect/vitest"
import { ConfigProvider, Effect, Layer, Redacted } from "effect"
import { HttpServer } from "effect/http"
import { TestClock } from "effect/testing"
import { App } from "effect-spec-agents/app"
import { Authentication, Server } from "effect-spec-agents/http"
import { Webhook } from "standardwebhooks"
import { eventually } from "../../../packages/store/test/fixtures.ts"
import { built } from "../../../packages/testing/test/built.ts"
import app from "../spec-agents.config.ts"
import { customerId, staffId } from "../src/Sample.ts"
import { quiet } from "./fixtures.ts"

const { argsOf } = await built("examples/airline/test/serve.ts", "examples/airline/*.ts", "examples/airline/src/*.ts")

const jwtSecret = "a secret of the tests, long enough for HS256"
const hookSecret = `whsec_${Buffer.alloc(32, "w").toString("base64")}`

/** The team's own system, on loopback. It takes no webhook until it `isUp`. */
const openInbox = async () => {
  const inbox = { isUp: false, got: [], url: "" }
  const server = createServer(async (request, response) => {
    const body = await text(request).catch(() => "")
    if (inbox.isUp) inbox.got.push({ body, headers: request.headers, ...JSON.parse(body) })
    response.writeHead(inbox.isUp ? 204 : 503).end()
  })
  await once(server.listen(0, "127.0.0.1"), "listening")
  onTestFinished(() => void server.close())
  return Object.assign(inbox, { url: `http://127.0.0.1:${server.address().port}` })
}

const spawnServer = async (env) => {
  const child = spawn(process.execPath, argsOf("examples/airline/test/serve.ts"), {
    env,
    stdio: ["ignore", "pipe", "inherit"]
  })
  onTestFinished(() => void child.kill("SIGKILL"))
  for await (const line of createInterface(child.stdout)) {
    if (line.startsWith("ready ")) return { child, url: line.slice("ready ".length) }
  }
  throw new Error("The server ended before it listened.")
}

const client = (sub: string, role: string) => (url: string, path: string, body?: object) =>
  Effect.flatMap(Authentication.signJwt(Redacted.make(jwtSecret), { sub, role }), (token) =>
    Effect.promise(async () => {
      const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" }
      return (await fetch(url + path, { headers, ...(body && { method: "POST", body: JSON.stringify(body) }) })).json()
    })
  )
const [customer, staff] = [client(customerId, "customer"), client(staffId, "staff")]

const said = ({ items }) =>
  items.flatMap(({ content }) => content.filter(({ type }) => type === "text").map((part) => part.text))

it.effect(
  "a certificate outlasts more chat and a kill, staff hear of it and approve an hour later, and it is sent once",
  () =>
    Effect.gen(function* () {
      const [inbox, DATA_DIR] = [yield* Effect.promise(openInbox), mkdtempSync(join(tmpdir(), "airline-team-"))]
      onTestFinished(() => rmSync(DATA_DIR, { recursive: true, maxRetries: 5 }))
      const env = {
        DATA_DIR,
        AIRLINE_JWT_SECRET: jwtSecret,
        AIRLINE_WEBHOOK_URL: inbox.url,
        AIRLINE_WEBHOOK_SECRET: hookSecret
      }
      const settings = ConfigProvider.layer(ConfigProvider.fromUnknown(env))
      /** Runs with a new server in this process, on the test's clock. */
      const served = (body) =>
        HttpServer.addressFormattedWith((url) => Effect.gen(() => body(url))).pipe(
          Effect.provide(Layer.provide(Server.layer(App.routes(app), { port: 0 }), [settings, quiet]))
        )
      const arrived = (type: string) =>
        eventually(
          Effect.sync(() => inbox.got.find((one) => one.type === type)),
          Boolean
        )
      const certificates = (url: string) =>
        Effect.map(customer(url, "/specs/get_user_details", { user_id: customerId }), ({ payment_methods }) =>
          Object.values(payment_methods).filter(({ source, amount }) => source === "certificate" && amount === 75)
        )

      const first = yield* Effect.promise(() => spawnServer(env))
      yield* TestClock.setTime(Date.now())
      const prompts = ["My flight was late. Can I have a $75 certificate?", "How long will it take?"]
      const { runId, conversationId, status } = yield* customer(first.url, "/agents/desk/runs", { prompt: prompts[0] })
      const chat = yield* customer(first.url, "/agents/desk/runs", { prompt: prompts[1], conversationId })
      expect([status, chat.status]).toEqual(["awaiting_approval", "completed"])
      first.child.kill("SIGKILL")
      yield* Effect.promise(() => once(first.child, "exit"))

      inbox.isUp = true
      yield* TestClock.setTime(Date.now() + 60_000)
      const { body, headers, data } = yield* served(function* () {
        return yield* arrived("approval.requested")
      })
      expect(new Webhook(hookSecret).verify(body, headers)).toMatchObject({
        link: `http://localhost:3000/console/approvals/${data.approvalId}`,
        data: { ownerId: customerId, conversationId, runId, tool: "send_certificate", decider: "approver" }
      })

      yield* TestClock.adjust("1 hour")
      yield* served(function* (url) {
        const read = yield* staff(url, `/oversight/conversations/${data.ownerId}/${data.conversationId}/messages`)
        expect([said(read), yield* certificates(url)]).toEqual([expect.arrayContaining(prompts), []])
        const approve = staff(url, `/approvals/${data.approvalId}`, { approve: true })
        yield* Effect.all([approve, approve])
        yield* eventually(customer(url, `/runs/${runId}`), (run) => run.status === "completed")
        const told = said(yield* customer(url, `/conversations/${conversationId}/messages`))
        expect(told.filter((line) => line.includes("**$75** is in your wallet"))).toEqual([told.at(-1)])
        expect(yield* certificates(url)).toHaveLength(1)
        expect((yield* arrived("approval.decided")).data).toMatchObject({ approved: true, by: staffId })
      })
      const ofApprovals = new Map(inbox.got.filter(({ data }) => data.approvalId).map(({ id, type }) => [id, type]))
      expect([...ofApprovals.values()]).toEqual(["approval.requested", "approval.decided"])
    }),
  180_000
)
