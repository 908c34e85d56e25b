import * as Argument from "effect/cli/Argument"
import * as Command from "effect/cli/Command"
import * as Flag from "effect/cli/Flag"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import type { Stdio } from "effect/Stdio"
import * as Stream from "effect/Stream"
import type { CurrentPrincipal } from "effect-spec-agents"
import { PrincipalResolver } from "effect-spec-agents/agent"
import { type Execution, Workflows, WorkflowStore } from "effect-spec-agents/workflows"
import { type Identity, identityFlags, startAs } from "../internal/caller.ts"
import { appFailure, Failure, kernelFailure, runFailure } from "../internal/failure.ts"
import { readArguments, readJson } from "../internal/input.ts"
import { write, writeJson } from "../internal/output.ts"
import { type Session, start, type Subcommand } from "../internal/session.ts"

/** Starts the app and its workflows, and does the work as the caller. */
const withWorkflows = Effect.fnUntraced(function* <E>(
  session: Session,
  identity: Identity,
  work: Effect.Effect<void, E, Workflows.Serving | CurrentPrincipal | Stdio>
) {
  const app = yield* session.app
  if (app.workflows.length === 0) return yield* appFailure("The app has no workflow. Give App.make its `workflows`.")
  const caller = yield* startAs(app, Layer.provideMerge(app.layer, app.model), identity, "refused")
  const [store, resolver] = [Context.getOption(caller, WorkflowStore), Context.getOption(caller, PrincipalResolver)]
  if (Option.isNone(store) || Option.isNone(resolver)) {
    return yield* appFailure("Workflows need a WorkflowStore and a PrincipalResolver. Add both to the app's layer.")
  }
  const services = caller.pipe(Context.add(WorkflowStore, store.value), Context.add(PrincipalResolver, resolver.value))
  const serving = yield* Effect.provideContext(start(Workflows.layer(app.workflows)), services)
  yield* Effect.provideContext(work, Context.merge(services, serving)).pipe(
    Effect.mapError((error) => (error instanceof Failure ? error : kernelFailure(error)))
  )
}, Effect.scoped)

const closing = ({ id, status, result, questions, steps }: Execution): ReadonlyArray<string> => [
  `Execution ${id}: ${status}`,
  ...(status === "completed" ? [JSON.stringify(result, undefined, 2)] : []),
  ...questions.flatMap(({ id: questionId, question, schema }) => [
    `\n${question}`,
    `  Schema: ${JSON.stringify(schema["properties"])}`,
    `  spec-agents workflow answer ${id} ${questionId} ANSWER`
  ]),
  ...steps.flatMap(({ name, approvalId }) => (approvalId ? [`${name} waits for the approval ${approvalId}.`] : []))
]

/** Prints each change, until the execution ends or, unless told to `follow`, waits or is blocked. */
const watch = Effect.fnUntraced(function* ({ json }: Session, id: string, follow: boolean = false) {
  const shown = new Map<string, string>()
  const lines = (execution: Execution) => {
    const changed = execution.steps.filter(({ id, status }) => shown.get(id) !== status && shown.set(id, status))
    return [
      ...changed.map(({ status, kind, name }) => `${status.padEnd(9)} ${kind} ${name.split("\n", 1)[0]}`),
      ...(execution.status === "running" ? [] : closing(execution))
    ].map((line) => `${line}\n`)
  }
  const last = yield* Workflows.events(id).pipe(
    Stream.tap((event) => (json ? writeJson(event, true) : write(lines(event.execution).join("")))),
    Stream.takeUntil(({ execution }) => !follow && execution.status !== "running"),
    Stream.runLast
  )
  const error = Option.getOrUndefined(last)?.execution.error
  if (error) return yield* runFailure(error)
})

const id = Argument.withDescription(Argument.String("execution"), "The id of an execution")

const list = (session: Session) =>
  Command.make("list", identityFlags, (identity) =>
    withWorkflows(
      session,
      identity,
      Effect.flatMap(Workflows.list(), (page) => writeJson(page, session.json))
    )
  ).pipe(Command.withDescription("List your newest executions"))

const begin = (session: Session) =>
  Command.make(
    "start",
    {
      name: Argument.withDescription(Argument.String("workflow"), "The name of a workflow"),
      source: Argument.String("arguments").pipe(
        Argument.withDescription("A JSON file, JSON itself, or - for standard input"),
        Argument.optional
      ),
      ...identityFlags
    },
    Effect.fnUntraced(function* ({ name, source, ...identity }) {
      const { limits } = yield* session.app
      const args = Option.isSome(source) ? yield* Effect.provide(readArguments(source.value), limits) : {}
      yield* withWorkflows(
        session,
        identity,
        Effect.flatMap(Workflows.startNamed(name, args), ({ id }) => watch(session, id))
      )
    })
  ).pipe(Command.withDescription("Start a workflow, and watch it until it ends or waits"))

const follow = (session: Session) =>
  Command.make(
    "watch",
    {
      id,
      follow: Flag.Boolean("follow").pipe(
        Flag.withDescription("Go on watching while it waits"),
        Flag.withDefault(false)
      ),
      ...identityFlags
    },
    ({ id, follow, ...identity }) => withWorkflows(session, identity, watch(session, id, follow))
  ).pipe(Command.withDescription("Watch an execution until it ends or waits"))

const answer = (session: Session) =>
  Command.make(
    "answer",
    {
      id,
      question: Argument.withDescription(Argument.String("question"), "The id of an open question"),
      text: Argument.withDescription(Argument.String("answer"), "JSON, or else text"),
      ...identityFlags
    },
    ({ id, question, text, ...identity }) => {
      const asText = Workflows.answer(id, question, text)
      // What reads as JSON may still be meant as text, like the order number 42.
      const answered = Option.match(readJson(text), {
        onNone: () => asText,
        onSome: (value) =>
          Effect.catchTag(Workflows.answer(id, question, value), "ServiceValidationError", (unfit) =>
            typeof value === "object" ? unfit : Effect.mapError(asText, () => unfit)
          )
      })
      return withWorkflows(session, identity, Effect.andThen(answered, watch(session, id)))
    }
  ).pipe(Command.withDescription("Answer a question, and watch what follows"))

const cancel = (session: Session) =>
  Command.make("cancel", { id, ...identityFlags }, ({ id, ...identity }) =>
    withWorkflows(session, identity, Effect.andThen(Workflows.cancel(id), watch(session, id)))
  ).pipe(Command.withDescription("Cancel an execution"))

/** The caller's own executions of the app's workflows. */
export const workflow = (session: Session): Subcommand<"workflow"> =>
  Command.make("workflow").pipe(
    Command.withDescription("Start, watch and answer the app's workflows"),
    Command.withSubcommands([list(session), begin(session), follow(session), answer(session), cancel(session)])
  )
