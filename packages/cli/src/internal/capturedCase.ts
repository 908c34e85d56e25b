import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import type * as Schema from "effect/Schema"
import { type NotFound, type PageSource, Principal } from "effect-spec-agents"
import type { StoreError } from "effect-spec-agents/agent"
import type { App } from "effect-spec-agents/app"
import type { Case } from "effect-spec-agents/evals"
import {
  type AuditRecord,
  partsOf,
  type Repositories,
  type Scoped,
  secretsOf,
  sourcesOf,
  type StoredMessage,
  textOf,
  withSubAgents
} from "#agent"
import { masked, unwrapped } from "#kernel"

export interface Captured {
  readonly case: Case.Json
  /** What the case could not take over, for whoever edits it. */
  readonly notes: ReadonlyArray<string>
}

const whole = <Row>({ count, slice }: PageSource<Row, StoreError>) =>
  Effect.flatMap(count, (limit) => slice({ offset: 0, limit, ordering: [] }))

/** Each call's place in the conversation, the arguments that the model or an approver gave it, and its result. */
const callsIn = (family: ReadonlyArray<StoredMessage>) => {
  const calls = new Map<string, { readonly at: number; readonly sent: unknown; readonly result?: unknown }>()
  for (const { message, editedArguments } of family.toSorted((a, b) => a.seq - b.seq)) {
    for (const part of partsOf(message)) {
      if (part.type === "tool-call") calls.set(part.id, { at: calls.size, sent: unwrapped(part.params) })
      const call = part.type === "tool-result" && calls.get(part.id)
      if (call) calls.set(part.id, { ...call, sent: editedArguments ?? call.sent, result: part.result })
    }
  }
  return calls
}

/**
 * The principal's own conversation as a case that expects what happened. What was done comes from the audit log, which
 * has the steps of a plan only if they were applied, and an approver's arguments in place of the model's.
 */
export const capturedCase: (app: App.Any, store: Repositories, id: string) => Scoped<Captured, NotFound> =
  Effect.fnUntraced(function* (app, store, id) {
    const conversation = yield* store.oversight.conversation(id)
    const prompts = (yield* Effect.flatMap(store.conversations.messages(id), whole)).filter(
      ({ message, author }) => message.role === "user" && author === undefined
    )
    const sources = yield* sourcesOf(store, conversation)
    const [secrets, calls] = [secretsOf(app.agents, sources), callsIn(sources.family)]
    const callOf = ({ callId = "" }: AuditRecord) => calls.get(callId)
    const attempts = (yield* Effect.forEach(new Set(sources.family.map(({ runId }) => runId)), (runId) =>
      Effect.flatMap(store.audit.list({ runId, ownerId: conversation.ownerId }), whole)
    ))
      .flat()
      .sort((a, b) => a.createdAt - b.createdAt || (callOf(a)?.at ?? 0) - (callOf(b)?.at ?? 0))

    const tools = withSubAgents(app.agents).flatMap(({ tools }) => tools)
    const [state, called]: [Array<Case.Call>, Array<Case.Call>] = [[], []]
    const [standIns, notes] = [new Map<string, Schema.Json>(), new Set<string>()]
    for (const record of attempts.filter(({ outcome, replayed }) => outcome === "ok" && !replayed)) {
      const { name, arguments: args, truncated } = record
      const [tool, { sent, result = null } = {}] = [tools.find((tool) => tool.name === name), callOf(record)]
      if (!tool) {
        notes.add(`The app's agents do not declare ${name}, so its calls are left out.`)
        continue
      }
      // The server fills in its own arguments again.
      const own = Record.filter(Predicate.isObject(args) ? args : {}, (_, key) => Predicate.hasProperty(sent, key))
      const call = { tool: name, arguments: secrets.json(own as Schema.JsonObject) as Schema.JsonObject }
      if (!tool.redact) {
        if (tool.contained) continue
        standIns.set(name, secrets.json(result as Schema.Json))
        if (!tool.readOnly) called.push(call)
      } else if (!tool.readOnly) {
        state.push(call)
        if (!app.specs.get(name)) notes.add(`${name} is not the name of one of the app's specs. Write its spec's name.`)
        if (tool.callsOutside) notes.add(`${name} calls outside. Give it a stand-in.`)
      }
      if (truncated) notes.add(`The arguments of ${name} were too large to be kept whole. Complete them.`)
    }

    const decided = attempts.filter(({ approver }) => approver !== undefined)
    const denied = decided.filter(({ outcome }) => outcome === "denied")
    if (denied.length > 0 && denied.length < decided.length) {
      notes.add("Some calls were approved and others denied, and the case approves all.")
    }
    if (prompts.some(({ message }) => partsOf(message).some(({ type }) => type === "file"))) {
      notes.add("The prompts' attachments are left out.")
    }
    const said = prompts.map(({ message }) => secrets.text(textOf(message))).filter((text) => text !== "")
    const made: Case.Json = {
      id,
      principal: (yield* Principal) as Case.Json["principal"],
      user: said.length === 1 ? said[0]! : said,
      ...(denied.length > 0 && denied.length === decided.length && { approvals: "deny" }),
      ...(standIns.size > 0 && { standIns: Object.fromEntries(standIns) }),
      expect: { state, ...(called.length > 0 && { called }) }
    }
    if (JSON.stringify(made).includes(masked)) notes.add(`Put a made-up value in the place of each ${masked}.`)
    return { case: made, notes: [...notes] }
  })
