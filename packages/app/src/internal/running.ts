import * as Cause from "effect/Cause"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Layer from "effect/Layer"
import * as Pull from "effect/Pull"
import * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import { type AnySpec, type CurrentPrincipal, Mount, type PromiseMount, Refusal } from "effect-spec-agents"
import {
  type Agent,
  Approvers,
  DecideApproval,
  ListApprovals,
  RunFailed,
  Runs,
  type RunWithSteps
} from "effect-spec-agents/agent"
import type { Decision, RunEvent, UserPrompt } from "effect-spec-agents/agent"
import { Authentication } from "effect-spec-agents/http"
import { AgentDeps } from "effect-spec-agents/tools"
import { Embedding, type Fetch, makeFetch } from "#http"
import { Mounted, onDemand, promiseMount, Refused } from "#kernel"
import { routes } from "../AppRoutes.ts"
import { type Any, type Services, TypeId } from "./app.ts"

export interface RunOptions extends PromiseMount.CallOptions {
  /** Goes on with a conversation of the principal's. Without it, a prompt begins a new one. */
  readonly conversationId?: string | undefined
  /** Any value of the app's, for its own tools. */
  readonly state?: unknown
}

export type Inbox = (typeof ListApprovals)["~types"]

/** A prompt, or a run to go on with. */
export type Work = { readonly prompt: UserPrompt } | { readonly runId: string }

/** An app at work. Its callers may hold another copy of the app's code, so specs and agents are found by name. */
export interface Running extends PromiseMount.PromiseMount<AnySpec> {
  readonly start: () => Promise<void>
  readonly fetch: Fetch
  readonly run: (agent: string, work: Work, options: RunOptions) => Promise<RunWithSteps>
  readonly stream: (agent: string, work: Work, options: RunOptions) => AsyncIterable<RunEvent>
  readonly approvals: (page: Inbox["input"], options: PromiseMount.CallOptions) => Promise<Inbox["output"]>
  readonly decide: (approvalId: string, decision: Decision, options: PromiseMount.CallOptions) => Promise<void>
}

class Served extends Context.Service<Served, { readonly fetch: Fetch; readonly scope: Scope.Scope }>()(
  "effect-spec-agents/App/Served"
) {}

/** Takes the word of the server that embeds the routes, but not for MCP, whose clients have tokens of their own. */
const embedded = Layer.effect(
  Authentication,
  Authentication.useSync((own) => ({
    ...own,
    authenticate: (request, surface) =>
      Embedding.use(({ principal }) =>
        principal && surface === "http" ? Effect.succeed(principal) : own.authenticate(request, surface)
      )
  }))
)

const layerOf = (app: Any) => {
  const authentication = Layer.provide(embedded, app.authentication ?? Authentication.layer(() => undefined))
  const served = routes<unknown, never>({ ...app, [TypeId]: {}, authentication })
  return Layer.merge(
    Layer.effect(Served, Effect.all({ fetch: makeFetch(served), scope: Effect.scope })),
    Layer.effect(Mounted, Mount.make(app.specs, "http", app.mount("http")))
  ).pipe(Layer.provideMerge(app.layer), Layer.provideMerge(app.model))
}

const asCaller =
  ({ principal, ipAddress, request, state, idempotencyKey }: RunOptions) =>
  <A, E, R>(effect: Effect.Effect<A, E, R>) =>
    effect.pipe(
      Runs.withKey(idempotencyKey),
      Effect.provide(AgentDeps.layer({ user: principal, ipAddress, state, callContext: { request } })),
      Effect.catchCause((cause): Effect.Effect<never, E | Refused> =>
        Cause.hasInterruptsOnly(cause) || Cause.squash(cause) instanceof RunFailed
          ? Effect.failCause(cause)
          : Effect.flatMap(Refusal.fromCause(cause), (refusal) => Effect.fail(new Refused(refusal)))
      )
    )

const unavailable = { code: "unavailable", message: "The server is starting or stopping. Send the request again." }

/** The app starts on its first call, once `after` has settled. */
export const makeRunning = (app: Any, after?: Promise<void>): Running => {
  const turn = Layer.effectDiscard(Effect.promise(async () => after))
  const { run, dispose } = onDemand<Served | Mounted | Services>(Layer.provide(layerOf(app), turn))
  const calls = promiseMount({ run, dispose })

  const named = (name: string): Agent.Agent => {
    const agent = app.agents.find((agent) => agent.name === name)
    if (!agent) throw new Error(`The app no longer has an agent "${name}".`)
    return agent
  }
  const chatOf = (name: string, { conversationId }: RunOptions) =>
    conversationId === undefined ? named(name) : named(name).withConversation(conversationId)
  const inbox = Layer.mergeAll(ListApprovals.layer, DecideApproval.layer, Approvers.layer(app.agents))
  const asApprover = <A, E>(
    effect: Effect.Effect<A, E, Layer.Success<typeof inbox> | CurrentPrincipal>,
    options: PromiseMount.CallOptions
  ) => run(asCaller(options)(Effect.provide(effect, inbox, { local: true })), options.signal)

  return {
    start: () => run(Effect.void),
    dispose: async () => void (await Promise.all([after, dispose()])),
    respond: calls.respond,
    dispatch: (spec, args, options) => calls.dispatch(app.specs.get(spec.definition.name) ?? spec, args, options),

    fetch: (request, embedding) =>
      run(Served).then(
        ({ fetch }) => fetch(request, embedding),
        (error) => {
          Effect.runSync(Effect.logError("The app could not answer a request", error))
          return Response.json({ error: unavailable }, { status: 503, headers: { "cache-control": "no-store" } })
        }
      ),

    run: (name, work, options) =>
      Effect.suspend(() =>
        "runId" in work ? named(name).resume(work.runId) : chatOf(name, options).handle(work.prompt)
      ).pipe(asCaller(options), (effect) => run(effect, options.signal)),

    async *stream(name, work, options) {
      const events = "runId" in work ? named(name).resumeStream(work.runId) : chatOf(name, options).stream(work.prompt)
      const scope = await run(Served.use(({ scope }) => Scope.fork(scope)))
      try {
        const pull = await run(Stream.toPull(events).pipe(Scope.provide(scope), asCaller(options)), options.signal)
        const next = asCaller(options)(Pull.catchDone(pull, () => Effect.undefined))
        for (let batch; (batch = await run(next, options.signal));) yield* batch
      } finally {
        await Effect.runPromise(Scope.close(scope, Exit.void))
      }
    },

    approvals: (page, options) => asApprover(ListApprovals.dispatch(page), options),
    decide: (id, decision, options) => asApprover(Effect.asVoid(DecideApproval.dispatch({ ...decision, id })), options)
  }
}
