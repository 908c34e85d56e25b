// Each `@ts-expect-error` is an assertion: the type checker fails if the line under it ever compiles.
import { Context, Effect, type Layer, type Result, Schema } from "effect"
import type { LanguageModel } from "effect/ai/LanguageModel"
import { Agent, type AgentStore, type PrincipalResolver } from "effect-spec-agents/agent"
import {
  agent,
  type AgentFailed,
  type AgentRegistry,
  human,
  parallel,
  pipeline,
  step,
  subworkflow,
  Workflow,
  Workflows,
  type WorkflowStore
} from "effect-spec-agents/workflows"
import { expectTypeOf } from "vitest"

class Mailer extends Context.Service<Mailer, { readonly from: string }>()("Mailer") {}
class Bounced extends Schema.TaggedError<Bounced>()("Bounced", {}) {}

const description = "A test."
const Named = Agent.make("named", { model: "openai:gpt-5" })

const Send = Workflow.make(
  "send",
  { description, args: { to: Schema.String }, result: Schema.Int, errors: [Bounced] },
  Effect.fnUntraced(function* ({ to }) {
    expectTypeOf(to).toEqualTypeOf<string>()
    const both = yield* parallel([
      agent(to, { using: Named, outputSchema: Schema.Date }),
      step("send", { result: Schema.String, errors: [Bounced] }, () => Mailer.useSync(({ from }) => from))
    ])
    expectTypeOf(both).toEqualTypeOf<[Result.Result<Date, AgentFailed>, Result.Result<string, Bounced>]>()
    const piped = yield* pipeline(
      [1],
      (n) => agent(`${n}`, { using: Named }),
      (text, n) => human(text.repeat(n), Schema.Boolean)
    )
    expectTypeOf(piped).toEqualTypeOf<Array<Result.Result<boolean, AgentFailed>>>()
    return to ? 1 : yield* new Bounced()
  })
)
expectTypeOf(Send).toEqualTypeOf<Workflow.Workflow<{ readonly to: string }, number, Bounced, Mailer>>()

const Plain = Workflow.make("plain", { description, result: Schema.String }, () => agent("Hi"))
const ByName = Workflow.make("by_name", { description, result: Schema.String }, () => agent("Hi", { using: "x" }))
const served = Workflows.layer([Send, Plain, ByName])
expectTypeOf<Layer.Services<typeof served>>().toEqualTypeOf<
  WorkflowStore | AgentStore | PrincipalResolver | Mailer | LanguageModel | AgentRegistry
>()

const ran = Workflows.run(Send, { to: "a" })
expectTypeOf<Effect.Success<typeof ran>>().toEqualTypeOf<number>()
expectTypeOf<Extract<Effect.Error<typeof ran>, Bounced>>().toEqualTypeOf<Bounced>()

// @ts-expect-error: the arguments are the workflow's.
Workflows.start(Send, { to: 1 })
// @ts-expect-error: the result is the declared one.
Workflow.make("wrong", { description, result: Schema.Int }, () => agent("Hi"))
// @ts-expect-error: a subworkflow's errors must be declared or handled.
Workflow.make("loose", { description, result: Schema.Int }, () => subworkflow(Send, { to: "a" }))
// @ts-expect-error: an option that does not exist.
agent("Hi", { schema: Schema.Int })
// @ts-expect-error: a question is asked only inside a workflow.
void Effect.runPromise(human("Yes?", Schema.Boolean))
