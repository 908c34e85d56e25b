import { mkdtempSync, readdirSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { afterAll, describe, expect, layer } from "@effect/vitest"
import { Array, Effect, Layer } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import { TestClock } from "effect/testing"
import { Principal } from "effect-spec-agents"
import { AgentStore, Attachments, Blobs } from "effect-spec-agents/agent"
import { Maintenance, Store } from "effect-spec-agents/store"
import { currentOwner } from "#agent"
import { databases } from "./databases.ts"
import { all, as, asAda, asColleague, begin, minute, outcome } from "./fixtures.ts"

const upload = (content: string | Uint8Array = "Hello", name = "a.txt") => Attachments.upload({ name, content })
const names = AgentStore.use(({ attachments }) => all(attachments.list)).pipe(Effect.map(Array.map(({ name }) => name)))

/** A conversation whose one run, now without a worker, named these attachments. */
const conversationWith = Effect.fnUntraced(function* (id: string, ...files: ReadonlyArray<{ id: string }>) {
  const { attachments, conversations, runs } = yield* AgentStore
  yield* conversations.create({ id, agent: "desk", metadata: {} })
  yield* attachments.attach(
    id,
    files.map(({ id }) => id),
    begin(id, id)
  )
  yield* runs.cancel(id)
})

const strangers = [asColleague("grace"), as({ id: "ada", tenantId: "another" }), as({ id: "ada" })]

const contract = (it) => {
  it.effect("an attachment comes out as it went in, and the list is newest first", () =>
    Effect.gen(function* () {
      const bytes = Buffer.alloc(2 ** 21 + 5, "\0\xff\x01", "latin1")
      const name = "\ufeffa\0\ud800/../b"
      const [large, empty] = [yield* upload(bytes, name), yield* upload("", "empty")]
      const read = yield* Attachments.read(large.id)
      expect(read.attachment).toEqual({ ...large, name, size: bytes.length, kind: "other" })
      expect(bytes.equals(read.bytes)).toBe(true)
      expect((yield* Attachments.read(empty.id)).bytes).toHaveLength(0)
      expect(yield* names).toEqual(["empty", name])
    }).pipe(asAda)
  )

  it.effect("another principal can neither see nor change an attachment or a note", () =>
    Effect.gen(function* () {
      const { attachments, notes } = yield* AgentStore
      const { id } = yield* upload()
      yield* notes.write({ agent: "desk", name: "diet", text: "vegan" })
      const attempts = Effect.forEach(
        [
          attachments.get(id),
          attachments.read(id),
          attachments.remove(id),
          conversationWith("chat", { id }),
          notes.get("desk", "diet")
        ],
        outcome
      )
      for (const asStranger of strangers) {
        expect(yield* asStranger(attempts)).toEqual(Array.replicate("NotFound", 5))
        const seen = Effect.all([names, all(notes.list()), notes.all("desk"), notes.erase({})])
        expect(yield* asStranger(seen)).toEqual([[], [], [], 0])
        yield* asStranger(Effect.ignore(AgentStore.use(({ conversations }) => conversations.remove("chat"))))
      }
      expect(yield* as(Principal.anonymous)(attempts)).toEqual(Array.replicate("NotPermitted", 5))
      expect([yield* names, (yield* notes.get("desk", "diet")).text]).toEqual([["a.txt"], "vegan"])
    }).pipe(asAda)
  )

  it.effect("deleting a conversation deletes the attachments that nothing else refers to", () =>
    Effect.gen(function* () {
      const { conversations } = yield* AgentStore
      const [own, shared, loose] = yield* Effect.forEach(["own", "shared", "loose"], (name) => upload("Same", name))
      yield* conversationWith("one", own, shared)
      yield* conversationWith("two", shared)
      yield* conversations.remove("one")
      expect(yield* names).toEqual(["loose", "shared"])
      yield* conversations.remove("two")
      expect(yield* names).toEqual(["loose"])
      expect(Buffer.from((yield* Attachments.read(loose.id)).bytes).toString()).toBe("Same")
    }).pipe(asAda)
  )

  it.effect("a prompt that is refused does not tie its attachments to the conversation", () =>
    Effect.gen(function* () {
      const { attachments, conversations } = yield* AgentStore
      yield* conversations.create({ id: "chat", agent: "desk", metadata: {} })
      yield* begin("first")
      expect(yield* outcome(attachments.attach("chat", [(yield* upload()).id], begin("second")))).toBe("Conflict")
      yield* TestClock.adjust(minute)
      yield* conversations.remove("chat")
      expect(yield* names).toEqual(["a.txt"])
    }).pipe(asAda)
  )

  it.effect("conversations that are deleted at once leave no shared attachment behind", () =>
    Effect.gen(function* () {
      const [file, ids] = [yield* upload(), ["a", "b", "c", "d", "e", "f"]]
      for (const id of ids) yield* conversationWith(id, file)
      yield* Effect.forEach(ids, (yield* AgentStore).conversations.remove, { concurrency: "unbounded" })
      expect(yield* names).toEqual([])
    }).pipe(asAda)
  )

  it.effect("an upload keeps its bytes while a twin is being deleted", () =>
    Effect.gen(function* () {
      const churn = Effect.gen(function* () {
        const { id } = yield* upload("Twin")
        const { bytes } = yield* Attachments.read(id)
        yield* Attachments.remove(id)
        return bytes.length
      })
      expect(yield* Effect.replicateEffect(churn, 24, { concurrency: 3 })).toEqual(Array.replicate(4, 24))
    }).pipe(asAda)
  )

  it.effect("notes are kept per agent, replaced by name, and come out as they went in", () =>
    Effect.gen(function* () {
      const { notes } = yield* AgentStore
      const text = `\ufeffa\0\ud800"${"😀".repeat(300)}`
      for (const [agent, name] of ["ab", "aa", "ba", "ab"]) yield* notes.write({ agent, name, text: agent + name })
      const written = yield* notes.write({ agent: "a", name: "b", text })
      expect([...written.excerpt]).toHaveLength(200)
      expect(yield* notes.get("a", "b")).toEqual({ ...written, text })
      expect((yield* notes.all("a")).map(({ text }) => text)).toEqual(["aa", text])
      expect(yield* all(notes.list())).toEqual([expect.anything(), written, expect.objectContaining({ agent: "b" })])
      expect(yield* Effect.forEach([{ agent: "a", name: "a" }, { agent: "a" }, {}], notes.erase)).toEqual([1, 1, 1])
    }).pipe(asAda)
  )

  it.effect("the caps on notes hold however many write at once", () =>
    Effect.gen(function* () {
      const { notes } = yield* AgentStore
      const write = (name: string, text = "x", agent = "desk") =>
        Effect.match(notes.write({ agent, name, text }), { onSuccess: () => "ok", onFailure: ({ code }) => code })
      const outcomes = yield* Effect.forEach(Array.range(1, 90), (n) => write(`n${n}`), { concurrency: "unbounded" })
      expect(outcomes.toSorted()).toEqual([...Array.replicate("memory_full", 26), ...Array.replicate("ok", 64)])
      const [{ name }] = yield* notes.all("desk")
      expect(yield* write(name, "é".repeat(32 * 1024))).toBe("ok")
      expect(yield* write(name, `${"é".repeat(32 * 1024)}x`)).toBe("too_large")
      expect(yield* write("new", "x", "other")).toBe("ok")
    }).pipe(asAda)
  )
}

describe("memory", () => layer(AgentStore.layerMemory)(contract))

describe.each(databases)("$name", (database) => {
  const folder = mkdtempSync(join(tmpdir(), "blobs-"))
  afterAll(() => rmSync(folder, { recursive: true }))
  const inFolder = Effect.sync(() => readdirSync(folder, { recursive: true }).filter(({ length }) => length > 2).length)
  const inTable = SqlClient.use((sql) => sql`select distinct id from spec_agents_blobs`).pipe(Effect.map(Array.length))

  layer(database.client)((it) => {
    for (const [place, blobs, stored] of [
      ["the database", undefined, inTable],
      ["a folder", Blobs.folder(folder), inFolder]
    ] as const) {
      it.layer(Layer.fresh(Store.layerSql({ blobs })))(`blobs in ${place}`, (it) => {
        contract(it)

        it.effect("equal bytes are stored once for each owner, and go with their last attachment", () =>
          Effect.gen(function* () {
            const before = yield* stored
            const [first, second] = [yield* upload(), yield* upload()]
            yield* asColleague("grace")(upload())
            yield* conversationWith("chat", second)
            expect(yield* stored).toBe(before + 2)
            yield* Attachments.remove(first.id)
            expect(yield* stored).toBe(before + 2)
            yield* (yield* AgentStore).conversations.remove("chat")
            expect(yield* stored).toBe(before + 1)
          }).pipe(asAda)
        )

        it.effect("a deletion that the app rolls back loses no bytes", () =>
          Effect.gen(function* () {
            const { id } = yield* upload()
            const sql = yield* SqlClient
            const erase = (yield* Maintenance).eraseOwner(yield* currentOwner)
            const undone = sql.withTransaction(Effect.all([Attachments.remove(id), erase, Effect.fail("undo")]))
            expect(yield* Effect.flip(undone)).toBe("undo")
            expect((yield* Attachments.read(id)).bytes).toHaveLength(5)
          }).pipe(asAda)
        )

        it.effect("a prompt with attachments can be added in the app's transaction", () =>
          Effect.gen(function* () {
            yield* (yield* SqlClient).withTransaction(conversationWith("chat", yield* upload()))
            yield* (yield* AgentStore).conversations.remove("chat")
            expect(yield* names).toEqual([])
          }).pipe(asAda)
        )

        it.effect("a deletion that the app commits takes its bytes with it", () =>
          Effect.gen(function* () {
            const [before, { id }] = [yield* stored, yield* upload()]
            yield* (yield* SqlClient).withTransaction(Attachments.remove(id))
            expect(yield* stored).toBe(before)
          }).pipe(asAda)
        )
      })
    }
  })
})
