import { expect, it } from "@effect/vitest"
import { Layer } from "effect"
import { Permission } from "effect-spec-agents"
import { Agent, AgentStore, BudgetGate } from "effect-spec-agents/agent"
import { RunsApi, SpendApi } from "effect-spec-agents/http"
import { Prices } from "effect-spec-agents/models"
import { scriptedModel } from "effect-spec-agents/testing"
import { bearer, serve, using } from "./app.ts"

const budgets = (["run", "principal", "tenant", "global"] as const).map((per) =>
  BudgetGate.make({ name: per, usd: 1, per })
)
const IsStaff = Permission.make(({ principal }) => principal.role === "staff")

const app = (permission?) => () =>
  serve(
    Layer.merge(
      RunsApi.layer([Agent.make("desk", { maxTokens: 500 })]),
      SpendApi.layer({ permission, budgets: budgets.slice(0, 1) })
    ).pipe(
      Layer.provide([
        AgentStore.layerMemory,
        bearer,
        scriptedModel(() => ({ text: "Done.", usage: { outputTokens: 400 } })).layer,
        Prices.layer({ "scripted:scripted": { input: 0, output: 1000 } }),
        BudgetGate.layer(...budgets)
      ])
    )
  )

const ask = async (client) => (await client.post("/agents/desk/runs", { prompt: "Hi" })).body
const items = async (client, path) => (await client.get(path)).body.items
const spent = async (client, query = "") => (await items(client, `/budgets${query}`)).map(({ use }) => use?.spent)

it(
  "shows people their own spend, and the tenant's only to whom the app permits",
  using(app(IsStaff), async ({ as }) => {
    const [ann, bob] = [as("ann", { tenantId: "north" }), as("bob", { tenantId: "north" })]
    const staff = as("sue", { tenantId: "north", role: "staff" })
    const { runId } = await ask(ann)
    await ask(bob)
    expect(await ask(ann)).toMatchObject({ status: "failed", error: { code: "budget_exceeded" } })

    expect(await items(ann, "/spend")).toMatchObject([
      { day: expect.stringMatching(/^\d{4}-\d\d-\d\d$/), model: "scripted:scripted", agent: "desk", usd: 0.4 }
    ])
    expect(await items(ann, "/spend?until=1960-01-01")).toEqual([])
    expect(await items(staff, "/spend?scope=tenant&by=principal")).toMatchObject([
      { principal: "ann" },
      { principal: "bob" }
    ])
    expect(await items(as("sue", { tenantId: "south", role: "staff" }), "/spend?scope=tenant")).toEqual([])
    expect((await ann.get(`/runs/${runId}/cost`)).body).toMatchObject({ usd: 0.4, calls: [{ step: 1, usd: 0.4 }] })

    expect(await spent(ann)).toEqual([undefined, 0.4, undefined, undefined])
    expect(await spent(ann, `?runId=${runId}`)).toEqual([0.4, 0.4, undefined, undefined])
    expect(await spent(staff, "?scope=tenant")).toEqual([undefined, 0, 0.8, undefined])
    expect(await spent(as("root", { role: "staff" }), "?scope=tenant")).toEqual([undefined, 0, 0, 0.8])

    const people = async (client, query = "") =>
      (await items(client, `/budgets${query}`)).flatMap((it) => it.people ?? [])
    expect(await people(staff, "?scope=tenant")).toEqual([
      { id: "ann", used: 0.4, atLimit: false },
      { id: "bob", used: 0.4, atLimit: false }
    ])
    expect(await people(as("sue", { tenantId: "nor", role: "staff" }), "?scope=tenant")).toEqual([])
    expect(await people(ann)).toEqual([])

    for (const [client, path, status] of [
      [ann, "/spend?scope=tenant", 403],
      [ann, "/spend?scope=Tenant", 403],
      [ann, "/budgets?scope=tenant", 403],
      [bob, `/runs/${runId}/cost`, 404],
      [bob, `/budgets?runId=${runId}`, 404],
      [ann, "/spend?by=week", 400],
      [as(), "/spend", 401]
    ]) {
      expect([path, (await client.get(path)).status]).toEqual([path, status])
    }
  })
)

it(
  "shows the tenant's spend to nobody unless the app names a permission",
  using(app(), async ({ as }) => {
    expect((await as("sue", { role: "staff" }).get("/spend?scope=tenant")).status).toBe(403)
  })
)
