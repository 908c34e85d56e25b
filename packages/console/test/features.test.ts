import { Effect, Layer } from "effect"
import { HttpRouter } from "effect/http"
import { paginateOutput, Paging, Permission } from "effect-spec-agents"
import { Agent, AgentStore, type AuditQuery } from "effect-spec-agents/agent"
import { ConsoleApp } from "effect-spec-agents/console"
import { AuditApi, Authentication, NotificationsApi, OversightApi, RunsApi } from "effect-spec-agents/http"
import { scriptedModel } from "effect-spec-agents/testing"
import { expect, it, onTestFinished } from "vitest"
import { allPages } from "../ui/src/api/http.ts"
import { cronInWords, fromCron, toCron } from "../ui/src/routines/schedule.ts"

const IsStaff = Permission.make(({ principal }) => principal.id === "sam")
const OwnRecords = Permission.make<AuditQuery>(({ principal, args }) => args.ownerId === principal.id)
const agents = [Agent.make("desk", {})]

const Team = Layer.mergeAll(
  RunsApi.layer(agents),
  AuditApi.layer({ permission: Permission.anyOf(IsStaff, OwnRecords) }),
  OversightApi.layer({ agents, permission: IsStaff }),
  NotificationsApi.layer({ permission: IsStaff })
)

const serve = (routes: typeof Team | typeof Layer.empty) => {
  const SignIn = Authentication.layer(({ headers: { user, tenant } }) => ({ id: user!, tenantId: tenant }))
  const { handler, dispose } = HttpRouter.toWebHandler(
    Layer.merge(ConsoleApp.layer({ agents }), routes).pipe(
      Layer.provide([SignIn, AgentStore.layerMemory, scriptedModel(() => "Hello.").layer])
    ),
    { disableLogger: true }
  )
  onTestFinished(dispose)
  return async (user: string, path: string, body?: object, tenant = "acme") => {
    const init = { headers: { user, tenant }, ...(body && { method: "POST", body: JSON.stringify(body) }) }
    const response = await handler(new Request(`http://localhost${path}`, init))
    return { ...(await response.json()), status: response.status }
  }
}

it("names only the features that are mounted beside this console and let the person in", async () => {
  const [team, alone] = [serve(Team), serve(Layer.empty)]
  const features = async (ask: typeof team, who: string) => (await ask(who, "/console/catalog/overview")).features
  expect(await features(team, "ada")).toEqual(["runs", "approvals", "own_audit"])
  expect(await features(team, "sam")).toEqual(["runs", "approvals", "audit", "own_audit", "oversight", "notifications"])
  expect(await features(alone, "sam")).toEqual([])
  expect((await team("sam", "/audit")).items).toEqual([])
  expect((await team("ada", "/notifications")).status).toBe(403)
  expect((await team("ada", "/notifications/1/retry", {})).status).toBe(403)
})

it("gives a conversation's revision to its tenant's overseers alone, and a new one after each change", async () => {
  const ask = serve(Team)
  const { conversationId } = await ask("ada", "/agents/desk/runs", { prompt: "Hi." })
  const [one, any] = [`/console/catalog/revision?ownerId=ada&id=${conversationId}`, "/console/catalog/revision"]
  const look = async () => [(await ask("sam", one)).revision, (await ask("sam", any)).revision]
  const [first, elsewhere] = [await look(), await ask("sam", any, undefined, "other")]
  expect(await look()).toEqual(first)
  await ask("sam", `/oversight/conversations/ada/${conversationId}/hand-over`, {})
  await ask("eve", "/agents/desk/runs", { prompt: "Hi." })
  expect(new Set([...first, ...(await look())]).size).toBe(4)

  for (const path of [one, any]) expect((await ask("ada", path)).status).toBe(403)
  expect((await ask("sam", one, undefined, "other")).status).toBe(404)
  expect(await ask("sam", any, undefined, "other")).toEqual(elsewhere)
  expect((await serve(Layer.empty)("sam", any)).status).toBe(403)
})

it.each([true, false])("reads every page of a list, with count: %s", async (count) => {
  const rows = [1, 2, 3, 4, 5, 6, 7]
  const get = (page: number) => Effect.runPromise(paginateOutput(Paging.fromArray(rows), { page, limit: 2, count }))
  expect(await allPages(get)).toEqual(rows)
})

it("puts a schedule into words only where the form can say it exactly", () => {
  expect(toCron(fromCron("5 0 * * 0")!)).toBe("5 0 * * 0")
  expect(cronInWords("5 0 * * 0")).toBe("Every Sunday at 00:05")
  for (const cron of ["*/20 9 * * *", "0 9 * * 1,3", "0 0 9 * * *"]) expect(fromCron(cron)).toBeUndefined()
})
