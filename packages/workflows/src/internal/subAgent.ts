import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import type { CurrentPrincipal, Declaration } from "effect-spec-agents"
import { type Agent, AgentStore, BudgetGate, type Run, StoreError } from "effect-spec-agents/agent"
import { blueprintOf, inheriting, joinAll, labelOfConversation, partOf } from "#agent"
import { adapt, isStandard } from "#kernel"
import { AgentRegistry } from "../AgentRegistry.ts"
import { AgentFailed } from "../Errors.ts"
import { type Allowance, entryOf, parked, type Pass, type Site } from "./frame.ts"
import { replayed } from "./outcome.ts"
import { type Entry, isOpen } from "./records.ts"
import { WorkflowRunner } from "./runner.ts"

export interface AgentChoice {
  readonly using?: Agent.Agent | string | undefined
  readonly model?: string | undefined
  readonly outputSchema?: Schema.Codec<unknown, unknown> | Declaration.Standard | undefined
}

const gatesOf = ({ executionId }: Pass, { id, workflow, budget: { tokens, usd } }: Allowance) => {
  const shared = { name: workflow, per: { key: `${executionId}/${id}` } }
  return [
    ...(tokens === undefined ? [] : [BudgetGate.make({ ...shared, tokens })]),
    ...(usd === undefined ? [] : [BudgetGate.make({ ...shared, usd })])
  ]
}

/** Counts a new agent against every budget, or against none. */
const admit = (allowances: ReadonlyArray<Allowance>): Effect.Effect<void, AgentFailed> =>
  Effect.suspend(() => {
    const full = allowances.find(({ agents, budget }) => agents >= budget.agents)
    if (!full) return Effect.succeed(allowances.forEach((allowance) => allowance.agents++))
    const message = `The workflow "${full.workflow}" has used all ${full.budget.agents} of its agents. Raise agents in its budget.`
    return Effect.fail(new AgentFailed({ code: "budget_exceeded", message }))
  })

const stateOf = (
  { status, text, output, error, usage, approvals }: Run,
  name: string,
  isTyped: boolean
): Partial<Entry> => {
  if (status === "awaiting_approval") return { status: "waiting", usage, approvalId: approvals[0]!.id }
  if (status === "completed" && !isTyped) return { status, usage, value: text }
  if (status === "completed" && output !== undefined) return { status, usage, value: output }
  const code = status === "completed" ? "invalid_output" : status
  return { status: "failed", usage, error: error ?? { code, message: `The agent "${name}" gave no answer (${code}).` } }
}

