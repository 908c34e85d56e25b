import { isAiError } from "effect/ai/AiError"
import type { LanguageModel } from "effect/ai/LanguageModel"
import * as Effect from "effect/Effect"
import * as Logger from "effect/Logger"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import { Principal } from "effect-spec-agents"
import {
  Agent,
  AgentStore,
  type Capability,
  type Run,
  type RunEvent,
  Runs,
  UsageTracker
} from "effect-spec-agents/agent"
import { ModelFailure } from "effect-spec-agents/models"
import { AgentDeps, Tool } from "effect-spec-agents/tools"
import type { ModelChoice } from "#agent"
import { providers } from "#models"
import type { Finding } from "./finding.ts"

type Verdict = Pick<Finding, "status" | "message" | "cure" | "code">

const curesFor = (provider = ""): Readonly<Record<string, string>> => {
  const { keyVariable = "the API key", urlVariable = "the base URL" } = providers.get(provider) ?? {}
  return {
    unknown_model: "Take an id from the provider's list of models, and check that this key may use it.",
    wrong_address: `Correct ${urlVariable}. It is the API's root, which often ends in /v1.`,
    key_refused: `Set ${keyVariable} to a key that is still valid, and is this provider's.`,
    quota_exhausted: "Add credit to the account, or raise its limit on spend.",
    rate_limited: "Wait a minute and try again. If it lasts, raise the account's rate limit.",
    provider_down: "Try again later, and give the agent a `fallback`.",
    unreachable: `Check the network and ${urlVariable}. If the server is your own, start it.`,
    context_full: "Give the model a larger context, or lower the agent's `maxTokens`.",
    max_tokens_refused: "Lower the agent's `maxTokens`.",
    timeout: "A local model may still be loading, so try again. If it lasts, check the server's log.",
    broken_reply: `Check that ${urlVariable} is this provider's API, and that no proxy cuts streams short.`
  } satisfies Partial<Record<ModelFailure.Code | "timeout", string>>
}

const otherwise = "Check that the model takes tools, and the agent's `temperature`, `reasoning` and `maxTokens`."

/** What a round's model was seen to do. */
interface Seen {
  /** Its last attempt. */
  span?: Extract<RunEvent, { readonly type: "model_span" }>
  failure?: ModelFailure.ModelFailure
  hasCalled?: true
}

const verdictOf = ({ status, text, error }: Run, { span, failure, hasCalled }: Seen, word: string): Verdict => {
  if (span?.provider === "scripted") {
    return { status: "warning", message: "It is a script, so no provider was asked.", cure: "Set MODEL and its key." }
  }
  if (error) {
    const code = span?.error?.code ?? error.code
    const message = [error.message, failure?.detail].filter(Boolean).join("\n")
    return { status: "failed", code, message, cure: curesFor(span?.provider)[code] ?? otherwise }
  }
  if (status === "truncated") {
    const cure = "Raise the agent's `maxTokens`, or lower its `reasoning`."
    return { status: "failed", code: status, message: "Its reply was cut off at the limit on tokens.", cure }
  }
  if (!hasCalled) {
    const cure = "Choose a model that takes tools. On a server of your own, turn its parsing of tool calls on."
    const message = `It did not call the tool, and said: ${JSON.stringify(text.slice(0, 200))}`
    return { status: "failed", code: "no_tool_call", message, cure }
  }
  if (text.includes(word)) return { status: "ok", message: "It called a tool and used the result." }
  const cure = "Try a larger model. On a server of your own, check that its chat template passes results on."
  return { status: "warning", message: "It called the tool, but its answer lacks the result.", cure }
}

const withCost = (verdict: Verdict, id: string, { usage, usd }: UsageTracker.RunCost): Verdict => {
  const input = usage.inputTokens + usage.cacheReadTokens + usage.cacheWriteTokens
  const price = usd === null ? "no known price" : `$${usd.toFixed(6)}`
  const message = `${verdict.message} ${input} tokens in, ${usage.outputTokens} out, ${price}.`
  if (verdict.cure || usd !== null) return { ...verdict, message }
  const cure = `For budgets in dollars, give its price: Prices.layer({ ${JSON.stringify(id)}: { input, output } }).`
  return { status: "warning", message, cure }
}

const user = { id: "doctor" }

/** Has a model call a tool and answer from its result, through the agent loop and on a store of its own. */
export const checkModel: (choice: ModelChoice) => Effect.Effect<Finding, never, LanguageModel> = Effect.fnUntraced(
  function* (choice) {
    const [seen, word]: [Seen, string] = [{}, crypto.randomUUID().slice(0, 8)]
    const tool = Tool.make("get_word", {
      description: "Gives the word of the day.",
      parameters: { language: Schema.optionalKey(Schema.String) },
      handler: () => Effect.sync(() => ((seen.hasCalled = true), { word }))
    })
    const watcher: Capability.Capability = {
      wrapModelCall: (next, request) =>
        Stream.tapError(next(request), (error) =>
          Effect.sync(() => isAiError(error) && (seen.failure = ModelFailure.of(error)))
        )
    }
    const own = { tools: [tool], capabilities: [watcher], maxToolIterations: 2, compaction: false as const }
    const agent = Agent.make("doctor", { ...choice, ...own, retry: { times: 0 }, modelTimeout: "60 seconds" })
    const run = yield* agent
      .handle("Call get_word once, and answer with the word that it gives.")
      .pipe(Effect.catchTag("RunFailed", ({ run }) => Effect.succeed(run)))
    yield* Stream.runForEach(Runs.events(run.runId), (event) =>
      Effect.sync(() => event.type === "model_span" && (seen.span = event))
    )
    const { provider = "unknown", model = "unknown" } = seen.span ?? {}
    const [check, verdict] = [`${provider}:${model}`, verdictOf(run, seen, word)]
    if (run.error || provider === "scripted") return { check, ...verdict }
    const cost = yield* UsageTracker.ofRun(run.runId)
    return { check, ...withCost(verdict, check, cost), usage: cost.usage, usd: cost.usd }
  },
  (checked, { provider, model }) =>
    checked.pipe(
      Effect.catch(({ message }) =>
        Effect.succeed<Finding>({ check: model ?? provider ?? "model", status: "failed", message })
      ),
      // The finding says what the log would.
      Effect.provide([AgentStore.layerMemory, AgentDeps.layer({ user }), Principal.layer(user), Logger.layer([])], {
        local: true
      })
    )
)
