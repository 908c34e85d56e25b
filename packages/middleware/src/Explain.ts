import * as Effect from "effect/Effect"
import { type CurrentPrincipal, NotFound } from "effect-spec-agents"
import { type Agent, AgentStore, type RunEvent, type Runs, UsageTracker } from "effect-spec-agents/agent"
import type { Usage } from "effect-spec-agents/tools"
import type { Approval, RunRecord, StoredMessage } from "#agent"
import { takesSecrets } from "#tools"
import { withheld } from "./internal/disclosure.ts"

type Explained = Pick<Agent.Agent<unknown, unknown>, "name" | "tools">

const longest = 500

/** As JSON, so that nobody's text can pass for a line of the account. */
const quote = (value: unknown): string => {
  const text = JSON.stringify(value)
  return text.length > longest ? `${text.slice(0, longest).toWellFormed()}… (${text.length} characters)` : text
}

const tokensOf = ({ inputTokens, cacheReadTokens, cacheWriteTokens, outputTokens }: Usage) =>
  `${inputTokens + cacheReadTokens + cacheWriteTokens} tokens in, ${outputTokens} out`

const promptOf = ({ message: { content } }: StoredMessage) =>
  typeof content === "string" ? content : content.map((part) => (part.type === "text" ? part.text : "")).join("")

const endings: Record<RunRecord["status"], string> = {
  running: "It has not ended.",
  completed: "It completed.",
  awaiting_approval: "It is paused for an approval.",
  step_limit: "It is paused at its step limit.",
  truncated: "Its last reply was cut off.",
  cancelled: "It was cancelled.",
  failed: "It failed"
}

/** How an agent's texts and arguments are shown. A tool that is not known cannot say which arguments are secret. */
const viewOf = ({ tools }: Explained) => {
  const isSecretive = tools.some(takesSecrets)
  const byName = new Map(tools.map((tool) => [tool.name, tool]))
  return {
    text: (value: unknown) => (isSecretive ? withheld : quote(value)),
    name: (name: string) => (byName.has(name) ? name : isSecretive ? "an unknown tool" : quote(name)),
    args: (name: string, args: unknown) => (byName.has(name) ? quote(byName.get(name)!.mask(args)) : withheld)
  }
}

type View = ReturnType<typeof viewOf>

const verdictOf = ({ tool, status, decision }: Approval, view: View): string => {
  if (!decision) return status === "withdrawn" ? "was withdrawn" : "was not decided"
  const changes = decision.arguments ? ` with ${view.args(tool, decision.arguments)}` : ""
  const reason = decision.reason ? `: ${view.text(decision.reason)}` : ""
  return `was ${status === "denied" ? "denied" : "given"} by ${quote(decision.by)}${changes}${reason}`
}

function* linesOf(events: ReadonlyArray<RunEvent>, approvals: ReadonlyArray<Approval>, view: View): Generator<string> {
  let said = ""
  for (const event of events) {
    switch (event.type) {
      case "run_started":
        if (event.resumed) yield "The run was resumed."
        break
      case "text_delta":
        said += event.delta
        break
      case "step_discarded":
        said = ""
        break
      case "model_span": {
        const what = `Step ${event.step}${event.purpose === "summary" ? ", summary" : ""}: ${event.provider}:${event.model}`
        yield event.error ? `${what} failed (${event.error.code})` : `${what}, ${tokensOf(event.usage)}`
        if (said) yield `  Said ${view.text(said)}`
        said = ""
        break
      }
      case "tool_call":
        yield `  Called ${view.name(event.tool)} with ${view.args(event.tool, event.arguments)}`
        for (const approval of approvals) {
          if (approval.callId === event.callId) yield `    Approval ${verdictOf(approval, view)}`
        }
        break
      case "tool_result":
        yield `  Got ${event.isFailure ? "a failure" : "a result"} from ${view.name(event.tool)}: ${view.text(event.result)}`
        break
      case "reasoning_delta":
      case "model_retry":
      case "model_fallback":
      case "compacted":
      case "progress":
      case "tool_span":
      case "approval_requested":
      case "run_finished":
        break
      default:
        event satisfies never
    }
  }
}

/**
 * An account of one of the principal's stored runs: the prompt, each step with its calls, approvals and results, the
 * ending and the cost. For an agent whose tools take secrets, it shows masked arguments and no other content.
 */
export const run: (
  agent: Explained,
  runId: string
) => Effect.Effect<string, Runs.LookupError, AgentStore | CurrentPrincipal> = Effect.fnUntraced(
  function* (agent, runId) {
    const { runs, conversations, approvals } = yield* AgentStore
    const { status, error, conversationId, createdAt, agent: name } = yield* runs.get(runId)
    // Another agent's tools would not know this one's secrets.
    if (name !== agent.name) return yield* new NotFound({ message: `The run belongs to the agent "${name}".` })
    const messages = yield* conversations.messages(conversationId)
    const all = yield* messages.slice({ offset: 0, limit: yield* messages.count, ordering: [] })
    const prompt = all.find((message) => message.runId === runId)
    const [view, { usage, usd }] = [viewOf(agent), yield* UsageTracker.ofRun(runId)]
    return [
      `Run ${runId} of ${name}, begun ${new Date(createdAt).toISOString()}`,
      ...(prompt ? [`Asked ${view.text(promptOf(prompt))}`] : []),
      ...linesOf(yield* runs.events(runId, 0), yield* approvals.ofRun(runId), view),
      error ? `${endings.failed} (${error.code}): ${view.text(error.message)}` : endings[status],
      `In all: ${tokensOf(usage)}, ${usd === null ? "no price" : `${usd} USD`}`
    ].join("\n")
  }
)
