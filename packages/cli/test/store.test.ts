import { Context, Effect, Exit, Layer, Scope } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import { Principal, SpecRegistry } from "effect-spec-agents"
import { AgentStore } from "effect-spec-agents/agent"
import { App } from "effect-spec-agents/app"
import { Store } from "effect-spec-agents/store"
import { afterAll, expect, it } from "vitest"
import { pglite } from "../../store/test/databases.ts"
import { run } from "./running.ts"

const scope = Scope.makeUnsafe()
afterAll(() => Effect.runPromise(Scope.close(scope, Exit.void)))

const appOn = (layer) => App.make({ specs: SpecRegistry.make(), layer })

it("an operator migrates, exports, prunes and erases through the app's own store", async () => {
  const database = await Effect.runPromise(Layer.buildWithScope(pglite.client, scope))
  const layer = Layer.provide(Store.layerSql({ migrate: false }), Layer.succeedContext(database))
  const store = (args: string) => run(appOn(layer), `store ${args}`)
  const rows = async (args: string) => JSON.parse((await store(`${args} --json`)).out).rows

  expect((await store("status")).out).toMatch(/^Migration 1 .*: pending\n(Migration .*: pending\n)*$/)
  expect(await store("erase ada")).toMatchObject({ code: 10, errors: expect.stringContaining("store migrate") })
  expect((await store("sql --schema agents")).out).toBe(
    await Effect.runPromise(Store.migrationSql({ schema: "agents" }))
  )
  expect(await store("sql --schema a.b")).toMatchObject({ errors: expect.stringContaining("no name for a schema") })
  expect((await store("migrate")).out).toMatch(/: applied\n$/)
  expect((await store("migrate")).out).toBe("The store is up to date.\n")

  const note = AgentStore.use(({ notes }) => notes.write({ agent: "desk", name: "diet", text: "a\r\n\u202e\x1b" }))
  await Effect.runPromise(
    Effect.provide(Effect.provideService(note, Principal, { id: "ada", tenantId: "acme" }), layer)
  )
  await Effect.runPromise(Context.get(database, SqlClient)`
    insert into spec_agents_notes (tenant_id, owner_id, agent, name, excerpt, size, content, updated_at)
    select '', 'user' || n, 'desk', 'old', '', 0, '', 0 from generate_series(1, 600) n`)

  expect(await store("export ada")).toMatchObject({ out: "", errors: expect.stringContaining("needs --tenant") })
  expect(JSON.parse((await store("export ada --tenant acme")).out)).toMatchObject({
    table: "notes",
    row: { content: "a\r\n\u202e\x1b" }
  })
  expect((await store("purge-memory --older-than 30days --dry-run")).out).toBe("Would delete:\n  notes  600\n")
  expect(await store("purge-memory --older-than 4w")).toEqual({
    code: 0,
    out: "Deleted:\n  notes  600\n",
    errors: "notes: 500 of 600\n"
  })
  expect(await rows("prune-attachments")).toEqual({ attachments: 0, contents: 0 })
  expect(await rows("prune-runs --older-than 12h")).toEqual({ runs: 0 })
  for (const forgetful of ["erase ada", "erase ada --dry-run --json", "purge-memory --owner ada", "export ada"]) {
    const { code, out, errors } = await store(forgetful)
    expect([code > 0, out + errors]).toEqual([true, expect.stringMatching(/needs --tenant.*acme/)])
  }
  expect(await store("erase nobody")).toMatchObject({ code: 0, out: expect.stringContaining("Nothing matches") })
  expect(await rows("erase ada --tenant acme --dry-run")).toMatchObject({ notes: 1 })
  expect(await rows("erase ada --tenant acme")).toMatchObject({ notes: 1 })
  expect(await rows("status")).toMatchObject({ notes: 0 })
})

it.each([
  ["purge-memory", 2, "--all"],
  ["purge-memory --all --agent desk", 2, "--all"],
  ["purge-memory --tenant acme --all", 2, "needs --owner"],
  ["prune-runs", 2, "older-than"],
  ["prune-runs --older-than 3m", 2, "such as 12h"],
  ["prune-runs --older-than 30", 2, "such as 12h"],
  ["erase", 2, "owner"],
  ["status", 10, "no SQL store"]
])("store %s is refused with the cure", async (args, code, cure) => {
  expect(await run(appOn(AgentStore.layerMemory), `store ${args}`)).toEqual({
    code,
    out: "",
    errors: expect.stringContaining(cure)
  })
})
