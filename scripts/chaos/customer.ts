import { setTimeout as sleep } from "node:timers/promises"
import type { Run } from "effect-spec-agents/agent"

/**
 * Starts a run, approves what it asks, and waits for its end. Each request goes to whichever node `anyUrl` gives. It
 * never asks to resume, so the run has to go on by itself.
 */
export const attend = async (job: string, anyUrl: () => string | undefined): Promise<void> => {
  const send = async <A>(path: string, init: RequestInit, read: (response: Response) => Promise<A>): Promise<A> => {
    for (; ; await sleep(200)) {
      const url = anyUrl()
      if (!url) continue
      const headers = { "x-user": job, "content-type": "application/json", ...init.headers }
      try {
        const response = await fetch(url + path, { ...init, headers, signal: AbortSignal.timeout(10_000) })
        if (response.status < 500) return await read(response)
      } catch {
        // The node was hit. Another will do.
      }
    }
  }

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

  while (true) {
    await sleep(1000)
    const { status, approvals } = await send(`/runs/${runId}`, {}, (response) => response.json() as Promise<Run>)
    if (status !== "running" && status !== "awaiting_approval") return
    for (const { id } of approvals) {
      await send(`/approvals/${id}`, { method: "POST", body: '{"approve":true}' }, (response) => response.text())
    }
  }
}