/** Takes a call's run as far as it goes. Its id follows from the call's, so there is only ever one. */
const advance = Effect.fnUntraced(function* (
  { pass, allowances }: Site,
  entry: Entry,
  prompt: string,
  { using, model, outputSchema }: AgentChoice
) {
  const chosen = yield* Effect.catch((yield* WorkflowRunner).choose(using), (error) =>
    entry.runId === undefined
      ? error
      : pass.block(`it has no agent "${entry.name}" to go on with the run ${entry.runId}`)
  )
  const agent = chosen.with({ ...(model && { model }), ...(outputSchema && { outputSchema }) })
  const store = yield* AgentStore
  const { runs, conversations } = store
  const labelOf = (runId: string) => labelOfConversation(store, blueprintOf(agent), runId)
  const { runId, once } = yield* partOf({ kind: "workflow", id: pass.executionId }, entry.id)
  const exists = <A, E, R>(found: Effect.Effect<A, E | { readonly _tag: "NotFound" }, R>) =>
    Effect.catchTag(Effect.as(found, true), "NotFound", () => Effect.succeed(false))

  const { approvalId: _, ...rest } = entry
  const running: Entry = { ...rest, status: "running", runId }
  if (entry.runId === undefined) yield* admit(allowances)
  yield* pass.put(running)
  if (!(yield* exists(conversations.get(runId)))) {
    // A run that has paused may have done things, which a new one would do again.
    if (entry.usage) {
      const message = `The run of the agent "${agent.name}" was deleted with its conversation.`
      return yield* new AgentFailed({ code: "cancelled", message })
    }
    yield* conversations.create({ id: runId, agent: agent.name, metadata: {}, isListed: false })
  }

  const registry = Option.filter(yield* Effect.serviceOption(AgentRegistry), () => typeof using === "string")
  const needs = Option.getOrUndefined(registry)?.services ?? Context.empty()
  const unlabelled = [...pass.entries.values()].flatMap((it) => (it.runId && !it.label && !isOpen(it) ? it.runId : []))
  const begin = Effect.flatMap(Effect.forEach(unlabelled, labelOf), (labels) =>
    agent.fork({ prompt, conversationId: runId }).pipe(inheriting(joinAll([pass.label, ...labels])))
  )
  // If the pass stops, the run is only suspended, and the next pass finds it.
  const work = exists(runs.get(runId)).pipe(
    Effect.flatMap((found) => once(found ? agent.fork({ runId }) : begin)),
    // A cancellation may have come before there was a run to cancel.
    Effect.tap(() => pass.put(running)),
    Effect.flatMap(({ result }) => result),
    Effect.scoped,
    Effect.updateContext((own: Context.Context<Agent.Services | CurrentPrincipal>) => Context.merge(needs, own))
  )
  const gates = allowances.flatMap((allowance) => gatesOf(pass, allowance))
  const run = yield* Effect.repeat(
    gates.reduce((work, gate) => BudgetGate.within(gate)(work), work),
    { while: ({ status, approvals }) => status === "running" || (status === "awaiting_approval" && !approvals[0]) }
  )
  if (run.status === "step_limit") yield* runs.cancel(runId)
  const ended = { ...running, ...stateOf(run, agent.name, outputSchema !== undefined) }
  return isOpen(ended) ? ended : { ...ended, label: yield* labelOf(runId) }
})

/** A call of `agent`: its stored answer, or else its run. */
export const askAgent: (
  site: Site,
  prompt: string,
  options: AgentChoice
) => Effect.Effect<unknown, AgentFailed, Agent.Services | CurrentPrincipal> = Effect.fnUntraced(
  function* (site, prompt, options) {
    const { pass, allowances } = site
    const { using = "workflow", model, outputSchema } = options
    const { outline, parse } = isStandard(outputSchema)
      ? adapt("outputSchema", outputSchema, "input")
      : { outline: outputSchema }
    const shape = outline && Schema.toJsonSchemaDocument(outline)
    let entry = yield* entryOf(site, "agent", typeof using === "string" ? using : using.name, [prompt, model, shape])

    if (isOpen(entry)) {
      yield* pass.replay.catchUp(site.branch, entry)
      if (pass.onQuestion) return parked
      const begun = entry
      const refused = (error: Error & { readonly _tag: string; readonly code?: string }): Effect.Effect<Entry> =>
        error instanceof StoreError
          ? pass.abort(error)
          : Effect.succeed({
              ...(pass.entries.get(begun.id) ?? begun),
              status: "failed",
              error: { code: error.code ?? "not_started", message: error.message }
            })
      const work = Effect.gen(function* () {
        const next = yield* Effect.catch(advance(site, begun, prompt, options), refused)
        const state: Entry = isOpen(next) ? next : { ...next, endedAt: yield* Clock.currentTimeMillis }
        return yield* Effect.as(pass.put(state), state)
      })
      entry = yield* allowances.reduce((work, { slots }) => slots.withPermit(work), work)
    }

    const { status, error, runId } = entry
    if (status === "waiting") return parked
    if (error) return yield* new AgentFailed({ ...error, ...(runId && { runId }) })
    const answer = yield* Effect.orDie(replayed(pass, entry, { result: outline ?? Schema.String }))
    if (!parse) return answer
    const { value, issues } = yield* parse(answer)
    return issues.length === 0
      ? value
      : yield* pass.block(`the answer of the agent "${entry.name}" no longer fits its outputSchema`)
  }
)
