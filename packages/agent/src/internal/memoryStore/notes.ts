import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Order from "effect/Order"
import * as Struct from "effect/Struct"
import { NotFound } from "effect-spec-agents"
import type { Note, NoteRepository, NoteSummary } from "../../records/NoteRepository.ts"
import { noteRules } from "../../records/noteRules.ts"
import { currentOwner, type Scoped } from "../../records/Scoped.ts"
import { ensure, page } from "./state.ts"

const inOrder = Order.Struct({ agent: Order.String, name: Order.String })

const summaryOf = (note: Note): NoteSummary => Struct.omit(note, ["text"])

export const makeMemoryNotes = (): NoteRepository => {
  const owners = new Map<string, Set<Note>>()

  // Each operation checks and writes in one synchronous callback, which is what makes it atomic.
  const scoped = <A, E = never>(
    { agent, name }: { readonly agent?: string | undefined; readonly name?: string },
    operation: (matching: Array<Note>, all: Set<Note>, now: number) => Effect.Effect<A, E>
  ): Scoped<A, E> =>
    Effect.flatMap(Effect.all([currentOwner, Clock.currentTimeMillis]), ([{ tenantId, id }, now]) => {
      const all = ensure(owners, JSON.stringify([tenantId, id]), () => new Set())
      const matching = [...all].filter((it) => it.agent === (agent ?? it.agent) && it.name === (name ?? it.name))
      return operation(matching.sort(inOrder), all, now)
    })

  return {
    write: ({ agent, name, text, untrusted }) =>
      scoped({ agent }, (notes, all, updatedAt) => {
        const note = { agent, name, text, ...noteRules.summarize(text), ...(untrusted && { untrusted }), updatedAt }
        const replaced = notes.find((other) => other.name === name)
        const refusal = noteRules.refusal(note.size, notes.length - (replaced ? 1 : 0))
        if (refusal) return Effect.fail(refusal)
        if (replaced) all.delete(replaced)
        all.add(note)
        return Effect.succeed(summaryOf(note))
      }),
    approve: ({ agent, name, text }) =>
      scoped({ agent, name }, ([note], all) => {
        if (note?.text === text && all.delete(note)) all.add(Struct.omit(note, ["untrusted"]))
        return Effect.succeed(note?.text === text)
      }),
    get: (agent, name) =>
      scoped({ agent, name }, ([note]) =>
        note ? Effect.succeed(note) : Effect.fail(new NotFound({ message: "There is no such note." }))
      ),
    all: (agent) => scoped({ agent }, (notes) => Effect.succeed(notes)),
    list: (agent) => scoped({ agent }, (notes) => Effect.succeed(page(notes.map(summaryOf)))),
    erase: (which) => scoped(which, (notes, all) => Effect.succeed(notes.filter((note) => all.delete(note)).length))
  }
}
