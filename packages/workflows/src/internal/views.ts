import * as Struct from "effect/Struct"
import { Usage } from "effect-spec-agents/tools"
import type { Execution, ExecutionStep, ExecutionSummary } from "../Execution.ts"
import { blockOf, type Entry, type ExecutionRecord, isOpen } from "./records.ts"

const iso = (time: number) => new Date(time).toISOString()

export const toSummary = (record: ExecutionRecord): ExecutionSummary => {
  const { id, workflow, revision = 1, createdAt, endedAt } = record
  const block = blockOf(record)
  const error = block ?? record.error
  return {
    id,
    workflow,
    revision,
    status: block ? "blocked" : record.status,
    createdAt: iso(createdAt),
    ...(endedAt !== undefined && { endedAt: iso(endedAt) }),
    ...(error && { error })
  }
}

const toStep = (entry: Entry): ExecutionStep => ({
  ...Struct.pick(entry, ["id", "kind", "name", "parentId", "status", "runId", "usage", "approvalId", "error"]),
  ...(entry.kind === "human" && entry.status === "completed" && { answer: entry.value ?? null }),
  startedAt: iso(entry.startedAt),
  ...(entry.endedAt !== undefined && { endedAt: iso(entry.endedAt) })
})

/** The entries as they stand. One that was left open when its execution or subworkflow ended is `cancelled`. */
export const standing = (record: ExecutionRecord, entries: ReadonlyArray<Entry>): ReadonlyArray<Entry> => {
  const endings = new Map([["", record.endedAt], ...entries.map(({ id, endedAt }) => [id, endedAt] as const)])
  return entries.map((entry) => {
    const endedAt = entry.within.map((id) => endings.get(id)).findLast((time) => time !== undefined)
    if (endedAt === undefined || !isOpen(entry)) return entry
    return { ...Struct.omit(entry, ["approvalId"]), status: "cancelled", endedAt }
  })
}

export const toExecution = (record: ExecutionRecord, stored: ReadonlyArray<Entry>): Execution => {
  const entries = standing(record, stored)
  return {
    ...toSummary(record),
    version: record.version,
    args: record.args,
    ...(record.status === "completed" && { result: record.value ?? null }),
    usage: entries.reduce((sum, { usage = Usage.zero }) => Usage.sum(sum, usage), Usage.zero),
    steps: entries.map(toStep),
    questions: entries.flatMap(({ id, name, status, schema, startedAt }) =>
      schema && status === "waiting" ? [{ id, question: name, schema, askedAt: iso(startedAt) }] : []
    )
  }
}
