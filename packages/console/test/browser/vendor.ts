// A scripted model on loopback that speaks Anthropic's wire format, with token counts and errors.
import { Effect } from "effect"
import { Models } from "effect-spec-agents/models"
import { onTestFinished } from "vitest"
import { apiKey, type Reply, type Request, serve } from "../../../models/test/vendors.ts"

export { usage } from "../../../models/test/vendors.ts"

export const vendorModel = "anthropic:claude-sonnet-4-5"

const waiting: Array<Reply> = []

/** What the model has been sent, oldest first. */
export const modelRequests: Array<Request> = []

/** A reply that calls one tool. */
export const calling = (name: string, args: object = {}) => ({
  calls: [{ id: crypto.randomUUID(), name, arguments: JSON.stringify(args) }]
})

/** The next replies of `vendorModel`, in order, for this test. After them it echoes the prompt. */
export const modelReplies = (...replies: ReadonlyArray<Reply>): void => {
  waiting.push(...replies)
  onTestFinished(() => void waiting.splice(0))
}

const reply = (request: Request): Reply => {
  modelRequests.push(request)
  const prompt = request.history.findLast((item) => item.type === "user")
  return waiting.shift() ?? { text: `Echo: ${prompt && "text" in prompt ? prompt.text : ""}` }
}

/** The services of `vendorModel`, whose server lasts as long as the scope. */
export const startVendor = Effect.flatMap(serve("anthropic", reply), ({ origin }) =>
  Models.make(vendorModel, { apiKey, baseUrl: origin })
)
