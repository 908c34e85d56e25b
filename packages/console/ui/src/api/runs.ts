import * as Sse from "effect/encoding/Sse"
import type { Run, RunEvent } from "effect-spec-agents/agent"
import { useEffect, useState } from "react"
import { ApiError, path, request, send, statusOf, unreachable } from "./http.ts"

const streaming = { accept: "text/event-stream" }

/** The events of an answer, a batch for each piece that arrives. */
async function* batchesOf(response: Response): AsyncGenerator<ReadonlyArray<RunEvent>> {
  if (response.status === 204) return
  const batch: Array<RunEvent> = []
  const parser = Sse.makeParser((frame) => {
    if (frame._tag === "Event" && frame.event !== "error") batch.push(JSON.parse(frame.data))
  })
  const reader = response.body!.pipeThrough(new TextDecoderStream()).getReader()
  try {
    for (let piece = await reader.read(); !piece.done; piece = await reader.read()) {
      parser.feed(piece.value)
      if (batch.length > 0) yield batch.splice(0)
    }
  } catch {
    throw unreachable()
  } finally {
    reader.cancel().catch(() => {})
  }
}

/** Starts a run and leaves it to the server. `useRun` follows it, as it would after a reload. */
export const startRun = async (
  agent: string,
  json: { prompt: string; attachments: ReadonlyArray<string>; conversationId: string | undefined }
): Promise<{ conversationId: string }> => {
  const response = await send(path`/agents/${agent}/runs`, { method: "POST", json, headers: streaming })
  for await (const [first] of batchesOf(response)) if (first?.type === "run_started") return first
  throw new ApiError(500, { message: "The run did not start. Try again." })
}

export const resumeRun = async (runId: string): Promise<void> => {
  const response = await send(path`/runs/${runId}/resume`, { method: "POST", json: {}, headers: streaming })
  await response.body?.cancel()
}

/** All the events of a run, once it has ended or paused. */
export const eventsOf = async (runId: string): Promise<ReadonlyArray<RunEvent>> => {
  const batches = []
  for await (const batch of batchesOf(await send(path`/runs/${runId}/events`))) batches.push(batch)
  return batches.flat()
}

export interface Followed {
  readonly events: ReadonlyArray<RunEvent>
  readonly run?: Run
  readonly error?: Error | undefined
}

const pause = (millis: number) => new Promise((resolve) => setTimeout(resolve, millis))

const waitsFor = ({ approvals }: Run) => approvals.map(({ id }) => id).join()

const follow = async (runId: string, drives: boolean, signal: AbortSignal, show: (state: Followed) => void) => {
  let state: Followed = { events: [] }
  const update = (change: Partial<Followed>) => {
    state = { ...state, error: undefined, ...change }
    if (!signal.aborted) show(state)
  }
  const look = () => request<Run>(path`/runs/${runId}`, { signal })
  while (!signal.aborted) {
    try {
      const run = await look()
      update({ run })
      const headers = { "last-event-id": String(state.events.at(-1)?.id ?? 0) }
      for await (const batch of batchesOf(await send(path`/runs/${runId}/events`, { headers, signal }))) {
        const last = batch.at(-1)!
        const told: Run = last.type === "run_finished" ? last.run : { ...run, status: "running", approvals: [] }
        update({ events: [...state.events, ...batch], ...(run.status === "running" && { run: told }) })
      }
      if (run.status !== "running" && run.status !== "awaiting_approval") return
      let now = await look()
      while (now.approvals.length > 0 && waitsFor(now) === waitsFor(state.run!)) {
        await pause(1000)
        now = await look()
      }
      if (now.approvals.length > 0 || (now.status !== "running" && now.status !== "awaiting_approval")) continue
      // Its approvals are decided, or its stream ended because its worker is gone.
      if (drives) await resumeRun(runId)
      await pause(drives ? 200 : 1000)
    } catch (error) {
      update({ error: error as Error })
      if ([401, 403, 404].includes(statusOf(error) ?? 0)) return
      await pause(2000)
    }
  }
}

/** A run's events from the first, kept up across pauses and lost connections. With `drives`, it resumes the run when it can go on. */
export const useRun = (runId: string | undefined, drives = false): Followed & { readonly refresh: () => void } => {
  const [state, setState] = useState<Followed & { runId?: string }>({ events: [] })
  const [round, setRound] = useState(0)
  useEffect(() => {
    if (runId === undefined) return
    const controller = new AbortController()
    void follow(runId, drives, controller.signal, (next) => setState({ ...next, runId }))
    return () => controller.abort()
  }, [runId, drives, round])
  return { ...(state.runId === runId ? state : { events: [] }), refresh: () => setRound((round) => round + 1) }
}
