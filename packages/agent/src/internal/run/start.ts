import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import { Conflict, type CurrentPrincipal, Principal, ServiceValidationError } from "effect-spec-agents"
import { requestKey, type RequestKey } from "#kernel"
import { AgentStore } from "../../AgentStore.ts"
import type { Conversation } from "../../records/Records.ts"
import type { Repositories } from "../../records/Repositories.ts"
import type { RunEvent } from "../../RunEvent.ts"
import * as Runs from "../../Runs.ts"
import type { UserPrompt } from "../../UserPrompt.ts"
import type { Blueprint } from "../blueprint/blueprint.ts"
import {
  launchSeated,
  newLease,
  type RunHandle,
  type Services,
  type StartError,
  storeOutsideTransaction
} from "./handle.ts"
import { afterEarlierRuns } from "./catchUp.ts"
import { briefRun } from "./briefRun.ts"
import { CurrentIdentity } from "./identity.ts"
import { newKey, requireSameRequest } from "../call/keys.ts"
import { CurrentParentCall, inheritedLabel } from "./lineage.ts"
import { clean } from "../trust/labels.ts"
import { labelOfPrompt } from "../trust/sources.ts"
import { chooseModel } from "../model/model.ts"
import { type CheckedPrompt, checkPrompt, toUserMessage } from "../conversation/promptMessage.ts"
import { newWorkId } from "../routine/inFiring.ts"
import { resume } from "./resume.ts"
import type { Job, Terms } from "./worker.ts"

const isJsonObject = Schema.is(Schema.JsonObject)

export const createConversation = (
  agent: Blueprint,
  metadata: Schema.JsonObject = {}
): Effect.Effect<Conversation, StartError, AgentStore | CurrentPrincipal> =>
  isJsonObject(metadata)
    ? AgentStore.use(({ conversations }) =>
        conversations.create({ id: crypto.randomUUID(), agent: agent.name, metadata })
      )
    : ServiceValidationError.at(["metadata"], "Expected an object that holds only JSON.", "invalid_type")

const isFinish = (event: RunEvent) => event.type === "run_finished"

/** A run's first answer again: all up to its first end or pause. Should it lose its worker short of that, it goes on. */
const repeat = (agent: Blueprint, runId: string, terms: Terms): Effect.Effect<RunHandle, StartError, Services> =>
  Effect.gen(function* () {
    const message = "The run that this request began was deleted with its conversation. Use a new Idempotency-Key."
    yield* Effect.catchTag((yield* AgentStore).runs.get(runId), "NotFound", () => new Conflict({ message }))
    const services = yield* Effect.context<Services>()
    const rest = Stream.unwrap(
      Effect.map(Effect.provideContext(resume(agent, runId, terms), services), ({ events }) => events)
    )
    const events = Stream.concat(Runs.events(runId), rest).pipe(
      Stream.takeUntil(isFinish),
      Stream.provideContext(services)
    )
    const result = Effect.flatMap(Stream.runHead(Stream.filter(events, isFinish)), (finish) =>
      Option.isSome(finish) ? Effect.succeed(finish.value.run) : Effect.provideContext(briefRun(runId), services)
    )
    return { runId, events, result }
  })

/** What a start asks for. */
interface Opening {
  readonly agent: Blueprint
  readonly prompt: CheckedPrompt
  readonly conversationId: string | undefined
  readonly id: string
  readonly isAttended: boolean
  readonly identity: (typeof CurrentIdentity)["Service"]
  readonly key: RequestKey | undefined
}

/** The id of the run that a start repeats, if any. */
const earlier = Effect.fnUntraced(function* ({ runs, keys }: Repositories, { id, identity, key }: Opening) {
  if (identity?.id) return yield* Effect.catchTag(Effect.as(runs.get(id), id), "NotFound", () => Effect.undefined)
  const kept = key && (yield* keys.get(key.key))
  return kept && (yield* Effect.as(requireSameRequest(kept, key), kept.answer!["runId"] as string))
})

const begin = Effect.fnUntraced(function* (
  { conversations, runs, attachments }: Repositories,
  { agent, prompt, conversationId: given, id, isAttended, identity, key }: Opening,
  model: Job["model"]
) {
  const message = yield* toUserMessage(attachments, prompt)
  const conversationId = given ?? crypto.randomUUID()
  // Files are attached to a conversation that is there already.
  const opensConversation = given === undefined && prompt.ids.length === 0
  const addsFirst = given === undefined && !opensConversation
  if (addsFirst) yield* conversations.create({ id: conversationId, agent: agent.name, metadata: {} })
  const label = labelOfPrompt(agent, message, yield* inheritedLabel)
  const run = {
    id,
    conversationId,
    agent: agent.name,
    leaseUntil: yield* newLease,
    isAttended,
    opensConversation,
    ...(label !== clean && { label })
  }
  const append = runs.begin(
    identity?.master ? { ...run, master: identity.master } : run,
    message,
    key && { ...(yield* newKey(key)), answer: { runId: id } }
  )
  const snapshot = yield* Effect.tapError(
    prompt.ids.length > 0 ? attachments.attach(conversationId, prompt.ids, append) : append,
    () => (addsFirst ? Effect.ignore(conversations.remove(conversationId)) : Effect.void)
  )
  return { agent, model, snapshot, from: "prompt" as const }
})

export const start: (
  agent: Blueprint,
  prompt: UserPrompt,
  conversationId: string | undefined,
  terms: Terms & { readonly isOverridden: boolean }
) => Effect.Effect<RunHandle, StartError, Services> = Effect.fnUntraced(
  function* (agent, given, conversationId, terms) {
    const prompt = yield* checkPrompt(given)
    const store = yield* storeOutsideTransaction(agent)
    const identity = yield* CurrentIdentity
    const id = identity?.id ?? (yield* newWorkId)
    // Overrides, and the code that goes on after a named or nested run, are not stored.
    const isAttended =
      (yield* CurrentParentCall) !== undefined || (!terms.limits && (terms.isOverridden || identity?.id !== undefined))
    const request = { agent: agent.name, prompt, conversationId }
    const key = identity?.key === undefined ? undefined : yield* requestKey(yield* Principal, identity.key, request)
    const opening: Opening = { agent, prompt, conversationId, id, isAttended, identity, key }

    const launched = Effect.flatMap(chooseModel(agent), (model) => {
      const begun = launchSeated(terms, begin(store, opening, model))
      return conversationId === undefined ? begun : afterEarlierRuns(agent, conversationId, terms, begun)
    })
    if (!identity) return yield* launched
    const repeatOr = (otherwise: Effect.Effect<RunHandle, StartError, Services>) =>
      Effect.flatMap(earlier(store, opening), (runId) => (runId ? repeat(agent, runId, terms) : otherwise))
    // Of two that begin at once, the store refuses one, which then finds the other's run.
    return yield* repeatOr(Effect.catch(launched, (error) => repeatOr(Effect.fail(error))))
  }
)
