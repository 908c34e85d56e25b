import * as Sse from "effect/encoding/Sse"
import type { Run, RunEvent } from "effect-spec-agents/agent"
import { useEffect, useRef, useState } from "react"
import { deadline, type Delivery, path, request, send, statusOf, unreachable } from "./http.ts"

const streaming = { accept: "text/event-stream" }

/** Nothing tells a connection that has died from a quiet one, so one that is silent for this long is made anew. */
const patienceMillis = 6000

const pause = (millis: number) => new Promise((resolve) => setTimeout(resolve, millis))

/** The events of an answer, a batch for each piece that arrives. The last is `"silence"` if it was given up. */
async function* eventStream(
  url: string,
  options: NonNullable<Parameters<typeof send>[1]>,
  patience = patienceMillis
): AsyncGenerator<ReadonlyArray<RunEvent> | "silence"> {
  const own = new AbortController()
  const watch = () => setTimeout(() => own.abort(), patience)
  let timer = watch()
  const batch: Array<RunEvent> = []
  const parser = Sse.makeParser((frame) => {
    if (frame._tag === "Event" && frame.event !== "error") batch.push(JSON.parse(frame.data))
  })
  try {
    const response = await send(url, {
      ...options,
      signal: AbortSignal.any([own.signal, options.signal ?? deadline()])
    })
    if (response.status === 204) return
    const reader = response.body!.pipeThrough(new TextDecoderStream()).getReader()
    for (let piece = await reader.read(); !piece.done; piece = await reader.read()) {
      clearTimeout(timer)
      timer = watch()
      parser.feed(piece.value)
      if (batch.length > 0) yield batch.splice(0)
    }
  } catch (error) {
    if (!own.signal.aborted) throw statusOf(error) === undefined ? unreachable() : error
    yield "silence"
  } finally {
    clearTimeout(timer)
    own.abort()
  }
}

const startTries = 3

/**
 * Starts a run and leaves it to the server. `useRuns` follows it, as it would after a reload. An answer that does not
 * come is asked for again, which the write's key makes safe.
 */
export const startRun = async (
  agent: string,
  json: { prompt: string; attachments: ReadonlyArray<string>; conversationId: string | undefined },
  { headers, signal }: Delivery
): Promise<{ conversationId: string }> => {
  const options = { method: "POST", json, headers: { ...headers, ...streaming }, signal } as const
  for (let tries = 1; tries <= startTries; tries++) {
    try {
      for await (const batch of eventStream(path`/agents/${agent}/runs`, options, tries * patienceMillis))
        if (batch !== "silence" && batch[0]?.type === "run_started") return batch[0]
    } catch (error) {
      if (statusOf(error) !== 0) throw error
      if (tries < startTries) await pause(500 * tries)
    }
  }
  throw unreachable()
}

export const resumeRun = async (runId: string): Promise<void> => {
  const options = { method: "POST", json: {}, headers: streaming, signal: deadline() } as const
  await (await send(path`/runs/${runId}/resume`, options)).body?.cancel()
}

/** The events of a run that has ended or paused. */
export const eventsOf = async (runId: string): Promise<ReadonlyArray<RunEvent>> => {
  const batches = []
  for await (const batch of eventStream(path`/runs/${runId}/events`, {})) {
    if (batch === "silence") throw unreachable()
    batches.push(batch)
  }
  return batches.flat()
}

export const isUnderWay = (status: Run["status"] | undefined): boolean =>
  status === "running" || status === "awaiting_approval"

export const mayGoOn = (status: Run["status"] | undefined): boolean => isUnderWay(status) || status === "step_limit"

export interface Followed {
  readonly events: ReadonlyArray<RunEvent>
  readonly run?: Run
  readonly error?: Error | undefined
}

const waitsFor = ({ status, approvals }: Run) =>
  status === "step_limit" ? status : approvals.map(({ id }) => id).join()

const follow = async (runId: string, drives: boolean, signal: AbortSignal, show: (state: Followed) => void) => {
  let state: Followed = { events: [] }
  let failures = 0
  const update = (change: Partial<Followed>) => {
    state = { ...state, error: undefined, ...change }
    if (!signal.aborted) show(state)
  }
  const look = () => {
    const patience = AbortSignal.timeout((failures + 1) * patienceMillis)
    return request<Run>(path`/runs/${runId}`, { signal: AbortSignal.any([signal, patience]) })
  }
  /** Whether the stream reached its end. */
  const catchUp = async (run: Run) => {
    const headers = { "last-event-id": String(state.events.at(-1)?.id ?? 0) }
    for await (const batch of eventStream(path`/runs/${runId}/events`, { headers, signal })) {
      if (batch === "silence") return false
      const last = batch.at(-1)!
      const told: Run = last.type === "run_finished" ? last.run : { ...run, status: "running", approvals: [] }
      update({ events: [...state.events, ...batch], ...(run.status === "running" && { run: told }) })
    }
    return true
  }
  while (!signal.aborted) {
    try {
      const run = await look()
      update({ run })
      const hasEnded = await catchUp(run)
      failures = 0
      if (!hasEnded) continue
      if (!mayGoOn(run.status)) return
      let now = await look()
      while (waitsFor(now) !== "" && waitsFor(now) === waitsFor(state.run!)) {
        await pause(1000)
        now = await look()
      }
      if (waitsFor(now) !== "" || !isUnderWay(now.status)) continue
      // Its approvals are decided, or its stream ended because its worker is gone.
      if (drives) await resumeRun(runId)
      await pause(drives ? 200 : 1000)
    } catch (error) {
      const isFinal = [401, 403, 404].includes(statusOf(error) ?? 0)
      // One cut connection is not worth a word.
      if (++failures > 1 || isFinal) update({ error: error as Error })
      if (isFinal) return
      await pause(failures > 1 ? 2000 : 200)
    }
  }
}

/**
 * Runs by id, with their events from the first, kept up across pauses and lost connections. A run that was named once
 * stays among them. With `drives`, each is resumed when it can go on.
 */
export const useRuns = (ids: ReadonlyArray<string>, drives = false): ReadonlyMap<string, Followed> => {
  const [states, setStates] = useState<ReadonlyMap<string, Followed>>(new Map())
  const { current: followers } = useRef(new Map<string, AbortController>())
  useEffect(() => {
    for (const id of ids.filter((id) => !followers.has(id))) {
      const { signal } = followers.set(id, new AbortController()).get(id)!
      void follow(id, drives, signal, (next) => setStates((states) => new Map(states).set(id, next)))
    }
  })
  useEffect(
    () => () => {
      for (const follower of followers.values()) follower.abort()
      followers.clear()
    },
    [followers]
  )
  return states
}
