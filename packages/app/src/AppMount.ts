import type { IncomingMessage, ServerResponse } from "node:http"
import type * as Effect from "effect/Effect"
import { type AnySpec, DeclarationError, type Principal, type PromiseMount } from "effect-spec-agents"
import type { Agent, Decision, RunEvent, UserPrompt } from "effect-spec-agents/agent"
import type { Fetch } from "#http"
import type { App } from "./internal/app.ts"
import { toListener } from "./internal/nodeListener.ts"
import { type Inbox, makeRunning, type RunOptions, type Work } from "./internal/running.ts"
import { slotFor } from "./internal/sharing.ts"

export type { RunOptions }

export interface MountOptions {
  /** Where the routes stand, such as `/api/agent`. Under Express's `app.use(path, …)` it is that path unless set. */
  readonly basePath?: `/${string}` | undefined
  /** Mounts of one name are one app in a process. Set it where a module is loaded more than once, as in Next.js. */
  readonly name?: string | undefined
}

/** All that `routes` serves, for a server of your own. */
export interface Handlers {
  /** For Next.js, Hono and any other server that hands you a `Request`. */
  readonly fetch: (request: Request) => Promise<Response>
  /** For Express and `node:http`. */
  readonly listener: (request: IncomingMessage, response: ServerResponse) => void
}

type Result<A extends Agent.Any> = Effect.Success<ReturnType<A["handle"]>>
type Caller = Pick<RunOptions, "principal" | "signal">
type ResumeOptions = Omit<RunOptions, "conversationId" | "idempotencyKey">

/** An app for code that is not written in Effect. What is refused rejects with `PromiseMount.Refused`. */
export interface Mounted<S extends AnySpec, A extends Agent.Any> extends Handlers, PromiseMount.PromiseMount<S> {
  /** The handlers for a request whose sender your own middleware has found. With nobody, `authentication` is asked. */
  readonly as: (principal: Principal | null | undefined) => Handlers
  /** Runs an agent until it ends or pauses. A run that fails rejects with `RunFailed`, and `signal` cancels it. */
  readonly run: <One extends A>(agent: One, prompt: UserPrompt, options: RunOptions) => Promise<Result<One>>
  /** The same run as events. The last one is `run_finished`, and leaving the loop before it cancels the run. */
  readonly stream: (agent: A, prompt: UserPrompt, options: RunOptions) => AsyncIterable<RunEvent>
  /** A page of the pending approvals that the principal may decide, oldest first. */
  readonly approvals: (options: Caller & Pick<Inbox["input"], "page" | "limit">) => Promise<Inbox["output"]>
  /** Decides an approval, whether an agent asked for it or a call did. */
  readonly decide: (approvalId: string, decision: Decision, options: Caller) => Promise<void>
  /** Goes on with a paused run of the principal's. */
  readonly resume: <One extends A>(agent: One, runId: string, options: ResumeOptions) => Promise<Result<One>>
  readonly resumeStream: (agent: A, runId: string, options: ResumeOptions) => AsyncIterable<RunEvent>
  /** Starts the app now, and rejects with the reason if it cannot. Otherwise the first call starts it. */
  readonly start: () => Promise<void>
}

const readBasePath = (given: string): string => {
  if (!/^\/(?!\/)[^?#*\\]*$/.test(given)) {
    throw new DeclarationError("App.mount", `basePath is "${given}"; write a plain path, such as "/api/agent".`)
  }
  return new URL(given, "http://localhost").pathname.replace(/\/+$/, "")
}

/**
 * Puts an app inside a server of your own, and its specs and agents behind Promises. Nothing starts until it is called.
 *
 * ```ts
 * const agent = App.mount(app, { basePath: "/api/agent" })
 * const response = await agent.fetch(request)
 * ```
 */
export const mount = <S extends AnySpec, A extends Agent.Any>(
  app: App<unknown, unknown, S, A>,
  options: MountOptions = {}
): Mounted<S, A> => {
  const basePath = options.basePath === undefined ? undefined : readBasePath(options.basePath)
  const slot = slotFor(options.name, (after) => makeRunning(app, after))
  const fetch: Fetch = (request, embedding) => slot.running.fetch(request, embedding)

  const as = (found: Principal | null | undefined): Handlers => {
    const principal = found ?? undefined
    return {
      fetch: (request) => fetch(request, { basePath: basePath ?? "", principal }),
      listener: toListener(fetch, { basePath, principal })
    }
  }
  const nameOf = (agent: Agent.Any): string => {
    if (app.agents.some((listed) => listed === agent)) return agent.name
    throw new DeclarationError(agent.name, "the app does not have this very agent; list it in App.make's agents.")
  }
  const run = async <One extends A>(agent: One, work: Work, options: RunOptions) =>
    (await slot.running.run(nameOf(agent), work, options)) as Result<One>

  return {
    ...as(undefined),
    as,
    dispatch: (spec, args, options) => slot.running.dispatch(spec, args, options),
    respond: (name, raw, options) => slot.running.respond(name, raw, options),
    run: (agent, prompt, options) => run(agent, { prompt }, options),
    resume: (agent, runId, options) => run(agent, { runId }, options),
    stream: (agent, prompt, options) => slot.running.stream(nameOf(agent), { prompt }, options),
    resumeStream: (agent, runId, options) => slot.running.stream(nameOf(agent), { runId }, options),
    approvals: ({ page = 1, limit = 50, ...caller }) => slot.running.approvals({ page, limit }, caller),
    decide: (id, decision, options) => slot.running.decide(id, decision, options),
    start: () => slot.running.start(),
    dispose: () => {
      slot.release()
      return slot.running.dispose()
    }
  }
}
