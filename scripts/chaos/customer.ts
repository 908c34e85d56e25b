import { setTimeout as sleep } from "node:timers/promises"
import type { Run } from "effect-spec-agents/agent"
import type { Execution } from "effect-spec-agents/workflows"
import { manager } from "./plan.ts"

export type AnyUrl = () => string | undefined

/** Sends a user's requests, each to whichever node `anyUrl` gives, until one answers. */
export const sender =
  (user: string, anyUrl: AnyUrl) =>
  async <A>(path: string, init: RequestInit, read: (response: Response) => Promise<A>): Promise<A> => {
    for (; ; await sleep(200)) {
      const url = anyUrl()
      if (!url) continue
      const headers = { "x-user": user, "content-type": "application/json", ...init.headers }
      try {
        const response = await fetch(url + path, { ...init, headers, signal: AbortSignal.timeout(10_000) })
        if (response.status < 500) return await read(response)
      } catch {
        // The node was hit. Another will do.
      }
    }
  }

/** Starts a run of transfers, and follows it. */
export const attend = async (job: string, anyUrl: AnyUrl, mayApprove: () => boolean): Promise<void> => {
  const send = sender(job, anyUrl)
  const headers = { accept: "text/event-stream", "idempotency-key": job }
  const start = { method: "POST", headers, body: JSON.stringify({ prompt: job }) }
  const runId = await send("/agents/teller/runs", start, async ({ body }) => {
    let seen = ""
    for await (const text of body!.pipeThrough(new TextDecoderStream())) {
      const found = /"runId":"([^"]+)"/.exec((seen += text))
      if (found) return found[1]!
    }
    throw new Error("The stream ended before it named its run.")
  })
  await follow(job, runId, anyUrl, mayApprove)
}

/**
 * Has the manager approve what a run asks once `mayApprove`, and waits for its end. It never asks to resume, so the run
 * has to go on by itself.
 */
export const follow = async (user: string, runId: string, anyUrl: AnyUrl, mayApprove: () => boolean): Promise<void> => {
  const send = sender(user, anyUrl)
  while (true) {
    await sleep(1000)
    const { status, approvals } = await send(`/runs/${runId}`, {}, (response) => response.json() as Promise<Run>)
    if (status !== "running" && status !== "awaiting_approval") return
    if (approvals.length === 0 || !mayApprove()) continue
    for (const { id } of approvals) {
      await sender(manager, anyUrl)(`/approvals/${id}`, { method: "POST", body: '{"approve":true}' }, (response) =>
        response.text()
      )
    }
  }
}

/** Starts the workflow for a letter, says yes to its question once `mayAnswer`, and waits for its end. */
export const correspond = async (letter: string, anyUrl: AnyUrl, mayAnswer: () => boolean): Promise<void> => {
  const send = (path: string, init: RequestInit) =>
    sender(letter, anyUrl)(path, init, (response) => response.json() as Promise<Execution>)
  const start = { method: "POST", headers: { "idempotency-key": letter }, body: JSON.stringify({ letter }) }
  const { id } = await send("/workflows/apology/executions", start)

  while (true) {
    await sleep(500)
    const { endedAt, questions } = await send(`/executions/${id}`, {})
    if (endedAt !== undefined) return
    if (!questions[0] || !mayAnswer()) continue
    await send(`/executions/${id}/questions/${questions[0].id}`, { method: "POST", body: '{"answer":true}' })
  }
}
