import type { AiError } from "effect/ai/AiError"
import * as AiTool from "effect/ai/Tool"
import * as Effect from "effect/Effect"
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

/** Sends a request as the capabilities have left it. It is metered, and fails if the provider goes silent. */
export const callProvider = (
  session: Session,
  model: Model,
  request: ModelRequest,
  receive: (part: ModelPart) => void
): Effect.Effect<void, AiError | RunError> => {
  const { journal, agent } = session
  const meter = new Meter(request)
  let heardAt: number | undefined
  const { prompt, tools, settings } = request
  const reply = DirectModel.ask(model.service, { prompt, tools: declareAll(tools), settings }, (part) => {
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
  return metered(session, request, meter, Effect.raceFirst(reply, Effect.suspend(silence)))
}
