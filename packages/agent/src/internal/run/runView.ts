import type * as Prompt from "effect/ai/Prompt"
import * as Effect from "effect/Effect"
import type { AgentDeps, RunInfo, Usage } from "effect-spec-agents/tools"
import type { Journal } from "./journal.ts"

type Deps = AgentDeps["Service"]

/** A run as tools and capabilities see it. With a call's id, progress is reported as that call's. */
export class RunView implements RunInfo {
  readonly runId: string
  readonly conversationId: string
  readonly agent: string
  readonly deps: Deps
  declare readonly usage: Usage
  declare readonly messages: ReadonlyArray<Prompt.Message>
  readonly #journal: Journal
  readonly #messages: () => ReadonlyArray<Prompt.Message>

  // Own properties, so that a spread keeps them. Views share the getters, or each would get a shape of its own.
  static readonly #usage = {
    enumerable: true,
    get(this: RunView) {
      return this.#journal.run.usage
    }
  }
  static readonly #history = {
    enumerable: true,
    get(this: RunView) {
      return this.#messages()
    }
  }

  constructor(journal: Journal, messages: () => ReadonlyArray<Prompt.Message>, deps: Deps, callId?: string) {
    this.runId = journal.run.id
    this.conversationId = journal.run.conversationId
    this.agent = journal.run.agent
    const progress: Deps["progress"] = (given) =>
      Effect.suspend(() => {
        // A copy, since the app may go on to change its own.
        const report = { ...given }
        journal.emit(callId ? { type: "progress", callId, report } : { type: "progress", report })
        return deps.progress(report)
      })
    this.deps = Object.assign({}, deps, { progress })
    this.#journal = journal
    this.#messages = messages
    Object.defineProperty(this, "usage", RunView.#usage)
    Object.defineProperty(this, "messages", RunView.#history)
  }
}
