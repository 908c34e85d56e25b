import { once } from "node:events"
import { request } from "node:http"
import { connect } from "node:net"
import { json } from "node:stream/consumers"
import { describe, expect, it } from "@effect/vitest"
import { databases } from "../../store/test/databases.ts"
import { desk, tokenOf, using } from "./app.ts"

const asking = ({ prompt }) => (prompt === "Pay" ? { calls: [{ name: "pay", arguments: { amount: 5 } }] } : prompt)

const routesOf = ({ run, conversation, approval }) => [
  ["GET", `/runs/${run}`],
  ["GET", `/runs/${run}/events`],
  ["POST", `/runs/${run}/resume`, {}],
  ["POST", `/runs/${run}/cancel`, {}],
  ["POST", `/approvals/${approval}`, { approve: true }],
  ["GET", `/conversations/${conversation}/messages`],
  ["DELETE", `/conversations/${conversation}`]
]

const bodies = [
  ["cut-off JSON", '{"prompt": "Hi', 400, /not JSON/],
  ["an array", "[]", 400, /Expected an object/],
  ["null", "null", 400, /Expected an object/],
  ["an unknown key", { promt: "Hi" }, 400, /promt/],
  ["Latin-1", Buffer.from('{"prompt":"café"}', "latin1"), 400, /not UTF-8/],
  ["deep nesting", `{"reason":${"[".repeat(200_000)}${"]".repeat(200_000)}}`, 400, /deep|nest/],
  ["over 1 MiB", { prompt: "x".repeat(1024 * 1024) }, 413, /over 1048576 bytes/]
]

describe.each(databases)("on $name", ({ layer }) => {
  it(
    "refuses bad input on every route with its cause, and keeps what is stored",
    using(
      () => desk(asking, { store: layer }),
      async ({ as, logs, writes }) => {
        const ann = as("ann")
        const { body: run } = await ann.post("/agents/desk/runs", { prompt: "Pay" })
        const own = routesOf({ run: run.runId, conversation: run.conversationId, approval: run.approvals[0].id })
        const start = ["POST", "/agents/desk/runs", { prompt: "Hi", conversationId: run.conversationId }]
        const refuses = async (answer, status, message = /./, what = "") => {
          const { status: got, body } = await answer
          expect([what, got, body.error?.message]).toEqual([what, status, expect.stringMatching(message)])
        }

        for (const route of [...own, start]) {
          await refuses(as().call(...route), 401, /Sign in/, route[1])
          await refuses(as("bob").call(...route), 404, /./, route[1])
          await refuses(as("ann", { tenantId: "other" }).call(...route), 404, /./, route[1])
          if (route[0] !== "POST") continue
          for (const [what, body, status, message] of bodies) {
            await refuses(ann.post(route[1], body), status, message, `${what} to ${route[1]}`)
          }
          const form = { headers: { origin: "https://elsewhere.example", "content-type": "text/plain" } }
          await refuses(ann.call(...route, form), 415, /application\/json/)
        }

        for (const id of ["nope", "%00", "%ff", "%27%3B--", "x".repeat(5000)]) {
          for (const route of routesOf({ run: id, conversation: id, approval: id })) {
            const { status, body } = await ann.call(...route)
            expect(`${status} ${body.error.code}`, route[1]).toMatch(/404 not_found|400 invalid_arguments/)
          }
        }
        for (const path of ["/approvals", "/conversations", `/conversations/${run.conversationId}/messages`]) {
          await refuses(as().get(path), 401)
          for (const query of ["page=0", "limit=x", "page=1&page=2", "pge=1"]) {
            await refuses(ann.get(`${path}?${query}`), 400, /page|limit/, query)
          }
        }
        for (const body of [{}, { prompt: " " }, { prompt: null }, { prompt: ["Hi"] }]) {
          await refuses(ann.post("/agents/desk/runs", body), 400, /^prompt: /)
        }
        await refuses(ann.post("/agents/dsk/runs", { prompt: "Hi" }), 404, /No agent "dsk"/)
        await refuses(ann.call("PUT", "/conversations"), 404, /no such PUT route/)
        const badId = { headers: { "last-event-id": "-1" } }
        await refuses(ann.call("GET", `/runs/${run.runId}/events`, undefined, badId), 400, /Last-Event-ID/)

        expect((await ann.get(`/runs/${run.runId}`)).body).toEqual(run)
        expect((await ann.get("/conversations")).body.items).toHaveLength(1)
        expect([writes, logs.filter((line) => line.includes("ERROR"))]).toEqual([[], []])

        // What people really send is taken as it is meant.
        const prompt = "\ufeffNUL \0, half a pair \ud83d"
        const marked = `\ufeff${JSON.stringify({ prompt, conversationId: null })}\r\n`
        const curl = { headers: { "content-type": "application/x-www-form-urlencoded" } }
        const { body: odd } = await ann.call("POST", "/agents/desk/runs", marked, curl)
        const { body: messages } = await ann.get(`/conversations/${odd.conversationId}/messages`)
        expect(messages.items[0].content[0].text).toBe(prompt)
        expect((await ann.post(`/runs/${run.runId}/cancel`, "")).body.status).toBe("cancelled")
      }
    )
  )
})

it(
  "refuses an endless body without waiting for its end",
  using(
    () => desk([]),
    async ({ url }) => {
      const headers = { authorization: `Bearer ${await tokenOf("ann")}` }
      const sending = request(`${url}/agents/desk/runs`, { method: "POST", headers })
      sending.write(" ".repeat(2 * 1024 * 1024))
      const [response] = await once(sending, "response")
      expect([response.statusCode, (await json(response)).error.code]).toEqual([413, "too_large"])
      sending.destroy()
    }
  )
)

it("stops although a client has left its request half sent", async () => {
  let closed
  await using(
    () => desk([]),
    async ({ url, as }) => {
      const socket = connect(Number(new URL(url).port), "127.0.0.1").resume()
      closed = once(socket, "close")
      socket.write("POST /agents/desk/runs HTTP/1.1\r\n")
      await as().get("/health")
    }
  )()
  expect(await closed).toEqual([false])
})
