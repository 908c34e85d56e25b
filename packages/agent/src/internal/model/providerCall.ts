import type { AiError } from "effect/ai/AiError"
import * as Response from "effect/ai/Response"
import * as AiTool from "effect/ai/Tool"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import { mostOutputTokens } from "#models"
import { DirectModel } from "effect-spec-agents/models"
import type { ToolDefinition } from "effect-spec-agents/tools"
import type { ModelPart, ModelRequest } from "../../Capability.ts"
import type { RunError } from "../../RunError.ts"
import { Meter } from "../budget/meter.ts"
import { metered } from "../budget/metering.ts"
import type { Model } from "./model.ts"
import { fellSilent } from "./modelFailure.ts"
import type { Session } from "../run/session.ts"

const declarations = new WeakMap<ToolDefinition<unknown>["inputSchema"], AiTool.Any>()

const declare = ({ name, description, inputSchema }: ToolDefinition<unknown>): AiTool.Any => {
  const known = declarations.get(inputSchema)
  if (known?.name === name && known.description === description) return known
  const tool = AiTool.dynamic(name, { description, parameters: inputSchema })
  declarations.set(inputSchema, tool)
  return tool
}

const lists = new WeakMap<ModelRequest["tools"], ReadonlyArray<AiTool.Any>>()

const declareAll = (tools: ModelRequest["tools"]) =>
  lists.get(tools) ?? lists.set(tools, tools.map(declare)).get(tools)!

/** In characters, and far more than a model writes that keeps to its limit. */
const mostSize = ({ model, settings }: ModelRequest): number =>
  Math.max(1_000_000, 32 * mostOutputTokens(model, settings))

/** Each part counts for a few characters, since it takes memory and an event however short it is. */
const sizeOf = (part: ModelPart): number =>
  8 +
  ("delta" in part
    ? part.delta.length
    : part.type === "tool-call" && typeof part.params === "string"
      ? part.params.length
      : 0)

const cutOff = Response.makePart("finish", {
  reason: "length",
  usage: new Response.Usage({ inputTokens: {}, outputTokens: {} })
})

/**
 * Sends a request as the capabilities have left it. It is metered, it fails if the provider goes silent, and its reply
 * is cut off if the provider ignores the token limit.
 */
export const callProvider = (
  session: Session,
  model: Model,
  request: ModelRequest,
  receive: (part: ModelPart) => void
): Effect.Effect<void, AiError | RunError> => {
  const { journal, agent } = session
  const meter = new Meter(request)
  let heardAt: number | undefined
  let room = mostSize(request)
  const overflow = Deferred.makeUnsafe<void>()
  const { prompt, tools, settings } = request
  const reply = DirectModel.ask(model.service, { prompt, tools: declareAll(tools), settings }, (part) => {
    room -= sizeOf(part)
    if (room < 0) return void Deferred.doneUnsafe(overflow, Effect.void)
    heardAt = journal.now()
    meter.see(part)
    receive(part)
  })
  // One timer for the call, which only looks at the time of the last part when it rings.
  const silence = (): Effect.Effect<never, AiError> => {
    const now = journal.now()
    const left = (heardAt ??= now) + agent.modelTimeoutMillis - now
    return left > 0 ? Effect.flatMap(Effect.sleep(left), silence) : fellSilent(agent.modelTimeoutMillis)
  }
  const ended = Effect.raceAllFirst([reply, Effect.suspend(silence), Deferred.await(overflow)])
  return metered(
    session,
    request,
    meter,
    Effect.map(ended, () => (room < 0 ? receive(cutOff) : undefined))
  )
}
