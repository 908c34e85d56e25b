import { fork } from "node:child_process"
import { once } from "node:events"
import { type IncomingMessage, request } from "node:http"
import { json } from "node:stream/consumers"
import type { Run } from "effect-spec-agents/agent"
import { type Piece, type Question, serveScript } from "../chaos/loopbackModel.ts"
import { atExit } from "../chaos/workspace.ts"
import type { Memory } from "./desk.ts"

export interface Setting {
  readonly program: string
  readonly databaseUrl: string
  readonly isShort: boolean
  /** Prints a finding, and fails the script unless it holds. */
  readonly check: (holds: boolean, finding: string) => void
}

interface Caller {
  readonly user: string
  readonly tenant?: string
  readonly streams?: boolean
}

/** Starts a fresh server on a scripted model. */
export const startDesk = async (
  { program, databaseUrl }: Setting,
  script: (question: Question) => AsyncIterable<Piece>,
  total = 2000
) => {
  const env = { DATABASE_URL: databaseUrl, TOTAL: `${total}`, ...(await serveScript(script))("desk") }
  const child = fork(program, { env, execArgv: ["--expose-gc"] })
  const stop = () => void child.removeAllListeners("exit").kill("SIGKILL")
  atExit(stop)
  child.on("exit", () => {
    throw new Error("The server ended by itself.")
  })
  const [url] = await once(child, "message")

  /** Gives the response unread. With a body, it is a POST. */
  const send = async ({ user, tenant = "first", streams }: Caller, path: string, body?: object) => {
    const headers = { "x-user": user, "x-tenant": tenant, accept: streams ? "text/event-stream" : "application/json" }
    const sent = request(url + path, { method: body ? "POST" : "GET", headers, agent: false })
    return (await once(sent.end(JSON.stringify(body)), "response"))[0] as IncomingMessage
  }
  const start = (caller: Caller, prompt: string) => send(caller, "/agents/desk/runs", { prompt })

  return {
    stop,
    send,
    start,
    run: async (caller: Caller, prompt: string) => (await json(await start(caller, prompt))) as Run,
    memory: async () => (child.send("memory"), (await once(child, "message"))[0] as Memory)
  }
}

/** Calls `work` with each number below `count`, so many at a time. */
export const each = async <A>(count: number, atOnce: number, work: (index: number) => Promise<A>) => {
  const results: Array<A> = []
  let next = 0
  const lane = async () => {
    while (next < count) results.push(await work(next++))
  }
  await Promise.all(Array.from({ length: atOnce }, lane))
  return results
}

export const timed = async (work: () => Promise<unknown>): Promise<number> => {
  const began = performance.now()
  await work()
  return performance.now() - began
}
