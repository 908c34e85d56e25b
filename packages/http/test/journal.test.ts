import { Effect, Layer, Schema } from "effect"
import { Permission, ServiceSpec, SpecRegistry, Transactor } from "effect-spec-agents"
import { AgentStore } from "effect-spec-agents/agent"
import { RunsApi, SpecsApi } from "effect-spec-agents/http"
import { expect, it } from "vitest"
import { allEvents, bearer, desk, serve, using } from "./app.ts"

const keyed = (key: string, headers = {}) => ({ headers: { "idempotency-key": key, ...headers } })

it(
  "a repeated start gives the first answer again, as JSON or as events, and moves nothing on",
  using(
    () => desk([{ text: "Paying.", calls: [{ name: "pay", arguments: { amount: 5 } }] }, "Other."]),
    async ({ as, requests, writes }) => {
      const start = ["POST", "/agents/desk/runs", { prompt: "Pay" }]
      const first = await as("ada").call(...start, keyed("k"))
      await as("ada").post(`/approvals/${first.body.approvals[0].id}`, { approve: true })
      expect(await as("ada").call(...start, keyed("k"))).toEqual(first)
      const events = await allEvents(await as("ada").send(...start, keyed("k", { accept: "text/event-stream" })))
      expect([events[0].event, events.at(-1).data.run]).toEqual(["run_started", first.body])
      expect([requests.length, writes]).toEqual([1, []])

      expect((await as("ada").call("POST", "/agents/desk/runs", { prompt: "Else" }, keyed("k"))).status).toBe(409)
      expect((await as("ada").call(...start, keyed("k".repeat(256)))).status).toBe(400)
      expect((await as("bob").call(...start, keyed("k"))).body.text).toBe("Other.")
    }
  )
)

const refunds = () => {
  const amount = { amount: Schema.Int }
  const specs = SpecRegistry.make(
    ServiceSpec()("refund", { description: "Refunds.", reads: amount, presenter: Schema.Struct(amount) })
      .permissions(Permission.SignedIn)
      .approval({ by: Permission.make(({ principal }) => principal.role === "staff") })
      .service(({ args }) => Effect.succeed(args))
  )
  const api = SpecsApi.layer(specs)
  return serve(
    Layer.merge(RunsApi.layer([]), api).pipe(
      Layer.provide([AgentStore.layerMemory, bearer, Layer.provide(specs.layer, Transactor.layerNone)])
    )
  )
}

it(
  "specs beside the runs API need no wiring for their approvals",
  using(refunds, async ({ as }) => {
    const [refund, sam] = [() => as("ada").post("/specs/refund", { amount: 5 }), as("sam", { role: "staff" })]
    const { approvalId } = (await refund()).body.error
    expect((await sam.get("/approvals")).body.items).toMatchObject([{ id: approvalId, arguments: { amount: 5 } }])
    expect((await as("ada").post(`/approvals/${approvalId}`, { approve: true })).status).toBe(403)
    expect((await sam.post(`/approvals/${approvalId}`, { approve: true })).status).toBe(200)
    expect([await refund(), await refund()]).toMatchObject([{ status: 200, body: { amount: 5 } }, { status: 403 }])
  })
)
