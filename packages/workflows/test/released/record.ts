// Made `executions.json`, and is kept to show how. It ran with `effect-spec-agents` resolving to commit 08680af.
import { writeFileSync } from "node:fs"
import { Effect } from "effect"
import { Workflows, WorkflowStore } from "effect-spec-agents/workflows"
import { begin, define, deployed, makeWorld, memory, until } from "../deploying.ts"
import { plain, released } from "./cases.ts"

const world = makeWorld()

const record = Effect.fnUntraced(function* ([name, code]) {
  const { repository, engine } = yield* WorkflowStore
  const isEdited = name === "an earlier edit"
  const first = define(() => (isEdited ? plain(world) : code))
  const { id, version } = yield* deployed(first, begin(first))
  if (isEdited) {
    const woken = Effect.andThen(
      engine.ring({ id, turn: 1 }),
      until(id, (now) => now.version > version)
    )
    yield* deployed(
      define(() => code),
      Effect.andThen(woken, Workflows.settled(id))
    )
  }
  return [name, { record: yield* repository.get(id), entries: yield* repository.entries(id) }]
})

const all = await Effect.forEach(Object.entries(released(world)), record).pipe(
  Effect.provide([memory, world.services]),
  Effect.runPromise
)
writeFileSync(new URL("executions.json", import.meta.url), JSON.stringify(Object.fromEntries(all)))
